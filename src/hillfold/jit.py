"""The one policy for compiling kernels: serial, free of the GIL, cached where possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first call. Callers pass one set of types, as racing caches mix signatures."""
    return _cached(function, fastmath=_FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """Like `kernel`, but floating-point operations keep their written order."""
    return _cached(function)


def inline(function: Function) -> Function:
    """Compile a small helper that only kernels in the same file call."""
    options = {"fastmath": _FAST_MATH, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def _cached(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))
