"""Draw the README's picture: python examples/picture.py docs/images/clusters.png"""

import sys

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from hillfold import DENCLUE, plots

rng = np.random.default_rng(0)


def blob(n, centre, spread):
    return rng.normal(centre, spread, (n, 2))


def arc(n, centre, radius, start, stop):
    angles = np.radians(rng.uniform(start, stop, n))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + blob(n, centre, 0.16)


along = rng.uniform(9, 21, 30_000)
X = np.vstack(
    [
        arc(40_000, (4, 4.5), 3, 0, 360),
        blob(15_000, (4, 4.5), 0.55),
        arc(20_000, (11, 6), 2, 0, 180),
        arc(20_000, (13, 6.9), 2, 180, 360),
        np.column_stack([along, 1.8 + 0.8 * np.sin(1.3 * along)]) + blob(len(along), 0, 0.16),
        blob(25_000, (19, 6.2), (0.8, 0.6)),
        blob(2_000, (16.2, 8.1), 0.15),
        blob(2_000, (8.3, 3.9), 0.15),
        rng.uniform((0, 0), (22, 9), (8_000, 2)),
    ]
)

figure = Figure((11, 4.6), layout="constrained")
plots.clusters(DENCLUE().fit(X), X, ax=figure.subplots()).set_axis_off()
figure.savefig(sys.argv[1], dpi=120)
# A palette makes the file several times smaller.
Image.open(sys.argv[1]).quantize().save(sys.argv[1], optimize=True)
