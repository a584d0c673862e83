"""Finding, reading and checking cluster profiles."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from dask.utils import parse_timedelta

from hillfold.errors import InputError

FOLDER = Path(__file__).parent
BATCH_SCRIPT = "allocation"
QUEUE_SYSTEMS = ("slurm", "pbs", "lsf", "sge")
# A queue's keys are dask-jobqueue's, which checks them itself.
KNOWN_KEYS = {
    "local": ("n_workers", "threads_per_worker", "memory_limit"),
    "scheduler": ("address", "scheduler_file", "tls_ca_file", "tls_cert", "tls_key"),
    "hillfold": ("jobs", "worker_timeout"),
}

Source = str | os.PathLike[str]


class Profile(NamedTuple):
    """A checked profile. Keys are spelled with underscores, and nulls are left out."""

    kind: str  # "local", "scheduler" or one of QUEUE_SYSTEMS
    settings: dict[str, Any]
    jobs: int
    worker_timeout: float | None


def summaries() -> dict[str, str]:
    """Each shipped profile and batch script, with the comment that opens it."""
    return {
        name: next(line[2:] for line in text(name).splitlines() if line.startswith("# "))
        for name in _shipped()
    }


def text(source: Source) -> str:
    """The text of a shipped profile or batch script, or of the user's file."""
    shipped = _shipped()
    path = shipped.get(source, Path(source)) if isinstance(source, str) else Path(source)
    try:
        return path.expanduser().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(
            f"cluster profile {str(source)!r} is neither a file nor one of: {', '.join(shipped)}"
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read cluster profile {source}: {error}") from None


def load(source: Source, overrides: Mapping[str, Any]) -> Profile:
    """Read a profile and lay `overrides` over its keys."""
    if source == BATCH_SCRIPT:
        raise InputError(f"{BATCH_SCRIPT} is a batch script: save it and submit it with sbatch")
    try:
        document = yaml.safe_load(text(source))
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cluster profile {source} is not valid YAML: {cause}") from None

    sections = _keys(document, f"cluster profile {source}")
    own = _keys(sections.pop("hillfold", None), "`hillfold`")
    sections |= _keys(sections.pop("jobqueue", None), "`jobqueue`")
    if len(sections) != 1 or not sections.keys() <= {"local", "scheduler", *QUEUE_SYSTEMS}:
        raise InputError(
            f"cluster profile {source} needs exactly one of `local`, `scheduler` and `jobqueue` "
            f"(with one of {', '.join(QUEUE_SYSTEMS)}), but has: {', '.join(sections) or 'none'}"
        )
    kind, section = sections.popitem()
    settings = _keys(section, f"`{kind}`")
    for key, value in overrides.items():
        (own if key in KNOWN_KEYS["hillfold"] else settings)[key] = value
    settings, own = _checked(kind, settings), _checked("hillfold", own)
    return Profile(kind, settings, own.get("jobs", 1), _seconds(own.get("worker_timeout")))


def _shipped() -> dict[str, Path]:
    paths = [*sorted(FOLDER.glob("*.yaml")), FOLDER / f"{BATCH_SCRIPT}.sbatch"]
    return {path.stem: path for path in paths}


def _keys(section: object, title: str) -> dict[str, Any]:
    if section is None:
        return {}
    if not isinstance(section, dict):
        raise InputError(f"{title} must hold `key: value` lines")
    return {str(key).replace("-", "_"): value for key, value in section.items()}


def _checked(section: str, settings: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in settings.items() if value is not None}
    for key, value in given.items():
        if section in KNOWN_KEYS and key not in KNOWN_KEYS[section]:
            known = ", ".join(KNOWN_KEYS[section]).replace("_", "-")
            raise InputError(f"`{section}` has no setting `{key}`; it has {known}")
        is_count = key in ("jobs", "n_workers", "threads_per_worker", "cores", "processes")
        if is_count and (type(value) is not int or value < 1):
            raise InputError(f"`{key}` must be a whole number of at least 1, not {value!r}")
    return given


def _seconds(duration: Any) -> float | None:
    if duration is None:
        return None
    try:
        seconds = float(parse_timedelta(duration))
    except ValueError, KeyError, IndexError, TypeError, AttributeError:
        seconds = 0.0
    if not seconds > 0:
        raise InputError(f"`worker-timeout` must be a time such as 90s or 2h, not {duration!r}")
    return seconds
