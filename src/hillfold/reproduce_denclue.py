"""The experiment of Wang's paper on DENCLUE's bandwidth, beside the rules that hillfold uses."""

from functools import partial
from pathlib import Path
from typing import Any

from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from hillfold.clusterer import DENCLUE
from hillfold.report.cluster_map import clusters
from hillfold.report.page import Report, figure_card, table_card

# The paper's two learning rates. It lowers its noise threshold once, and gives neither value.
RATES, THRESHOLDS = (0.003, 0.006), (0.5, 0.05)
ROWS, QUICK_ROWS = 1_500, 400
HEADER = ("Data", "Rule", "Bandwidth", "Clusters", "Noise", "ARI")
EXPLANATION = (
    "The paper does not name its data, so these two sets are generated. Its update, as printed,"
    " draws the bandwidth towards the spread of the whole data, which smooths the shapes away."
)


def run(out: Path, quick: bool, seed: int, store: str | None, verbose: bool) -> dict[str, Any]:
    """Cluster two non-linear sets by each rule, and write the pictures to a page in `out`."""
    n_rows = QUICK_ROWS if quick else ROWS
    tables = {
        "moons": make_moons(n_rows, noise=0.06, random_state=seed),
        "circles": make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed),
    }
    rules: dict[str, dict[str, Any]] = {
        f"paper, rate {rate}, threshold {threshold}": {
            "bandwidth": "paper",
            "learning_rate": rate,
            "min_density": threshold,
        }
        for threshold in THRESHOLDS
        for rate in RATES
    }
    rules |= {"sgd": {"bandwidth": "sgd"}, "auto": {"bandwidth": "auto"}}
    results, rows, pictures = [], [], []
    for rule, settings in rules.items():
        for name, (X, truth) in tables.items():
            model = DENCLUE(**settings, store=store, random_state=seed).fit(X)
            noise = float((model.labels_ < 0).mean())
            score = float(adjusted_rand_score(truth, model.labels_))
            values = (name, rule, model.bandwidth_, model.n_clusters_, noise, score)
            results.append(dict(zip(map(str.lower, HEADER), values, strict=True)))
            rows.append([name, rule, f"{values[2]:.3g}", values[3], f"{noise:.1%}", f"{score:.2f}"])
            caption = f"bandwidth {values[2]:.3g}, clusters {values[3]}, ARI {score:.2f}"
            pictures.append(figure_card(f"{name}: {rule}", caption, partial(_draw, model, X)))
            if verbose:
                print(f"{name:<8} {rule:<34} {caption}")
    table = table_card("Results", EXPLANATION, HEADER, rows, wide=True, n_text=2)
    title, page = "Optimal bandwidth selection for DENCLUE", out / "report.html"
    Report("Reproduction", title, {"Rows": f"{n_rows:,}"}, [table, *pictures], []).save(page)
    return {"report": str(page), "results": results}


def _draw(model: DENCLUE, X: Any, ax: Any) -> None:
    clusters(model, X, ax=ax)
