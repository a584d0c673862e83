"""Generated tables with known clusters. Each seed gives one; class 0 is background noise."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def turned(rng, points):
    width = points.shape[1]
    return points @ ortho_group.rvs(width, random_state=rng) if width > 1 else points


def polar(radii, angles):
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)]


def positions(rng, n, even):
    """Places along a curve, from 0 to 1."""
    return np.linspace(0, 1, n, endpoint=False) if even else rng.random(n)


def thickened(rng, curve, width):
    if rng.random() < 0.5:
        return curve + rng.normal(0, width, curve.shape)
    return curve + 2 * width * disc(rng, len(curve))


def disc(rng, n):
    return polar(np.sqrt(rng.random(n)), rng.uniform(0, 2 * np.pi, n))


def gaussian(rng, n):
    return rng.normal(0, 0.4, (n, 2)) * [1, log_uniform(rng, 0.15, 1)]


def box(rng, n):
    return rng.uniform(-1, 1, (n, 2)) * [1, log_uniform(rng, 0.08, 1)]


def arc(rng, n):
    angles = positions(rng, n, rng.random() < 0.4) * min(rng.uniform(2, 8), 2 * np.pi)
    return thickened(rng, polar(1, angles), log_uniform(rng, 0.01, 0.15))


def wave(rng, n):
    x = 2 * positions(rng, n, rng.random() < 0.4) - 1
    curve = np.c_[x, rng.uniform(0, 0.4) * np.sin(rng.uniform(1, 6) * x)]
    return thickened(rng, curve, log_uniform(rng, 0.01, 0.1))


def letter(rng, n):
    """Thick strokes that meet, of even density."""
    corners = np.cumsum(polar(1, np.cumsum(rng.uniform(-2, 2, rng.integers(3, 6)))), axis=0)
    line = np.concatenate(np.linspace(corners[:-1], corners[1:], 30))
    width = rng.uniform(0.1, 0.3)
    points = rng.uniform(line.min(axis=0) - width, line.max(axis=0) + width, (15 * n, 2))
    points = points[KDTree(line).query(points)[0] < width][:n]
    return (points - points.mean(axis=0)) / 1.5


def waisted(rng, n):
    """A band whose width comes and goes."""
    points = rng.uniform(-1, 1, (3 * n, 2))
    swing, phase = rng.uniform(0.15, 0.35), rng.uniform(2, 7) * points[:, 0] + rng.uniform(0, 7)
    points = points[np.abs(points[:, 1]) < 1 - swing + swing * np.sin(phase)][:n]
    return points * [1, rng.uniform(0.15, 0.5)]


def lumpy(rng, n):
    """A shape whose density comes and goes."""
    points = rng.choice([disc, box, arc, letter])(rng, 4 * n)
    waves = np.sin(points @ rng.normal(0, log_uniform(rng, 2, 8), (2, 6)) + rng.uniform(0, 7, 6))
    chances = np.exp(rng.uniform(0.1, 0.4) * waves.sum(axis=1))
    return points[
        rng.choice(len(points), len(points) // 4, replace=False, p=chances / chances.sum())
    ]


def trail(rng, n):
    walk = np.cumsum(rng.normal(0, n**-0.5, (n, 2)), axis=0)
    return thickened(rng, walk - walk.mean(axis=0), log_uniform(rng, 0.02, 0.1))


SMOOTH_SHAPES = (disc, gaussian, box, arc, arc, wave, letter)
SHAPES = (*SMOOTH_SHAPES, waisted, lumpy, lumpy, trail)


def cloud(rng, n, width, kind):
    if kind == "skewed":
        return rng.gamma(shape := log_uniform(rng, 1, 6), shape**-0.5, (n, width)) - shape**0.5
    if kind == "lognormal":
        return (rng.lognormal(0, sigma := rng.uniform(0.3, 0.9), (n, width)) - 1) / sigma / 1.3
    if kind == "heavy":
        return rng.normal(size=(n, width)) / np.sqrt(rng.gamma(3, 1 / 3, (n, 1))) / 1.15
    if kind == "even":
        return rng.uniform(-1.5, 1.5, (n, width))
    return rng.normal(size=(n, width))


CLOUDS = ("normal",) * 6 + ("skewed", "lognormal", "heavy", "even")


def mixture(rng, growth):
    """Clouds, each a few standard deviations from its nearest neighbour."""
    width = rng.choice([1, 2, 3, 5, 10, 30], p=[0.02, 0.66, 0.12, 0.08, 0.07, 0.05])
    count, kind = int(log_uniform(rng, 2, 6 if width == 1 else 40)), rng.choice(CLOUDS)
    uneven, unequal, long = rng.uniform(0, 1, 3) * (rng.random(3) < 0.55) * [1.1, 0.6, 0.7]
    sizes = growth * log_uniform(rng, 35, 500) * rng.lognormal(0, uneven, count)
    least, slack = rng.uniform(3, 6.5), rng.choice([0.05, 0.3, 0.8, 2])
    centres, shapes = np.zeros((count, width)), np.empty((count, width, width))
    for new in range(count):
        axes = rng.lognormal(0, unequal) * rng.lognormal(0, long, width)
        shapes[new] = turned(rng, np.diag(axes))
        if new:
            # Come in from afar, and stop short of the first neighbour.
            way = turned(rng, np.eye(width))[0] * rng.choice([-1, 1])
            distances = np.geomspace(400, 0.3, 500)[:, None, None]
            offsets = centres[rng.integers(new)] + distances * way - centres[:new]
            precisions = np.linalg.inv(
                (shapes[:new].transpose(0, 2, 1) @ shapes[:new] + shapes[new].T @ shapes[new]) / 2
            )
            apart = ((offsets[:, :, None] @ precisions)[:, :, 0] * offsets).sum(axis=2).min(axis=1)
            stop = np.argmax(apart < (least * (1 + rng.exponential(slack))) ** 2)
            centres[new] = offsets[stop - 1 if stop else 0, 0] + centres[0]
    return [
        centre + cloud(rng, max(int(size), 12), width, kind) @ shape
        for centre, shape, size in zip(centres, shapes, sizes, strict=True)
    ]


def grid(rng, growth):
    columns, rows = log_uniform(rng, [2, 1], 11).astype(int)
    size, step = growth * log_uniform(rng, 40, 400), rng.uniform(3.3, 7)
    sizes = size * rng.lognormal(0, rng.choice([0, 0, 0.8]), columns * rows)
    return [
        rng.normal(step * np.array(place), 1, (max(int(size), 12), 2))
        for place, size in zip(np.ndindex(columns, rows), sizes, strict=True)
    ]


def spacing(points):
    return np.median(KDTree(points).query(points[:200], 5)[0][:, -1])


def scene(rng, growth):
    """Shapes side by side or inside one another, with gaps of a few times the points' spacing."""
    size, gap, parts = growth * log_uniform(rng, 70, 900), log_uniform(rng, 0.9, 5), []
    uneven = rng.uniform(0.2, 0.9)
    for _ in range(rng.integers(2, 9)):
        scale = rng.lognormal(0, 0.6) if parts else 2
        n = max(int(size * scale * rng.lognormal(0, uneven)), 25 * growth)
        new = scale * turned(rng, rng.choice(SHAPES)(rng, n))
        if parts:
            others, outline = [part[::growth] for part in parts], new[::growth]
            needed = gap * max(spacing(outline), np.mean([spacing(part) for part in others]))
            search, way = KDTree(np.vstack(others)), polar(0.05 * scale, rng.uniform(0, 7))[0]
            shift = search.data.mean(axis=0)
            while search.query(outline + shift, distance_upper_bound=needed)[0].min() < needed:
                shift, way = shift + way, way * 1.03
            new += shift
        parts.append(new)
    return parts


