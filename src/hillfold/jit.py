"""The one policy for compiling kernels: serial, free of the GIL, cached where possible."""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call. Callers pass one set of types, as racing caches mix signatures."""
    return _cached(function, fastmath=_FAST_MATH)


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but floating-point operations keep their written order."""
    return _cached(function)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper that only kernels in the same file call."""
    options = {"fastmath": _FAST_MATH, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def _cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


@functools.cache
def announce_compiling() -> None:
    """From now on, say so once if this process has to compile a kernel."""
    event.register("numba:compile", _Announcer())


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.announced and str(module).startswith("hillfold."):
            self.announced = True
            print("Compiling kernels; later runs start faster", file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""
