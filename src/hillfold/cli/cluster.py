"""`hillfold cluster`."""

from argparse import Namespace
from typing import Any

import hillfold
from hillfold.cli.results import check_kept, describe_clusters, write_results
from hillfold.cli.session import Session
from hillfold.storage.tables.cells import counted
from hillfold.storage.tables.selection import select

SETTINGS = "bandwidth metric scale min_cluster_size min_density noise exact learning_rate"
# With this share of the squared distances, one column decides the clusters nearly alone.
DOMINANT_SHARE = 0.95


def cluster(arguments: Namespace) -> dict[str, Any]:
    with Session(arguments, writes=["out", "model"]) as session:
        selection = select(session.source, session.wishes(classifying=False))
        check_kept(selection, "cluster")
        table = session.load(selection)
        X = table.features()
        model = hillfold.DENCLUE(**session.settings(*SETTINGS.split()), **session.running())
        if arguments.dry_run:
            return session.planned(model.plan(X))
        session.connect()
        model.fit(X)
        if arguments.n_clusters is not None:
            model.recut(arguments.n_clusters, X)
        counts = write_results(session, table, model, lambda part: model.labels_[part.rows])
        describe_clusters(session, model, counts)
        _remark(session, model)
        session.wrote("labels", arguments.out)
        session.save_model(model)
        session.save_report("clustering_report", model, X)
        session.wrote("store", session.store)
        return session.result


def _remark(session: Session, model: Any) -> None:
    """Point out what in the table, rather than in its clusters, shaped the result."""
    notes, shares = session.source.notes, model.variance_shares_
    session.result["n_missing"] = model.n_missing_
    if model.n_missing_:
        notes.append(
            f"{counted(model.n_missing_, 'row')} with a missing or infinite value became noise"
        )
    if (
        model.metric == "euclidean"
        and not model.scale
        and len(shares) > 1
        and shares.max() > DOMINANT_SHARE
    ):
        name = session.result["columns"][shares.argmax()]
        notes.append(
            f"column {name!r} makes up {shares.max():.0%} of the squared distances; "
            "if the columns have different units, give --scale"
        )