def interlocked(rng, growth):
    """Rings, spiral arms, moons or stripes."""
    kind, count, even = rng.integers(4), rng.integers(2, 5), rng.random() < 0.5
    size, width = growth * log_uniform(rng, 100, 900), log_uniform(rng, 0.02, 0.2)
    turns, by_length, parts = rng.uniform(0.8, 2.5), rng.integers(2), []
    for index in range(2 if kind == 2 else count):
        n = int(size * (1 + by_length * index * (kind == 0)) * (turns if kind == 1 else 1))
        along = positions(rng, n, even)
        if kind == 0:
            curve = polar(index + (turns > 1.4), 2 * np.pi * along)
        elif kind == 1:
            along = turns * along ** (1 - 0.4 * by_length)
            curve = polar(count * (along + 0.3), 2 * np.pi * (along + index / count))
        elif kind == 2:
            curve = 1.6 * (polar(1, np.pi * (along + index)) + index * np.array([1, 0.45]))
        else:
            curve = np.c_[6 * turns * along, index + by_length * 0.4 * np.sin(6 * along)]
        parts.append(thickened(rng, curve, width))
    return parts


def touching(rng, growth):
    """Even shapes that meet at a neck or a step in density."""
    sizes = (growth * log_uniform(rng, 100, 900) * rng.lognormal(0, 0.3, 6)).astype(int)
    kind = rng.integers(3)
    if kind == 0:
        radius, around = rng.uniform(0.15, 0.4), disc(rng, sizes[0])
        return [around[np.hypot(*around.T) > 1.1 * radius], radius * disc(rng, 2 * sizes[1])]
    gap, count = rng.uniform(-0.02, 0.2), rng.integers(2, 6)
    diamond = np.array([[0.5, 0.5], [-0.5, 0.5]])
    return [
        (disc(rng, size) if kind == 1 else rng.uniform(-1, 1, (size, 2)) @ diamond)
        + (2 + gap) * np.array(divmod(index, 2))
        for index, size in enumerate(sizes[:count])
    ]


def lone(rng, growth):
    n = int(growth * log_uniform(rng, 60, 12_000))
    if rng.random() < 0.35:
        return [rng.choice(SMOOTH_SHAPES[:-1])(rng, n)]
    width = rng.choice([1, 2, 2, 3, 4, 5, 10])
    axes = rng.lognormal(0, rng.choice([0, 0.5]), width)
    return [cloud(rng, n, width, rng.choice(CLOUDS[4:])) * axes]


FAMILIES = (mixture,) * 6 + (scene,) * 5 + (lone,) * 4 + (interlocked, interlocked, grid, touching)


def draw(seed):
    """The family's name, the rows, and their classes."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    parts = family(rng, int(log_uniform(rng, 5, 60)) if rng.random() < 0.25 else 1)
    X = np.vstack(parts)
    classes = np.repeat(np.arange(len(parts)) + 1, [len(part) for part in parts])
    if family is not lone and X.shape[1] <= 3 and rng.random() < 0.15:
        margin = 0.05 * np.ptp(X, axis=0)
        shape = int(len(X) * log_uniform(rng, 0.03, 0.3)), X.shape[1]
        X = np.vstack([X, rng.uniform(X.min(axis=0) - margin, X.max(axis=0) + margin, shape)])
        classes = np.r_[classes, np.zeros(shape[0], int)]
    if rng.random() < 0.06:
        step = log_uniform(rng, 0.2, 1) * spacing(X)
        X = np.round(X / step) * step
    return family.__name__, X, classes
