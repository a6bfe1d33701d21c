"""Sixteen float32 lanes as one number, for kernels whose loops are too short to vectorise.

`lanes(array)` views a C-contiguous float32 array whose last axis is LANES long as an array of such
numbers, which add and multiply like scalars. LLVM maps them onto the vector unit at hand: one
AVX-512 register, two of AVX2, or four of NEON. Lanes of uint16 take half that room; they add and
multiply too, and become float32 lanes where those are wanted. `quads` does the same with QUAD
lanes, of float32 or float64.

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

LANES, QUAD = 16, 4
_INDEX = ir.IntType(32)


class LanesType(types.Type):  # type: ignore[misc]
    """The numba type of one set of lanes."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")

    def can_convert_to(self, _: Any, other: Any) -> Any:
        return Conversion.safe if _WIDER.get(self) == other else None


_LANES, _COUNTS = LanesType(types.float32, LANES), LanesType(types.uint16, LANES)
_QUAD, _WIDE_QUAD = LanesType(types.float32, QUAD), LanesType(types.float64, QUAD)
_WIDER = {_COUNTS: _LANES, _QUAD: _WIDE_QUAD}
# Arithmetic on two kinds gives the earlier.
_KINDS = (_LANES, _COUNTS, _WIDE_QUAD, _QUAD)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _widened(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    wider = context.get_value_type(target)
    if source == _COUNTS:
        return builder.sitofp(builder.zext(value, ir.VectorType(_INDEX, LANES)), wider)
    return builder.fpext(value, wider)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any, kind: LanesType) -> Any:
    if isinstance(numba_type, LanesType):
        return context.cast(builder, value, numba_type, kind)
    scalar = context.cast(builder, value, numba_type, kind.element)
    first = builder.insert_element(context.get_value_type(kind)(ir.Undefined), scalar, _INDEX(0))
    return _shuffled(builder, first, [0] * kind.width)


def _view(array: Any, width: int) -> Any:
    kind = LanesType(array.dtype, width)
    if kind not in _KINDS or array.layout != "C" or array.ndim < 2:
        return None
    viewed = types.Array(kind, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(viewed)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=context.get_constant(types.intp, array.dtype.bitwidth // 8 * width),
            meminfo=source.meminfo,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, viewed, view._getvalue())
        return view._getvalue()

    return viewed(array), emit


def _splat(number: Any, kind: LanesType) -> Any:
    return kind(number), lambda context, builder, _, values: _as_vector(
        context, builder, values[0], number, kind
    )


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
        return builder.select(equal, values[2], values[2].type(None))

    return vector(vector, number, vector), emit


def _lane_sum(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, step = values[0], vector.width
        while step := step // 2:
            partners = [lane ^ step for lane in range(vector.width)]
            value = builder.fadd(value, _shuffled(builder, value, partners))
        return builder.extract_element(value, _INDEX(0))

    return vector.element(vector), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an item of a one-dimensional, contiguous array into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.uint64), emit


def _bits_set(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _, values: builder.ctpop(values[0])


def _define_operator(instruction: str, *operators: Any) -> None:
    def lane_by_lane(_: Any, left: Any, right: Any) -> Any:
        kind = next(each for each in _KINDS if each in (left, right))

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

        return implementation if left in _KINDS or right in _KINDS else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define_operator("add", operator.add, operator.iadd)
_define_operator("sub", operator.sub, operator.isub)
_define_operator("mul", operator.mul, operator.imul)
_define_operator("div", operator.truediv, operator.itruediv)

lower_cast(LanesType, LanesType)(_widened)

lanes: Any = intrinsic(lambda _, array: _view(array, LANES))
quads: Any = intrinsic(lambda _, array: _view(array, QUAD))
splat: Any = intrinsic(lambda _, number: _splat(number, _LANES))
splat_wide: Any = intrinsic(lambda _, number: _splat(number, _WIDE_QUAD))
lane_sum: Any = intrinsic(_lane_sum)
prefetch: Any = intrinsic(_prefetch)
clamp: Any = intrinsic(_clamp)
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
