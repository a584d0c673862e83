"""Tables II to V from accuracies per fold, beside the printed values.

`grid` has a row per (dataset, repeat, fold, n_levels, n_clusters) and `baselines` one per
(dataset, repeat, fold, method). Both have a column `accuracy`, in percent.
"""

import pandas as pd

from hillfold.study.printed import PRINTED

SETTING = ["n_levels", "n_clusters"]
TITLES = {
    "table2": "Table II: standard deviation of accuracy over the number of levels",
    "table3": "Table III: the best setting, and accuracy by how the setting was chosen",
    "table4": "Table IV: a single network and the ensemble",
    "table5": "Table V: bagging, boosting and the ensemble",
}
LEGEND = (
    "Columns that start with paper_ are as printed, and the others were measured in this run."
    " Accuracies are percentages. at_paper_setting uses the levels and clusters of the paper's"
    " Table III. best_of_grid picks them on the test folds, as the paper did, which flatters the"
    " method. held_out scores each fold at the setting that did best on the other folds of its"
    " repeat."
)


def best_by_levels(grid: pd.DataFrame) -> pd.DataFrame:
    """Figure 5: for each set (row) and number of levels, the best mean over cluster counts."""
    return _means(grid).groupby(["dataset", "n_levels"]).max().unstack().loc[PRINTED.index]


def held_out_accuracy(grid: pd.DataFrame) -> pd.Series:
    """Mean accuracy when no fold's score has a say in its own setting."""
    # Within one repeat only: another repeat's test folds hold the same rows.
    total = grid.groupby(["dataset", "repeat", *SETTING])["accuracy"].transform("sum")
    elsewhere = (total - grid["accuracy"]).round(9)  # Rounding error must not break ties.
    chosen = elsewhere.groupby([grid["dataset"], grid["repeat"], grid["fold"]]).idxmax()
    return grid.loc[chosen].groupby("dataset")["accuracy"].mean()


def make_tables(grid: pd.DataFrame, baselines: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables by the names in `TITLES`, with a row per set."""
    means = _means(grid)
    best = means.loc[means.groupby("dataset").idxmax()].reset_index(SETTING)
    ours = baselines.pivot_table("accuracy", "dataset", "method").assign(
        sd=best_by_levels(grid).std(axis="columns"),
        n_levels=best["n_levels"],
        n_clusters=best["n_clusters"],
        single=means.xs((1, 1), level=SETTING),
        at_paper_setting=means.loc[list(PRINTED[SETTING].itertuples(name=None))].droplevel(SETTING),
        best_of_grid=best["accuracy"],
        held_out=held_out_accuracy(grid),
    )
    both = PRINTED.add_prefix("paper_").join(ours)
    ensemble = ["paper_ensemble", "at_paper_setting", "best_of_grid", "held_out"]
    columns = {
        "table2": ["paper_sd", "sd"],
        "table3": ["paper_n_levels", "paper_n_clusters", *SETTING, *ensemble],
        "table4": ["paper_single", "single", *ensemble],
        "table5": ["paper_bagging", "bagging", "paper_boosting", "boosting", *ensemble],
    }
    return {name: both[chosen] for name, chosen in columns.items()}


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a last row of means, which its whole-number columns leave empty."""
    measured = table.select_dtypes("float")
    cells = table.astype(str).assign(**measured.map("{:.2f}".format))
    cells.loc["mean"] = measured.mean().map("{:.2f}".format)
    return cells.fillna("")


def _means(grid: pd.DataFrame) -> pd.Series:
    return grid.groupby(["dataset", *SETTING])["accuracy"].mean()
