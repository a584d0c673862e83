"""What a task needs of the process around it."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users: list[Any] = []


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is found)

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Leave parallelism to Dask. The limit is per process, so the last user lifts it."""
    with _lock:
        _users.append(_users[0] if _users else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _users.pop()
            if not _users:
                limit.restore_original_limits()


def as_local(value: Any) -> Any:
    """Make the arrays in a value, or in its tuples and lists, like those made in this process.

    Arrays that crossed the network can be read-only or unaligned. Numba would compile a second
    signature for them, and NumPy would sum them in another order.
    """
    if isinstance(value, np.ndarray):
        return value if value.flags.behaved else value.copy()
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return tuple.__new__(type(value), map(as_local, value))
    return type(value)(map(as_local, value)) if type(value) in (list, tuple) else value


def report_to_client(topic: str, event: tuple[Any, ...]) -> None:
    from distributed import get_worker

    get_worker().log_event(topic, list(event))
