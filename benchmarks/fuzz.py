"""Damage and forge model files and run stores, and check how their readers take it.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/checked-kernels python benchmarks/fuzz.py

A reader may refuse with a clear error. Anything else that it raises is a fault, and so is a
damaged store that changes a result. A forged model has a valid checksum, so it may answer anything.
"""

import argparse
import collections
import contextlib
import copy
import io
import json
import random
import resource
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import print_header, print_row
from sklearn.base import clone
from sklearn.datasets import make_blobs

import hillfold
from hillfold import DENCLUE, ClusterEnsembleClassifier, InputError, cli
from hillfold.storage.model_file import read_model, write_model

MEMORY_CAP = 4 * 2**30
ODD_VALUES = [None, True, -1, 0, 7, 2**31, 2**62, 1e300, "", "x", "f2", "O", [], [[]], [3, 1], {}]
ODD_NUMBERS = [-1, -2, 0, 1, 2, 33, 2**31 - 1, 2**62, -(2**62), 1e-320, 1e300, np.nan, np.inf]


def damaged(content: bytes, rng: random.Random) -> bytes:
    at, span = rng.randrange(len(content)), rng.choice([1, 1, 4, 64])
    return content[:at] + rng.choice([b"", rng.randbytes(span) + content[at + span :]])


def forged_json(document, rng: random.Random):
    """The document with one value, at any depth, replaced or removed."""
    if not isinstance(document, dict | list) or not document or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    document = copy.copy(document)
    key = rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
    document[key] = forged_json(document[key], rng)
    if rng.random() < 0.1:
        del document[key]
    return document


def forged_array(array: np.ndarray, rng: random.Random) -> np.ndarray:
    if array.size and rng.random() < 0.6:
        array = array.copy()
        place = rng.choice([rng.randrange(array.size), slice(None)])
        array.reshape(-1)[place] = np.array(rng.choice(ODD_NUMBERS)).astype(array.dtype)
        return array
    other_type = array.astype(rng.choice(["?", "u1", "i8", "f2", ">f8"]))
    return rng.choice([array[:-1], array[:0], array[None], array.T, array.ravel(), other_type])


def use_model(path: Path, X) -> None:
    model = hillfold.load(path)
    model.predict(X)
    model.predict_proba(X)
    if isinstance(model, DENCLUE):
        model.score_samples(X)
        model.recut(2, X)
    else:
        model.level_votes(X)


def damage_model(case, folder: Path, rng: random.Random) -> None:
    (folder / "m.zip").write_bytes(damaged((case.folder / "model.zip").read_bytes(), rng))
    use_model(folder / "m.zip", case.X[:20])


def forge_model(case, folder: Path, rng: random.Random) -> None:
    description, arrays = read_model(case.folder / "model.zip")
    if rng.random() < 0.3:
        description = forged_json(description, rng)
    else:
        for name in rng.sample(sorted(arrays), rng.choice([1, 1, 2])):
            arrays[name] = forged_array(arrays[name], rng)
    write_model(folder / "m.zip", description, arrays)
    use_model(folder / "m.zip", case.X[:20])


def damage_store(case, folder: Path, rng: random.Random) -> None:
    store = Path(shutil.copytree(case.folder / "store", folder / "store"))
    for path in rng.sample(sorted(p for p in store.rglob("*") if p.is_file()), 3):
        if path.name == "zarr.json" and rng.random() < 0.7:
            path.write_text(json.dumps(forged_json(json.loads(path.read_text()), rng)))
        else:
            path.write_bytes(damaged(path.read_bytes(), rng))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        cli.main(["status", str(store)])
    model = clone(case.model).set_params(store=store).fit(case.X, case.y)
    assert (model.predict_proba(case.X[:20]) == case.model.predict_proba(case.X[:20])).all()


Case = collections.namedtuple("Case", "model X y folder")


def make_cases(folder: Path) -> list[Case]:
    X, y = make_blobs(300, 6, random_state=0)
    mixed = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(c=np.array(list("pqr"))[y])
    fits = [
        (DENCLUE(), X, y),
        (DENCLUE(0.5), *make_blobs(50_000, random_state=0)),
        (ClusterEnsembleClassifier(), mixed, y ^ (X[:, 2] > X[:, 3])),
        (ClusterEnsembleClassifier.paper(3, 2), X, y.astype(str)),
    ]
    cases = [Case(*fit, folder / str(number)) for number, fit in enumerate(fits)]
    for model, X, y, home in cases:
        model.set_params(store=home / "store", n_jobs=1).fit(X, y).save(home / "model.zip")
        use_model(home / "model.zip", X[:20])
    return cases


def main(folder: Path, seconds: float, seed: int) -> int:
    cases, counts = make_cases(folder), collections.Counter()
    attacks = [damage_model, forge_model, damage_store]
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")  # Forged numbers overflow.
    end, seen = time.monotonic() + seconds, set()
    while time.monotonic() < end:
        rng, seed = random.Random(seed), seed + 1
        (attack,) = rng.choices(attacks, [3, 12, 1])
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                attack(rng.choice(cases), Path(scratch), rng)
                counts[attack, "worked"] += 1
            except InputError:
                counts[attack, "refused"] += 1
            except Exception as error:
                counts[attack, "fault"] += 1
                if (where := traceback.format_tb(error.__traceback__)[-1]) not in seen:
                    seen.add(where)
                    print(f"--seed {seed - 1}", traceback.format_exc(-3), file=sys.stderr)
    outcomes = ("worked", "refused", "fault")
    print_header(["input", *outcomes])
    for attack in attacks:
        print_row([attack.__name__, *(counts[attack, outcome] for outcome in outcomes)])
    return int(bool(seen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary), options.seconds, options.seed))
