"""Sixteen float32 lanes as one number, for kernels whose loops are too short to vectorise.

`lanes(array)` views a C-contiguous float32 array whose last axis is LANES long as an array of such
numbers, which add and multiply like scalars. LLVM maps them onto the vector unit at hand: one
AVX-512 register, two of AVX2, or four of NEON.

Kernels do not notice a change here: clear numba's cache after editing this file.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numba.np.arrayobj import populate_array

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


class LanesType(types.Type):  # type: ignore[misc]
    """The numba type of one set of lanes."""


_LANES = LanesType("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _LANES:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * LANES))


def _view(_: Any, array: Any) -> Any:
    if array.dtype != types.float32 or array.layout != "C" or array.ndim < 2:
        return None
    viewed = types.Array(_LANES, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(viewed)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=context.get_constant(types.intp, 4 * LANES),
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, viewed, view._getvalue())
        return view._getvalue()

    return viewed(array), emit


def _splat(_: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, _, values: _as_vector(
        context, builder, values[0], number
    )


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _instruction(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _lane_by_lane(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return combine(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return _LANES(left, right), emit

    return intrinsic(apply)


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, step = values[0], LANES
            while step := step // 2:
                partners = _INDICES([lane ^ step for lane in range(LANES)])
                value = combine(builder, value, builder.shuffle_vector(value, value, partners))
            return builder.extract_element(value, _INDEX(0))

        return types.float32(vector), emit

    return intrinsic(reduce)


def _define_operator(instruction: str, *operators: Any) -> None:
    apply = _lane_by_lane(_instruction(instruction))

    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if _LANES in (left, right) else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)

lanes: Any = intrinsic(_view)
splat: Any = intrinsic(_splat)
lane_sum: Any = _across_lanes(_instruction("fadd"))
lane_max: Any = _across_lanes(_larger)


def padded(count: int) -> int:
    """The least multiple of LANES that holds `count`."""
    return -(-count // LANES) * LANES
