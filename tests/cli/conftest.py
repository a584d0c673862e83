import json
from typing import NamedTuple

import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from hillfold.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def blobs(tmp_path, monkeypatch):
    """Three distant blobs, saved as data.csv in the current folder."""
    monkeypatch.chdir(tmp_path)
    X, y = make_blobs(300, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    frame = pd.DataFrame(X.round(4), columns=["x", "y"])
    frame.insert(0, "id", [f"{i:04}" for i in range(len(X))])
    frame["kind"] = [["007", "NA", "é b"][label] for label in y]
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(blobs, capsys):
    def run(command):
        return Outcome(main(command.split()), *capsys.readouterr())

    return run
