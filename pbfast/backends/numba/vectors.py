"""LLVM's vectors as numba values, for register tiles that no loop vectoriser finds.

A vector may span several registers; LLVM splits it for the CPU at hand. `load` and `store` count
elements from the start of an array, whatever its shape, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from pbfast.backends.inference.packing import BLOCK

_FEATURES = binding.get_host_cpu_features()
INSTRUCTION_SET = (
    "avx512" if _FEATURES.get("avx512f") else "avx2" if _FEATURES.get("avx2") else "baseline"
)
LANES = 64 if INSTRUCTION_SET == "avx512" else 16  # four vectors of sums fill half the registers
SLOTS = 64  # the lanes of a vector of counts

_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))  # type: ignore[no-untyped-call]


def _operation(typer: Callable[..., tuple[Any, Callable[..., Any]]]) -> Any:
    """`typer` gives a signature, and code over (context, builder, signature, arguments)."""
    return intrinsic(typer)


def _address(context: Any, builder: Any, array: Any, value: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _loader(lanes: int) -> Any:
    def load(_: Any, array: Any, at: Any) -> Any:
        kind = Vector(array.dtype, lanes)

        def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vector = context.get_value_type(kind)
            return builder.load(
                _address(context, builder, array, values[0], values[1], vector), align=1
            )

        return kind(array, types.intp), code

    return _operation(load)


load = _loader(LANES)
load_slots = _loader(SLOTS)
load_block = _loader(BLOCK)


@_operation
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], values[2].type)
        builder.store(values[2], address, align=1)

    return types.void(array, types.intp, Vector(array.dtype, vector.lanes)), code


def _shuffled(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, second or vector, order)


@_operation
def like(_: Any, vector: Any, number: Any) -> Any:
    """A vector of that type, with the number in every lane."""

    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(values[0], values[1], _INDEX(0))
        return _shuffled(builder, first, [0] * vector.lanes)

    return vector(vector, vector.dtype), code


@_operation
def joined(_: Any, a: Any, b: Any) -> Any:
    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _shuffled(builder, values[0], range(2 * a.lanes), values[1])

    return Vector(a.dtype, 2 * a.lanes)(a, a), code


@_operation
def as_type_of(_: Any, vector: Any, number: Any) -> Any:
    """Integers converted to a number's type: wider integers, or floats."""
    kind = Vector(number, vector.lanes)

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convert = builder.sitofp if isinstance(number, types.Float) else builder.sext
        return convert(values[0], context.get_value_type(kind))

    return kind(vector, number), code


@_operation
def as_unsigned(_: Any, vector: Any) -> Any:
    """Integers read without their sign, as int32."""
    kind = Vector(types.int32, vector.lanes)

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(values[0], context.get_value_type(kind))

    return kind(vector), code


@_operation
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(a, a, then, then), code


@_operation
def total(_: Any, vector: Any) -> Any:
    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        (sums,), half = values, vector.lanes
        while half := half // 2:
            halves = (_shuffled(builder, sums, range(i, i + half)) for i in (0, half))
            sums = builder.fadd(*halves, flags=["contract"])
        return builder.extract_element(sums, _INDEX(0))

    return vector.dtype(vector), code


@_operation
def line(_: Any, array: Any) -> Any:
    """A 1-D view that is known to be contiguous, typed so, which lets loops over it vectorise."""
    kind = array.copy(layout="C")

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        view = context.make_array(kind)(context, builder, values[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)  # borrowed: no counting
        return view._getvalue()

    return kind(array), code


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @_operation
    def lanewise(_: Any, a: Any, b: Any) -> Any:
        def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
            if isinstance(a.dtype, types.Float):
                return getattr(builder, f"f{instruction}")(*values, flags=["contract"])
            return getattr(builder, instruction)(*values)

        return a(a, a), code

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants the signature of the lambdas
        if not isinstance(a, Vector):
            return None
        if isinstance(b, Vector):
            return lambda a, b: lanewise(a, b)
        return lambda a, b: lanewise(a, like(a, b))

    overload(symbol)(choose)


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _name)
    _define(getattr(operator, f"i{_name}"), _name)
_define(operator.truediv, "div")
