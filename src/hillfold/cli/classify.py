"""`hillfold train` and `hillfold evaluate`."""

from argparse import Namespace
from typing import Any

import hillfold
from hillfold.cli.session import Session
from hillfold.storage.tables.cells import listed
from hillfold.storage.tables.selection import select


def train(arguments: Namespace) -> dict[str, Any]:
    with Session(arguments, writes=["model"]) as session:
        wishes = session.wishes(classifying=True, target=arguments.target)
        table = session.load(select(session.source, wishes))
        X, y = table.features(), table.labels("target")
        model = _classifier(session)
        if arguments.dry_run:
            return session.planned(model.plan(X, y))
        session.connect()
        model.fit(X, y)
        session.result |= {
            "target": table.selection.labels["target"].source,
            "classes": model.classes_,
        }
        print(f"Trained to tell apart {listed([str(label) for label in model.classes_])}")
        session.save_model(model)
        session.save_report("classifier_report", model)
        session.wrote("store", session.store)
        return session.result


def evaluate(arguments: Namespace) -> dict[str, Any]:
    with Session(arguments, writes=[]) as session:
        wishes = session.wishes(classifying=True, target=arguments.target, groups=arguments.groups)
        table = session.load(select(session.source, wishes))
        data = (_classifier(session), table.features(), table.labels("target"))
        settings = session.settings("cv", "repeats")
        if arguments.groups is not None:
            settings["groups"] = table.labels("groups", most=None)
        if arguments.dry_run:
            from hillfold.evaluation import plan_evaluation

            return session.planned(plan_evaluation(*data, **settings))
        session.connect()
        evaluation = hillfold.evaluate(*data, **settings)
        print(evaluation)
        session.save_report("evaluation_report", evaluation)
        session.wrote("store", session.store)
        return session.result | {
            "target": table.selection.labels["target"].source,
            **_scores(evaluation),
        }


def _scores(evaluation: Any) -> dict[str, Any]:
    return {
        **evaluation.summary["mean"],
        "std": evaluation.summary["std"].to_dict(),
        "folds": evaluation.folds.to_dict("records"),
        "classes": evaluation.classes,
        "confusion": evaluation.confusion.to_numpy(),
    }


def _classifier(session: Session) -> Any:
    settings = session.settings("n_levels", "n_clusters", "partitioner", "trainer", "class_weight")
    return hillfold.ClusterEnsembleClassifier(**settings, **session.running())
