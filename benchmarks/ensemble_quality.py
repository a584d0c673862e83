"""Accuracy and log-loss of the default classifier and its peers on identical folds.

Peers take many minutes, so `--cache` keeps their scores from run to run.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from ensemble_sets import HELD_BACK, PEERS, find_sets, folds, make_model, read_set, scores


def fold_scores(name: str, path: Path, cache: Path | None) -> list[tuple[float, float]]:
    features, target = read_set(path)
    found = []
    for fold, (train, test) in enumerate(folds(target)):
        entry = cache / f"{path.name}-{name}-{fold}.json" if cache else None
        if entry and entry.exists():
            found.append(tuple(json.loads(entry.read_text())))
            continue
        model = make_model(name, threads=1).fit(features[train], target[train])
        found.append(scores(target[test], model.predict_proba(features[test])))
        if entry:
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_text(json.dumps(found[-1]))
    return found


def report(table: pd.DataFrame, digits: int) -> None:
    held_back = table[table.index.isin(HELD_BACK)]
    means = pd.DataFrame({"mean": table.mean(), "mean, held back": held_back.mean()}).T.dropna()
    print(pd.concat([table, means]).round(digits).to_string(), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds paper/, general/, large/")
    parser.add_argument("--folders", nargs="+", default=["paper", "general"])
    parser.add_argument("--models", nargs="+", default=["hillfold", *PEERS])
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Peers warn of their own defaults.

    records = [
        (set_name, name, *score)
        for set_name, path in find_sets(options.data, *options.folders).items()
        for name in options.models
        for score in fold_scores(name, path, None if name == "hillfold" else options.cache)
    ]
    table = pd.DataFrame(records, columns=["set", "model", "accuracy", "log-loss"])
    for measure, digits in (("accuracy", 2), ("log-loss", 3)):
        print(measure)
        report(table.pivot_table(measure, "set", "model", sort=False), digits)


if __name__ == "__main__":
    main()
