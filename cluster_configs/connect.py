"""Connecting to a cluster that a profile describes."""

import json
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import format_time
from distributed import Client, LocalCluster, Security
from distributed.utils import silence_logging_cmgr

from hillfold.cluster_configs import jobs, network, profiles, tls_guard
from hillfold.cluster_configs.profiles import Profile
from hillfold.errors import InputError, RunError
from hillfold.pipelines.preflight import WORKER_TIMEOUT_KEY, worker_timeout

SCHEDULER_FILE_POLL_SECONDS = 0.1


class Connection(Client):  # type: ignore[misc]
    """A Dask client that, on closing, also stops whatever was started for it."""

    def __init__(self, target: Any, cleanup: ExitStack, **options: Any) -> None:
        self._cleanup = ExitStack()
        super().__init__(target, **options)
        self._cleanup = cleanup.pop_all()

    def close(self, *args: Any, **kwargs: Any) -> Any:
        with self._cleanup:
            if (
                self.status == "connecting"
            ):  # Dask logs a traceback as it gives up a lost scheduler.
                self._cleanup.enter_context(silence_logging_cmgr(logging.CRITICAL))
            return super().close(*args, **kwargs)


def connect(profile: profiles.Source = "laptop", **settings: Any) -> Connection:
    """Start or join a cluster. Estimators use it until the returned client is closed.

    Parameters
    ----------
    profile
        "laptop", "scheduler", "slurm", "pbs", "lsf", "sge", the path of a YAML profile, or a
        scheduler's address such as "tcp://host:8786".
    **settings
        Replace the profile's keys, as in ``connect("slurm", queue="short", jobs=20)``.
    """
    if isinstance(profile, str) and "://" in profile:
        profile, settings = "scheduler", {"address": profile} | settings
    chosen = profiles.load(profile, settings)
    with ExitStack() as cleanup:
        if chosen.worker_timeout is not None:
            cleanup.enter_context(dask.config.set({WORKER_TIMEOUT_KEY: chosen.worker_timeout}))
        if chosen.kind == "scheduler":
            return _join(chosen, cleanup)
        if chosen.kind == "local":
            return Connection(_start_local_cluster(chosen, cleanup), cleanup)
        return Connection(jobs.start_queue_cluster(chosen, cleanup), cleanup)


def _start_local_cluster(profile: Profile, cleanup: ExitStack) -> Any:
    settings = {"threads_per_worker": 1, "memory_limit": "auto"} | profile.settings
    settings.setdefault("n_workers", max(1, CPU_COUNT // settings["threads_per_worker"]))
    if settings["memory_limit"] == "auto":
        del settings["memory_limit"]  # Left out, the memory is shared evenly among the workers.
    try:
        cluster = LocalCluster(
            host=network.LOOPBACK, dashboard_address=network.LOOPBACK_PAGE, **settings
        )
    except ValueError as error:
        raise InputError(f"bad setting under `local`: {error}") from None
    cleanup.callback(cluster.close)
    return cluster


def _join(profile: Profile, cleanup: ExitStack) -> Connection:
    settings = profile.settings
    if ("address" in settings) == ("scheduler_file" in settings):
        raise InputError("a running scheduler needs either its `address` or its `scheduler-file`")
    address = str(settings.get("address") or _address_in(Path(settings["scheduler_file"])))
    security = _client_security(settings, address)
    try:
        return Connection(address, cleanup, security=security)
    except ValueError as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from None
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"cannot connect to a scheduler at {address} ({error}). Check that it is running, "
            "and that the address starts with tls:// if it uses TLS"
        ) from None


def _address_in(scheduler_file: Path) -> str:
    """Wait for the scheduler to write its file. Dask itself would wait for ever."""
    deadline = time.monotonic() + worker_timeout()
    while time.monotonic() < deadline:
        try:
            return str(json.loads(scheduler_file.expanduser().read_text())["address"])
        except (FileNotFoundError, json.JSONDecodeError) as error:
            # An empty or unfinished JSON object is still being written.
            if isinstance(error, json.JSONDecodeError) and error.doc[:1] not in ("", "{"):
                raise InputError(f"{scheduler_file} is not a Dask scheduler file") from None
            time.sleep(SCHEDULER_FILE_POLL_SECONDS)
        except OSError, KeyError, TypeError, UnicodeDecodeError:
            raise InputError(f"{scheduler_file} is not a readable Dask scheduler file") from None
    raise RunError(
        f"no scheduler wrote {scheduler_file} within {format_time(worker_timeout())}. Check "
        "that it was started with this --scheduler-file, on a file system that this machine shares"
    )


def _client_security(settings: dict[str, Any], address: str) -> Any:
    names = {
        "tls_ca_file": "tls_ca_file",
        "tls_cert": "tls_client_cert",
        "tls_key": "tls_client_key",
    }
    security = Security(
        **{names[key]: str(Path(settings[key]).expanduser()) for key in names if key in settings}
    )
    if not address.startswith("tls://"):
        if security.require_encryption or settings.keys() & names:
            raise InputError(f"TLS is configured, so the address must start with tls://: {address}")
        return security
    if not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(
            f"the scheduler at {address} uses TLS: set `tls-ca-file`, `tls-cert` and `tls-key` in "
            "a copy of the `scheduler` profile, or distributed.comm.tls in Dask's configuration"
        )
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(f"cannot load the TLS certificate or key files: {error}") from None
    tls_guard.install()
    return security
