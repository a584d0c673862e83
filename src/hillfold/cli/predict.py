"""`hillfold predict`."""

from argparse import Namespace
from typing import Any

from sklearn.base import is_classifier

import hillfold
from hillfold.cli.results import check_kept, describe_clusters, write_results
from hillfold.cli.session import Session
from hillfold.jit import announce_compiling
from hillfold.pipelines.plan import Plan, Step
from hillfold.storage.tables.cells import listed
from hillfold.storage.tables.selection import select_for_model
from hillfold.storage.tables.table import Table

# A task holds its rows as read, as a frame and as floats.
COPIES = 3


def predict(arguments: Namespace) -> dict[str, Any]:
    with Session(arguments, writes=["out"], reads=[arguments.model]) as session:
        model = hillfold.load(arguments.model).set_params(n_jobs=arguments.jobs)
        selection = select_for_model(
            session.source, session.wishes(is_classifier(model)), model._schema
        )
        check_kept(selection, "prediction" if is_classifier(model) else "cluster")
        table = session.load(selection)
        if arguments.dry_run:
            return session.planned(_plan(table))
        announce_compiling()
        if not session.source.is_whole:
            session.connect()
        counts = write_results(
            session, table, model, lambda window: model.predict(window.features())
        )
        if is_classifier(model):
            session.result["counts"] = dict(counts.most_common())
            print(f"Predicted: {listed([f'{label} ({n})' for label, n in counts.most_common()])}")
        else:
            describe_clusters(session, model, counts)
        session.wrote("predictions", arguments.out)
        if arguments.report is not None:
            X = table.features()
            if is_classifier(model):
                session.save_report("classifier_report", model, model.predict(X))
            else:
                session.save_report("clustering_report", model, X, model.predict(X))
        return session.result


def _plan(table: Table) -> Plan:
    n_columns = len(table.selection.features)
    memory = COPIES * 8 * n_columns * max(part.n_rows for part in table.parts)
    return Plan(table.n_rows, n_columns, [Step("predict", len(table.parts), memory)])
