"""Clusters whose workers are batch jobs, through dask-jobqueue."""

import importlib.util
import os
import re
import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import dask
from dask.utils import parse_timedelta
from distributed import Status
from tornado.ioloop import PeriodicCallback

from hillfold.cluster_configs import network, profiles, tls, tls_guard
from hillfold.cluster_configs.profiles import Profile
from hillfold.cluster_configs.renewal import JobRenewal
from hillfold.errors import InputError, RunError

# Shares of the walltime. A successor is submitted first, so that it can be running when the old
# workers retire and hand over their results. They retire at scattered times, all before the end.
SUCCESSOR_AT, RETIRE_AT, RETIRE_SCATTER = 0.7, 0.85, 0.05
RENEWAL_INTERVAL_MS = 500

# Seconds in each field of a walltime, by the number of fields.
MINUTE, HOUR, DAY = 60, 3600, 86400
CLOCK_FIELDS = {1: (1,), 2: (MINUTE, 1), 3: (HOUR, MINUTE, 1)}
WALLTIME_FIELDS: dict[str, dict[int, tuple[int, ...]]] = {
    "slurm": CLOCK_FIELDS | {1: (MINUTE,)},
    "pbs": CLOCK_FIELDS,
    "sge": CLOCK_FIELDS,
    "lsf": {1: (MINUTE,), 2: (HOUR, MINUTE)},
}

# dask-jobqueue pastes these into the script unquoted. `$VARIABLE` and `~` are left to the shell.
WORD_SETTINGS = (
    "job_name", "queue", "account", "project", "interface", "log_directory", "local_directory",
)  # fmt: skip
PLAIN_WORD = re.compile(r"(?:[\w@%+=:,./~-]|\$\w|\$\{\w+\})+")


def job_script(source: profiles.Source, **settings: Any) -> str:
    """The script that a profile submits for each job. Nothing is started or submitted."""
    profile = profiles.load(source, settings)
    if profile.kind not in profiles.QUEUE_SYSTEMS:
        raise InputError(f"cluster profile {source} submits no jobs, so it has no job script")
    options = _job_options(profile, Path("KEYS"), _setting(profile, "interface") or "INTERFACE")
    return str(_example_job(profile, options).job_script())


