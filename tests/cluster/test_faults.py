"""One trial of each fault on each pipeline. docs/benchmarks/scaling.md has the long run."""

import subprocess
import sys
from pathlib import Path

import pytest

HARNESS = Path(__file__).parents[2] / "benchmarks" / "faults.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the harness forks, and limits other processes")
def test_disturbed_runs_finish_or_resume_to_the_same_output():
    result = subprocess.run([sys.executable, HARNESS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count(": finished") + result.stderr.count(": resumed") == 16
