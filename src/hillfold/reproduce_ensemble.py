"""Rerun Rahman and Verma's study, and write its tables and figures beside the printed values."""

import base64
import io
import time
from pathlib import Path
from typing import Any

import pandas as pd

from hillfold import datasets
from hillfold.classifier import label_tables
from hillfold.evaluation import make_folds
from hillfold.inputs import training_source
from hillfold.pipelines.execute import Options
from hillfold.pipelines.paper_study import Experiment, Findings, run_study
from hillfold.report.page import Card, Report, table_card
from hillfold.storage.files import put
from hillfold.study import figures
from hillfold.study.printed import CLUSTERS, FIGURE_4_SETS, FOLDS, LEVELS, PRINTED, REPEATS
from hillfold.study.tables import LEGEND, TITLES, as_text, best_by_levels, make_tables

FIGURE_4_LEVELS = 3


def run(
    out: Path,
    quick: bool = False,
    data: Path | None = None,
    seed: int = 0,
    store: str | None = None,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> dict[str, Any]:
    """Write the tables, the figures, every fold's scores and report.html into `out`.

    `quick` makes one repeat, with 1 cluster, 10 and the number in the paper's Table III.
    `data` is a folder with a CSV for each set, to use in place of our copies.
    """
    start = time.perf_counter()
    experiments = {name: _experiment(name, quick, data, seed) for name in datasets.NAMES}
    out.mkdir(parents=True, exist_ok=True)  # An unwritable folder should fail before the work.
    findings = run_study(experiments, LEVELS, seed, Options(store, n_jobs, verbose))
    tables = make_tables(findings.grid, findings.baselines)
    sheets = {name: table.round(4).reset_index() for name, table in tables.items()}
    sheets |= {"grid": findings.grid, "baselines": findings.baselines}
    images = _draw(findings, experiments)

    files = {f"{name}.csv": sheet.to_csv(index=False).encode() for name, sheet in sheets.items()}
    files |= {f"{name}.png": image for name, image in images.items()}
    files["report.html"] = _report(tables, images, quick).to_html().encode()
    for name, content in files.items():
        put(str(out / name), content)
    if verbose:
        for name, table in tables.items():
            print(TITLES[name], as_text(table).to_string(index_names=False), sep="\n", end="\n\n")
        print(LEGEND)
    return {
        "quick": quick,
        "tables": {name: table.to_dict("index") for name, table in tables.items()},
        "report": str(out / "report.html"),
        "files": [str(out / name) for name in files],
        "timings": findings.timings,
        "seconds": time.perf_counter() - start,
    }


def _experiment(name: str, quick: bool, data: Path | None, seed: int) -> Experiment:
    source = training_source(*datasets.load(name, data), text=False)
    folds = make_folds(source.target, FOLDS, 1 if quick else REPEATS, seed=seed)
    repeats = [folds[start : start + FOLDS] for start in range(0, len(folds), FOLDS)]
    few = sorted({min(CLUSTERS), int(PRINTED.loc[name, "n_clusters"]), max(CLUSTERS)})
    return Experiment(source, repeats, few if quick else CLUSTERS)


def _draw(findings: Findings, experiments: dict[str, Experiment]) -> dict[str, bytes]:
    counts = {}
    for name in FIGURE_4_SETS:
        classes = experiments[name].source.classes
        assert classes is not None
        levels = label_tables(findings.cluster_tables[name][:FIGURE_4_LEVELS], classes)
        counts[name] = [table.T for table in levels]
    drawn = {
        "figure4": figures.figure4(counts),
        "figure5": figures.figure5(best_by_levels(findings.grid)),
    }
    images = {}
    for name, figure in drawn.items():
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
        images[name] = png.getvalue()
    return images


def _report(tables: dict[str, pd.DataFrame], images: dict[str, bytes], quick: bool) -> Report:
    cards = []
    for name, table in tables.items():
        cells = as_text(table).reset_index()
        caption = LEGEND if name == "table3" else ""
        header = [column.replace("_", " ") for column in cells]
        cards.append(table_card(TITLES[name], caption, header, cells.values.tolist(), wide=True))
    for name, image in images.items():
        url = f"data:image/png;base64,{base64.b64encode(image).decode()}"
        cards.append(Card(figures.TITLES[name], "", True, url))
    means = tables["table4"].mean()
    headlines = {
        "Mean accuracy in the paper": f"{means['paper_ensemble']:.2f}%",
        "Here, at its settings": f"{means['at_paper_setting']:.2f}%",
        "Best of the grid": f"{means['best_of_grid']:.2f}%",
        "Chosen on other folds": f"{means['held_out']:.2f}%",
    }
    title = "Rahman and Verma (2010)" + (", one repeat of a smaller grid" if quick else "")
    return Report("Reproduction", title, headlines, cards, [])
