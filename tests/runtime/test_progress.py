import json
import re
import time

import numpy as np
import pytest

from hillfold.inputs import training_source
from hillfold.pipelines import progress
from hillfold.pipelines.execute import Job, Options, execute
from hillfold.storage.run_store import read_status
from hillfold.tasks.pack import Stage

JOB = Job("toy", [training_source(np.eye(3), text=False)], None)


def naps(run, rows):
    run.compute([run.add(Stage("nap", time.sleep), (i,), 0.05) for i in range(12)])


def test_a_log_gets_plain_lines_with_an_estimate(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    monkeypatch.setattr(progress, "BAR_SECONDS", 0.01)
    execute(JOB, Options(n_jobs=1, verbose=True), naps)
    out, log = capsys.readouterr()
    assert re.search(r"^\[[\d.]+ s\] nap \d+%, about [\d.]+ s left$", log, re.MULTILINE)
    assert "Finished 13 tasks" in log
    assert not out
    assert "\r" not in log


def test_a_run_is_quiet_unless_asked(tmp_path, capsys):
    execute(JOB, Options(tmp_path), naps)
    assert capsys.readouterr() == ("", "")


def test_status_follows_a_run(tmp_path):
    def interrupted(run, rows):
        assert read_status(tmp_path)[0]["state"] == "running"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(JOB, Options(tmp_path), interrupted)
    assert read_status(tmp_path)[0]["state"] == "interrupted"
    execute(JOB, Options(tmp_path), naps)
    (status,) = read_status(tmp_path)
    assert (status["state"], status["stages"]["nap"]["done"]) == ("finished", 12)


def test_a_run_that_fell_silent_counts_as_interrupted(tmp_path):
    execute(JOB, Options(tmp_path), lambda run, rows: None)
    (path,) = tmp_path.glob("toy-*/zarr.json")
    document = json.loads(path.read_text())
    document["attributes"] |= {"state": "running", "updated": time.time() - 60}
    path.write_text(json.dumps(document))
    assert read_status(tmp_path)[0]["state"] == "interrupted"


def test_status_shows_a_run_that_is_still_reading_its_input(tmp_path):
    job = JOB._replace(survey=lambda block: read_status(tmp_path))
    [[status]] = execute(job, Options(tmp_path), lambda run, rows: rows.surveys)
    assert (status["state"], status["kind"]) == ("running", "toy")
    assert len(read_status(tmp_path)) == 1