def start_queue_cluster(profile: Profile, cleanup: ExitStack) -> Any:
    """Start a TLS scheduler in this process and keep the profile's jobs submitted."""
    _jobqueue()
    interface = _setting(profile, "interface") or network.only_interface()
    keys = _key_folder(profile, cleanup)
    options = _job_options(profile, keys, interface)
    _example_job(profile, options)
    scheduler_options = dict(_setting(profile, "scheduler_options") or {})
    scheduler_options["dashboard_address"] = network.LOOPBACK_PAGE
    if "host" not in scheduler_options:
        network.check_interface(scheduler_options.setdefault("interface", interface))

    tls.write_keys(keys)
    tls_guard.install()
    cluster = _cluster_class(profile)(
        job_cls=_job_class(profile),
        security=tls.security(keys),
        scheduler_options=scheduler_options,
        **options,
    )
    cleanup.callback(cluster.close)
    try:
        cluster.sync(_submit_and_renew, cluster, profile)
    except (OSError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise RunError(f"could not submit a job to {profile.kind.upper()}: {cause}") from None
    return cluster


def walltime_seconds(system: str, walltime: object) -> int:
    """Read a walltime as the queue system does: "10:00" is hours to LSF and minutes to SLURM."""
    # YAML reads an unquoted 12:00:00 as the number 43200, which SLURM would take as minutes.
    match = isinstance(walltime, str) and re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", walltime)
    seconds = 0
    if match and (system == "slurm" or match[1] is None):
        fields = [int(field) for field in match[2].split(":")]
        units = CLOCK_FIELDS[3] if match[1] else WALLTIME_FIELDS[system].get(len(fields), ())
        seconds = int(match[1] or 0) * DAY
        seconds += sum(field * unit for field, unit in zip(fields, units, strict=False))
    if seconds == 0:
        example = "02:00" if system == "lsf" else "02:00:00"
        raise InputError(f'`walltime` must be a time in quotes, like "{example}", not {walltime!r}')
    return seconds


async def _submit_and_renew(cluster: Any, profile: Profile) -> None:
    # Unlike `scale`, awaiting raises the queue's refusal. One job at a time stops at the first.
    for _ in range(profile.jobs):
        cluster.worker_spec.update(cluster.new_worker_spec())
        await cluster
    renewal = JobRenewal(
        cluster,
        profile.jobs,
        old_after=SUCCESSOR_AT * _walltime(profile),
        lost_after=parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout")),
    )
    cluster.scheduler.add_plugin(renewal, name="hillfold-renewal")
    cluster.periodic_callbacks["renewal"] = PeriodicCallback(renewal.look, RENEWAL_INTERVAL_MS)
    cluster.periodic_callbacks["renewal"].start()


def _jobqueue() -> Any:
    for package in ("dask_jobqueue", "cryptography"):
        if importlib.util.find_spec(package) is None:
            raise InputError(f"job queues need {package}: pip install 'hillfold[hpc]'")
    # Its import takes over Ctrl-C, and for that reason fails outside the main thread.
    with mock.patch("signal.signal"):
        import dask_jobqueue
    return dask_jobqueue


def _cluster_class(profile: Profile) -> Any:
    return getattr(_jobqueue(), f"{profile.kind.upper()}Cluster")


def _job_class(profile: Profile) -> Any:
    class Job(_cluster_class(profile).job_cls):  # type: ignore[misc]
        def __init__(self, *args: Any, security: Any = None, **options: Any) -> None:
            # `_job_options` passes the key paths, as dask-jobqueue would not quote them.
            super().__init__(*args, **options)

        async def close(self) -> None:
            await super().close()
            # Otherwise a job that the queue refused fails an assertion as the cluster closes.
            self.status = Status.closed

    return Job


def _example_job(profile: Profile, options: dict[str, Any]) -> Any:
    try:
        return _job_class(profile)("tls://SCHEDULER", name="NAME", **options)
    except (TypeError, ValueError, OSError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"bad setting under `{profile.kind}`: {cause}") from None


def _setting(profile: Profile, key: str) -> Any:
    """The profile's value, else the site's or the user's, else dask-jobqueue's default."""
    _jobqueue()
    return profile.settings.get(key, dask.config.get(f"jobqueue.{profile.kind}.{key}", None))


def _walltime(profile: Profile) -> int:
    return walltime_seconds(profile.kind, _setting(profile, "walltime"))


def _job_options(profile: Profile, keys: Path, interface: str) -> dict[str, Any]:
    options = profile.settings | {"interface": interface, "protocol": "tls://"}
    options["job_name"] = options.pop("name", None)
    for key in ("scheduler_options", "shared_temp_directory"):
        options.pop(key, None)
    for key in WORD_SETTINGS:
        if options.get(key) is not None and not PLAIN_WORD.fullmatch(str(options[key])):
            raise InputError(
                f"`{key}` goes into the job script, so it cannot hold spaces, quotes or shell "
                f"syntax: {options[key]!r}"
            )
    for key in ("worker_extra_args", "job_script_prologue", "job_extra_directives"):
        if not isinstance(options.get(key, []), list):
            raise InputError(f"`{key}` must be a list, not {options[key]!r}")

    walltime = _walltime(profile)
    own_arguments = [
        *("--dashboard-address", network.LOOPBACK_PAGE, "--no-dashboard"),
        *("--lifetime", f"{RETIRE_AT * walltime:.0f}s"),
        *("--lifetime-stagger", f"{RETIRE_SCATTER * walltime:.0f}s"),
        *("--tls-ca-file", str(keys / tls.CERTIFICATE)),
        *("--tls-cert", str(keys / tls.CERTIFICATE)),
        *("--tls-key", str(keys / tls.KEY)),
    ]
    # The option replaces the preloads in Dask's configuration, so those are repeated.
    for module in (*dask.config.get("distributed.worker.preload"), tls_guard.__name__):
        own_arguments += ["--preload", module]
    users_arguments = _setting(profile, "worker_extra_args") or []
    options["worker_extra_args"] = [*users_arguments, *map(shlex.quote, own_arguments)]
    options["python"] = _setting(profile, "python") or shlex.quote(sys.executable)
    # Workers are grouped by job only if the cluster itself is told the number of processes.
    options["processes"] = _setting(profile, "processes") or 1
    if options["processes"] > (_setting(profile, "cores") or options["processes"]):
        raise InputError("`processes` cannot be more than `cores`; lower it in the profile")
    return options


def _key_folder(profile: Profile, cleanup: ExitStack) -> Path:
    parent = Path(os.path.expandvars(_setting(profile, "shared_temp_directory") or "."))
    try:
        folder = tempfile.TemporaryDirectory(prefix=".hillfold-keys-", dir=parent.expanduser())
    except OSError as error:
        raise InputError(
            f"cannot write the run's TLS keys ({error}). Set `shared-temp-directory` to a "
            "folder that the nodes can read"
        ) from None
    return Path(cleanup.enter_context(folder)).resolve()
