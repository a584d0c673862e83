"""Profiles and the job scripts made from them. Nothing is started."""

import shlex
import signal
import subprocess
import sys
from pathlib import Path

import dask
import pytest

from hillfold.cluster_configs import jobs, profiles
from hillfold.cluster_configs.connect import connect
from hillfold.errors import InputError

DIRECTIVES = {
    "slurm": ["#SBATCH -p short", "#SBATCH --cpus-per-task=8", "#SBATCH -t 01:00:00"],
    "pbs": ["#PBS -q short", "#PBS -l select=1:ncpus=8:mem=15GB", "#PBS -l walltime=01:00:00"],
    "lsf": ["#BSUB -q short", "#BSUB -n 8", "#BSUB -W 01:00"],
    "sge": ["#$ -q short", "#$ -pe smp 8", "#$ -l h_rt=01:00:00"],
}


def worker_option(script, name):
    words = shlex.split(script.strip().splitlines()[-1])
    return words[words.index(name) + 1]


@pytest.mark.parametrize("system", profiles.QUEUE_SYSTEMS)
def test_job_script_asks_for_resources_and_starts_safe_workers(system):
    script = jobs.job_script(system, queue="short", interface="ib0")

    assert set(DIRECTIVES[system]) <= set(script.splitlines())
    assert worker_option(script, "--interface") == "ib0"
    assert worker_option(script, "--protocol") == "tls://"
    assert worker_option(script, "--dashboard-address") == "127.0.0.1:0"
    latest_retirement = sum(
        int(worker_option(script, name).rstrip("s"))
        for name in ("--lifetime", "--lifetime-stagger")
    )
    assert 1800 < latest_retirement < 3600
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_edited_copy_is_used_as_windows_editors_save_it(tmp_path):
    edited = profiles.text("slurm").replace("queue: null", "queue: gpu")
    path = tmp_path / "my site.yaml"
    path.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    assert "#SBATCH -p gpu" in jobs.job_script(path).splitlines()


def test_null_takes_the_sites_setting():
    jobs.job_script("slurm")  # Loads dask-jobqueue's defaults.
    with dask.config.set({"jobqueue.slurm.interface": "ib3", "jobqueue.slurm.account": "lab"}):
        script = jobs.job_script("slurm")
    assert worker_option(script, "--interface") == "ib3"
    assert "#SBATCH -A lab" in script


def test_every_shipped_file_is_listed_with_a_summary():
    listed = profiles.summaries()
    assert set(listed) == {"laptop", "scheduler", "allocation", *profiles.QUEUE_SYSTEMS}
    assert all(summary.endswith(".") for summary in listed.values())


@pytest.mark.parametrize(
    ("system", "walltime", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "2:00:05", 7205),
        ("slurm", "1-2", 93600),
        ("slurm", "1-2:30", 95400),
        ("slurm", "2-00:00:01", 172801),
        ("pbs", "90", 90),
        ("sge", "100:00:00", 360000),
        ("lsf", "90", 5400),
        ("lsf", "10:30", 37800),
    ],
)
def test_walltime_is_read_as_each_system_reads_it(system, walltime, seconds):
    assert jobs.walltime_seconds(system, walltime) == seconds


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "exactly one of"),
        ("- a list", "key: value"),
        ("local: {n-workers: [", "not valid YAML"),
        ("local: {}\nscheduler: {}", "exactly one of"),
        ("jobqueue: {condor: {}}", "condor"),
        ("local: {n-wrokers: 2}", "n_wrokers"),
        ("local: {n-workers: 0}", "at least 1"),
        ("local: {memory-limit: lots}", "lots"),
        ("local: {}\nhillfold: {worker-timeout: soon}", "worker-timeout"),
        ("scheduler: {}", "address"),
        ("scheduler: {address: 'tls://127.0.0.1:1'}", "uses TLS"),
        ("scheduler: {address: 'tcp://127.0.0.1:1', tls-cert: c.pem}", "must start with tls"),
        ("jobqueue: {slurm: {interface: lo, cores: 1, memory: 1GB, walltime: 12:00:00}}", "quotes"),
        ("jobqueue: {slurm: {interface: lo, cores: 1, memory: 1GB, quue: a}}", "quue"),
        ("jobqueue: {slurm: {interface: lo, cores: 1, memory: 1GB, processes: 2}}", "processes"),
        ("jobqueue: {slurm: {interface: lo}}", "cores and memory"),
        ("jobqueue: {slurm: {interface: none7, cores: 1, memory: 1GB}}", "no interface 'none7'"),
    ],
)
def test_bad_profile_names_its_fault_and_leaves_nothing(tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    Path("bad.yaml").write_text(content)
    with pytest.raises(InputError, match=cause):
        connect("bad.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_unknown_profile_lists_the_known_ones():
    with pytest.raises(InputError, match=r"laptop.*slurm"):
        connect("slrum")


@pytest.mark.parametrize("key", ["queue", "account", "name", "interface", "local_directory"])
@pytest.mark.parametrize("value", ["two words", "a\nb", "a;b", "$(date)"])
def test_settings_cannot_become_shell_code(key, value):
    with pytest.raises(InputError, match="job script"):
        jobs.job_script("slurm", **{key: value})


def test_jobqueue_import_leaves_ctrl_c_alone_and_works_in_a_thread():
    program = (
        "import signal, concurrent.futures as futures\n"
        "from hillfold.cluster_configs.jobs import job_script\n"
        "futures.ThreadPoolExecutor().submit(job_script, 'pbs').result()\n"
        "assert signal.getsignal(signal.SIGINT) is signal.default_int_handler\n"
    )
    subprocess.run(
        [sys.executable, "-c", program],
        check=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
