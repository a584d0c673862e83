"""`hillfold cluster`."""

from argparse import Namespace
from typing import Any

import hillfold
from hillfold.cli.results import check_kept, describe_clusters, write_results
from hillfold.cli.session import Session
from hillfold.storage.tables.selection import select


def cluster(arguments: Namespace) -> dict[str, Any]:
    with Session(arguments, writes=["out", "model"]) as session:
        selection = select(session.source, session.wishes(finite=False))
        check_kept(selection, "cluster")
        table = session.load(selection)
        X = table.features()
        settings = session.settings("bandwidth", "metric", "scale", "exact")
        model = hillfold.DENCLUE(**settings, **session.running())
        if arguments.dry_run:
            return session.planned(model.plan(X))
        session.connect()
        labels = model.fit(X).labels_
        counts = write_results(
            session, table, model, lambda w: labels[w.start : w.start + w.n_rows]
        )
        describe_clusters(session, model, counts)
        session.wrote("labels", arguments.out)
        session.save_model(model)
        session.save_report("clustering_report", model, X)
        session.wrote("store", session.store)
        return session.result
