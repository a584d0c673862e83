"""Bad input gives one line and status 2, and changes nothing."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from hillfold.storage.tables import write

REFUSED = {
    "cluster absent.csv --out o.csv": "absent.csv: no such file",
    "cluster empty.csv --out o.csv": "empty.csv has no rows",
    "cluster data.csv": "--out",
    "cluster data.csv --out o.xlsx": "must end in .csv",
    "cluster data.csv --out o.csv --bandwidth -1": "a positive number",
    "cluster data.csv --out o.csv --metric nearness": "nearness",
    "cluster data.csv --out o.csv --encoding klingon": "unknown encoding",
    "cluster data.csv --out o.csv --scheduler a --scheduler-file b": "not allowed with",
    "cluster data.csv --out ./data.csv": "would overwrite the input",
    "cluster data.csv --out link.csv": "would overwrite the input",
    "cluster link.csv --out o.csv --model data.csv": "would overwrite the input",
    "cluster data.csv --out o.csv --report data.csv": "would overwrite the input",
    "cluster data.csv --out o.csv --model empty.csv": "named like a table",
    "cluster data.csv --out o.csv --model m --report m": "overlap",
    "cluster data.csv --out data.csv/o.csv": "inside the input",
    "cluster data.csv --out empty.csv/o.csv": "is a file, not a folder",
    "cluster data.csv --out o.csv --model mine": "is a folder",
    "cluster data.csv --out o.csv --store mine": "not a hillfold store",
    "cluster mine --out mine/o.csv": "inside the input",
    "cluster mine/*.csv --out mine/a.csv": "would overwrite the input",
    "cluster mine --out o.csv --keep cluster": "would clash",
    "train data.csv --target kinds --model m.zip": "no column 'kinds'; did you mean 'kind'",
    "train data.csv --target kind --model m.zip --n-levels 0": "a whole number from 1",
    "evaluate data.csv": "--target",
    "predict empty.csv data.csv --out o.csv": "empty.csv",
    "predict empty.csv data.csv --out empty.csv": "would overwrite the input",
    "status mine": "not a hillfold store",
    "": "COMMAND",
}


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("command", REFUSED)
def test_refused(run, command):
    Path("empty.csv").write_text("x,y\n")
    Path("link.csv").symlink_to("data.csv")
    Path("mine").mkdir()
    Path("mine/a.csv").write_text("x,cluster\n1.5,0\n2.5,0\n")
    before = contents()
    status, _, err = run(command)
    assert status == 2
    assert len(err.splitlines()) == 1
    assert REFUSED[command] in err
    assert contents() == before


@pytest.mark.parametrize(
    ("failure", "expected"),
    [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)],
)
def test_a_failed_run_leaves_no_output_and_no_json(run, monkeypatch, failure, expected):
    def fail(draft, *_):
        draft.write_text("cluster\n0\n")
        raise failure

    monkeypatch.setattr(write, "_write_text", fail)
    status, out, err = run("cluster data.csv --exclude kind --out o.csv --model m.zip --json")
    assert (status, out) == (expected, "")
    assert err.splitlines()[-1].startswith("hillfold: ")
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "o.run.zarr"]


def test_sigterm_unwinds_like_ctrl_c():
    script = (
        "import signal, sys; from hillfold.cli import main, show;"
        "show.status = lambda _: signal.raise_signal(signal.SIGTERM); sys.exit(main())"
    )
    ended = subprocess.run([sys.executable, "-c", script, "status", "s"], capture_output=True)
    assert (ended.returncode, b"interrupted" in ended.stderr) == (130, True)
