"""A Numba value type of 32 float32 lanes, which LLVM keeps in vector registers.

A hidden layer is one such value, so kernels stay in registers without hand-unrolled loops, on any
processor that LLVM knows. `+ - * /` work lane by lane, and every operation broadcasts numbers.

Numba's cache does not notice edits to this file: delete `__pycache__` after one.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32
type Lanes = Any  # They exist only inside kernels.

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("hillfold.lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _repeat(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _INTS(None))


def _lowering(build: Callable[..., Any], takes: tuple[Any, ...]) -> Callable[..., Any]:
    """Adapt `build(builder, *values)` to Numba, converting each argument to its type in `takes`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(value: Any, given: Any, wanted: Any) -> Any:
            if wanted is types.Array:
                return context.make_array(given)(context, builder, value).data
            if wanted is _LANES and given != _LANES:
                return _repeat(builder, context.cast(builder, value, given, types.float32))
            return context.cast(builder, value, given, wanted)

        result = build(builder, *map(convert, values, signature.args, takes, strict=True))
        return context.get_dummy_value() if result is None else result

    return lower


def _operation(returns: Any, *takes: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def define(build: Callable[..., Any]) -> Any:
        def typer(_: Any, *given: Any) -> Any:
            arrays = [kind for kind in given if isinstance(kind, types.Array)]
            if any(kind.dtype != types.float32 or kind.layout != "C" for kind in arrays):
                return None
            return returns(*given), _lowering(build, takes)

        typer.__name__ = build.__name__
        typer.__signature__ = inspect.signature(build)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return define


def _arithmetic(symbol: Any, instruction: str) -> None:
    def build(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *pair)(_lowering(build, (_LANES, _LANES)))


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _arithmetic(_symbol, _instruction)


def _address(builder: Any, data: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


def _halve(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce in a fixed tree, so that the result is the same on every processor."""
    while (half := lanes.type.count // 2) > 0:
        mask = ir.VectorType(ir.IntType(32), half)
        low, high = (mask(list(range(start, start + half))) for start in (0, half))
        lanes = combine(*(builder.shuffle_vector(lanes, lanes, part) for part in (low, high)))
    return builder.extract_element(lanes, ir.IntType(32)(0))


@_operation(_LANES, types.Array, types.intp)
def load(builder: Any, array: Any, row: Any) -> Any:
    """Row `row` of a contiguous float32 array, seen as rows of 32."""
    return builder.load(_address(builder, array, row), align=4)


@_operation(types.none, types.Array, types.intp, _LANES)
def store(builder: Any, array: Any, row: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, array, row), align=4)


@_operation(_LANES, _LANES)
def full(builder: Any, number: Any) -> Any:
    return number


@_operation(_LANES, _LANES, _LANES, _LANES, _LANES)
def if_above(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@_operation(types.float32, _LANES)
def total(builder: Any, lanes: Any) -> Any:
    return _halve(builder, lanes, builder.fadd)


@_operation(types.float32, _LANES)
def least(builder: Any, lanes: Any) -> Any:
    return _halve(
        builder, lanes, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@_operation(_LANES, _LANES)
def floor(builder: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.floor.v{WIDTH}f32")
    return builder.call(function, [lanes])


@_operation(_LANES, _LANES)
def to_bits(builder: Any, lanes: Any) -> Any:
    """Each lane's bit pattern as a number: about 2²³·(log₂ x + 127)."""
    return builder.sitofp(builder.bitcast(lanes, _INTS), _FLOATS)


@_operation(_LANES, _LANES)
def from_bits(builder: Any, lanes: Any) -> Any:
    return builder.bitcast(builder.fptosi(lanes, _INTS), _FLOATS)


@_operation(_LANES, _LANES, types.int32, types.int32)
def numbered(builder: Any, lanes: Any, first: Any, mask: Any) -> Any:
    """Write first, first + 1, ... into the low bits `mask`, so that a minimum names its lane."""
    kept = builder.and_(builder.bitcast(lanes, _INTS), _repeat(builder, builder.not_(mask)))
    numbers = builder.add(_repeat(builder, first), _INTS(list(range(WIDTH))))
    return builder.bitcast(builder.or_(kept, numbers), _FLOATS)
