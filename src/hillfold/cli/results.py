"""The output table: the kept columns, then one label for each row, then its probabilities."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import is_classifier

from hillfold.cli.session import Session
from hillfold.errors import InputError
from hillfold.storage.tables.cells import counted, listed
from hillfold.storage.tables.selection import Selection
from hillfold.storage.tables.table import Table
from hillfold.storage.tables.write import write_table

# Cells of the output that are computed together: enough for many workers, and some 100 MB.
WINDOW_CELLS = 1 << 23
NOISE = -1


def check_kept(selection: Selection, result: str) -> None:
    for column in selection.kept:
        if column.name == result or column.name.startswith("probability_"):
            raise InputError(
                f"--keep {column.name} would clash with a column of results; rename it"
            )


def write_results(
    session: Session, table: Table, model: Any, labels_of: Callable[[Table], Any]
) -> Counter[Any]:
    """Write --out window by window, and count the rows that got each label."""
    outcomes = model.classes_ if is_classifier(model) else range(model.n_clusters_)
    extra = [f"probability_{outcome}" for outcome in outcomes] * session.arguments.probabilities
    counts: Counter[Any] = Counter()

    def blocks() -> Iterator[pa.Table]:
        for window in table.windows(WINDOW_CELLS // (1 + len(extra) + len(table.selection.kept))):
            wanted = [labels_of(window)] + (
                [model.predict_proba(window.features())] if extra else []
            )
            labels, *probabilities = map(np.asarray, session.compute(wanted))
            column = pa.array(labels)
            values, sizes = pc.value_counts(column).flatten()
            counts.update(dict(zip(values.to_pylist(), sizes.to_pylist(), strict=True)))
            columns = {**window.kept(), "prediction" if is_classifier(model) else "cluster": column}
            yield pa.table(columns | {name: probabilities[0][:, j] for j, name in enumerate(extra)})

    write_table(session.arguments.out, blocks(), session.source.notes)
    return counts


def describe_clusters(session: Session, model: Any, counts: Counter[Any]) -> None:
    sizes = [counts[cluster] for cluster in range(model.n_clusters_)]
    session.result |= {"n_clusters": model.n_clusters_, "cluster_sizes": sizes}
    session.result |= {"n_noise": counts[NOISE], "bandwidth": model.bandwidth_}
    print(
        f"{counted(model.n_clusters_, 'cluster')} and {counted(counts[NOISE], 'row')} of noise "
        f"(cluster {NOISE}), at bandwidth {model.bandwidth_:.4g}"
    )
    if sizes:
        print(f"Cluster sizes: {listed([str(size) for size in sizes], 20)}")
