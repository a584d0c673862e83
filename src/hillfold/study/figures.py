"""Figures 4 and 5 of the paper."""

import pandas as pd
from matplotlib.figure import Figure

from hillfold.study.printed import PRINTED

TITLES = {
    "figure4": "Figure 4: one fold's training rows by class and cluster, at different levels",
    "figure5": "Figure 5: best accuracy over cluster counts, by number of levels",
}


def figure4(tables: dict[str, list[pd.DataFrame]]) -> Figure:
    """For each set, each level's counts of training rows by class (row) and cluster (column)."""
    n_levels = max(map(len, tables.values()))
    figure = Figure(figsize=(4.6 * n_levels, 1.7 * len(tables)), layout="constrained")
    figure.suptitle(TITLES["figure4"])
    panels = figure.subplots(len(tables), n_levels, squeeze=False)
    for row, (name, levels) in zip(panels, tables.items(), strict=True):
        for level, (axes, table) in enumerate(zip(row, levels, strict=True), start=1):
            counts = table.to_numpy()
            # The pale half of the colour map keeps black figures readable.
            axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * counts.max(), aspect="auto")
            for y, line in enumerate(counts):
                for x, count in enumerate(line):
                    axes.text(x, y, f"{count:.0f}", ha="center", va="center", fontsize=9)
            axes.set_xticks(range(counts.shape[1]), map(str, range(1, counts.shape[1] + 1)))
            axes.set_yticks(range(len(table)), map(str, table.index), parse_math=False)
            axes.set_title(f"{name}, level {level}", fontsize=10)
    return figure


def figure5(best_by_levels: pd.DataFrame) -> Figure:
    """Best accuracy against the number of levels, with the one point that the paper tabulates."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    figure.suptitle(TITLES["figure5"])
    for axes, (name, curve) in zip(
        figure.subplots(2, 3).flat, best_by_levels.iterrows(), strict=True
    ):
        axes.plot(curve.index, curve.to_numpy(), "o-", label="this run")
        printed = PRINTED.loc[name]
        axes.plot(
            printed["n_levels"], printed["ensemble"], "*", markersize=13, label="paper's best"
        )
        axes.set(title=name, xlabel="levels", ylabel="accuracy (%)", xticks=curve.index)
    figure.axes[0].legend()
    return figure
