"""The training kernel's GFLOP/s beside the core's peak, and how fit time grows with the rows."""

import time
from functools import partial

import numba
import numpy as np
from measure import best_time, print_header, print_row
from scaling_data import N_FEATURES, true_classes

from hillfold import ClusterEnsembleClassifier
from hillfold.ensemble.lanes import WIDTH, full, total
from hillfold.ensemble.lbfgs import loss_and_gradient

CALLS, STEPS = 2000, 20_000_000


@numba.njit
def multiply_add(steps, factor):
    """Three independent chains of lanes, all in registers: as fast as the core can go."""
    a, b, c = full(1.0), full(2.0), full(3.0)
    for _ in range(steps):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
    return total(a + b + c)


def kernel_gflops(n_rows: int, n_inputs: int, n_classes: int) -> float:
    """Counts only the matrix products: two per hidden weight and three per output weight."""
    draw = partial(np.random.default_rng(0).random, dtype=np.float32)
    inputs, wanted = (draw((n_rows // WIDTH, size, WIDTH)) for size in (n_inputs, n_classes))
    parameters, gradient = (draw((n_inputs + n_classes + 1, WIDTH)) / 10 for _ in range(2))
    space = draw((WIDTH, WIDTH)), draw((1, n_classes, WIDTH))

    def calls() -> None:
        for _ in range(CALLS):
            loss_and_gradient(inputs, wanted, 1.0, parameters, gradient, *space)

    return CALLS * n_rows * WIDTH * (4 * n_inputs + 6 * n_classes) / best_time(calls)[0] / 1e9


def main() -> None:
    peak = STEPS * 3 * WIDTH * 2 / best_time(lambda: multiply_add(STEPS, np.float32(0.5)))[0] / 1e9
    print_header(["rows", "inputs", "classes", "GFLOP/s", "peak", "share"])
    for shape in (64, 11, 2), (256, 33, 8), (2048, 41, 4), (256, 115, 2):
        speed = kernel_gflops(*shape)
        print_row([*shape, speed, peak, f"{speed / peak:.0%}"])

    features = np.random.default_rng(0).standard_normal((1_020_000, N_FEATURES))
    target = true_classes(features)
    model = ClusterEnsembleClassifier().fit(features[:70_000], target[:70_000])
    print()
    print_header(["rows", "fit s", "accuracy", "one row, µs"])
    for n_rows in 100_000, 1_000_000:
        start = time.perf_counter()
        model.fit(features[:n_rows], target[:n_rows])
        seconds = time.perf_counter() - start
        one_row = best_time(partial(model.predict_proba, features[-1:]), 200)[0]
        accuracy = 100 * model.score(features[-20_000:], target[-20_000:])
        print_row([f"{n_rows:,}", seconds, f"{accuracy:.2f}", round(one_row * 1e6)])


if __name__ == "__main__":
    main()
