"""Sixteen float32 lanes as one number, for kernels whose loops are too short to vectorise.

`lanes(array)` views a C-contiguous float32 array whose last axis is LANES long as an array of such
numbers, which add and multiply like scalars. LLVM maps them onto the vector unit at hand: one
AVX-512 register, two of AVX2, or four of NEON. Lanes of uint16 take half that room; they add and
multiply too, and become float32 lanes where those are wanted.

Kernels do not notice a change here: clear numba's cache after editing this file.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_cast, models, overload, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike

from laibench.core.arrays import Array

LANES = 16
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


class LanesType(types.Type):  # type: ignore[misc]
    """The numba type of one set of lanes."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")

    def can_convert_to(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == _LANES else None


_LANES, _COUNTS = LanesType(types.float32), LanesType(types.uint16)
_VECTORS = {
    _LANES: ir.VectorType(ir.FloatType(), LANES),
    _COUNTS: ir.VectorType(ir.IntType(16), LANES),
}


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTORS[numba_type])


def _widened(_: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return builder.sitofp(builder.zext(value, _INDICES), _VECTORS[target])


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any, kind: Any = _LANES) -> Any:
    if isinstance(numba_type, LanesType):
        return context.cast(builder, value, numba_type, kind)
    scalar = context.cast(builder, value, numba_type, kind.element)
    first = builder.insert_element(_VECTORS[kind](ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * LANES))


def _view(_: Any, array: Any) -> Any:
    if LanesType(array.dtype) not in _VECTORS or array.layout != "C" or array.ndim < 2:
        return None
    viewed = types.Array(LanesType(array.dtype), array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(viewed)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=context.get_constant(types.intp, array.dtype.bitwidth // 8 * LANES),
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, viewed, view._getvalue())
        return view._getvalue()

    return viewed(array), emit


def _splat(_: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, _, values: _as_vector(
        context, builder, values[0], number
    )


def _any_above(_: Any, vector: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _as_vector(context, builder, values[1], limit))
        return cgutils.is_true(builder, builder.bitcast(above, ir.IntType(LANES)))

    return types.boolean(vector, limit), emit


def _clamp(_: Any, vector: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, floor, ceiling = values
        value = builder.select(builder.fcmp_ordered(">", value, floor), value, floor)
        return builder.select(builder.fcmp_ordered("<", value, ceiling), value, ceiling)

    return _LANES(_LANES, _LANES, _LANES), emit


def _where_equal(_: Any, vector: Any, number: Any, kept: Any) -> Any:
    """`kept` in the lanes where `vector` equals `number`, and zero in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if vector == _LANES else builder.icmp_unsigned
        equal = compare("==", values[0], _as_vector(context, builder, values[1], number, vector))
        return builder.select(equal, values[2], _VECTORS[vector](None))

    return vector(vector, number, vector), emit


def _lane_sum(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, step = values[0], LANES
        while step := step // 2:
            partners = _INDICES([lane ^ step for lane in range(LANES)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
        return builder.extract_element(value, _INDEX(0))

    return types.float32(vector), emit


def _bits_set(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _, values: builder.ctpop(values[0])


def _define_operator(instruction: str, *operators: Any) -> None:
    def lane_by_lane(_: Any, left: Any, right: Any) -> Any:
        kind = _LANES if _LANES in (left, right) else _COUNTS

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            vectors = [_as_vector(context, builder, value, type_, kind) for value, type_ in pairs]
            if kind == _COUNTS:
                return getattr(builder, instruction)(*vectors)
            return getattr(builder, f"f{instruction}")(*vectors, flags=["contract"])

        return kind(left, right), emit

    apply = intrinsic(lane_by_lane)

    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left in _VECTORS or right in _VECTORS else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define_operator("add", operator.add, operator.iadd)
_define_operator("sub", operator.sub, operator.isub)
_define_operator("mul", operator.mul, operator.imul)
_define_operator("div", operator.truediv, operator.itruediv)

lower_cast(LanesType, LanesType)(_widened)

lanes: Any = intrinsic(_view)
splat: Any = intrinsic(_splat)
lane_sum: Any = intrinsic(_lane_sum)
clamp: Any = intrinsic(_clamp)
any_above: Any = intrinsic(_any_above)
bits_set: Any = intrinsic(_bits_set)
where_equal: Any = intrinsic(_where_equal)


def empty_lanes(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An array of shape (*shape, LANES) in which no set of lanes straddles two cache lines."""
    size = math.prod(shape) * LANES
    room: Array = np.empty(size + LANES, dtype)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + size].reshape(*shape, LANES)


def padded(count: int) -> int:
    """The least multiple of LANES that holds `count`."""
    return -(-count // LANES) * LANES
