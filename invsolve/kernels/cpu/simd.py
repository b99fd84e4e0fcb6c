"""A 64-byte vector type for Numba. LLVM splits it into whatever registers the processor has.

Numba's own vectoriser gives up on in-place stencils and on recurrences, which is all we have.
"""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BYTES = 64
_INDEX = ir.IntType(32)
_CONTRACT = ("contract",)  # lets LLVM fuse a multiply and an add


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        self.lanes = 8 * BYTES // element.bitwidth
        self.llvm = ir.VectorType(ir.DoubleType() if element.bitwidth == 64 else ir.FloatType(), self.lanes)
        super().__init__(name=f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _define_operator(python: Any, instruction: str) -> None:
    @type_callable(python)
    def _(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(python, Vector, Vector)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_CONTRACT)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _indices(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_INDEX, len(values)), values)


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, lanes), None), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, _indices([0] * lanes))


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    return builder.icmp_signed("<", _indices(range(lanes)), _broadcast(builder, builder.trunc(count, _INDEX), lanes))


def _masked(builder: Any, operation: str, vector: Vector, result: Any, arguments: list[Any]) -> Any:
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{operation}.v{vector.lanes}f{vector.element.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


def _slide(builder: Any, vector: Any, fill: Any, distance: int, downward: Any) -> Any:
    lanes = vector.type.count
    up = builder.shuffle_vector(fill, vector, _indices(range(lanes - distance, 2 * lanes - distance)))
    down = builder.shuffle_vector(vector, fill, _indices(range(distance, lanes + distance)))
    return builder.select(downward, down, up)


@intrinsic
def lanes_of(_: Any, base: Any) -> Any:
    """How many of a pointer's elements fill a vector."""
    return types.int64(base), lambda *_: ir.IntType(64)(Vector(base.dtype).lanes)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    vector = Vector(value)
    return vector(value), lambda _, builder, __, values: _broadcast(builder, values[0], vector.lanes)


@intrinsic
def load(_: Any, base: Any, index: Any, count: Any) -> Any:
    """The vector at `base[index]`. Lanes from `count` on are zero, and their memory is not touched."""
    vector = Vector(base.dtype)

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        place = builder.bitcast(builder.gep(values[0], [values[1]]), vector.llvm.as_pointer())
        result = cgutils.alloca_once(builder, vector.llvm)
        full = builder.icmp_signed(">=", values[2], values[2].type(vector.lanes))
        with builder.if_else(full, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(place, align=1), result)
            with part:
                arguments = [
                    place,
                    _INDEX(1),
                    _first_lanes(builder, values[2], vector.lanes),
                    vector.llvm(None),
                ]
                builder.store(_masked(builder, "load", vector, vector.llvm, arguments), result)
        return builder.load(result)

    return vector(base, types.int64, types.int64), emit


@intrinsic
def store(_: Any, base: Any, index: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes at `base[index]`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        place = builder.bitcast(builder.gep(values[0], [values[1]]), vector.llvm.as_pointer())
        full = builder.icmp_signed(">=", values[2], values[2].type(vector.lanes))
        with builder.if_else(full, likely=True) as (whole, part):
            with whole:
                builder.store(values[3], place, align=1)
            with part:
                arguments = [values[3], place, _INDEX(1), _first_lanes(builder, values[2], vector.lanes)]
                _masked(builder, "store", vector, ir.VoidType(), arguments)
        return context.get_dummy_value()

    return types.none(base, types.int64, types.int64, vector), emit


@intrinsic
def get(_: Any, base: Any, index: Any, like: Any) -> Any:
    """A whole vector from `base[index]` on, widened to the precision of the vector `like`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(base.dtype), like.lanes)
        vector = builder.load(builder.bitcast(builder.gep(values[0], [values[1]]), stored.as_pointer()), align=1)
        return vector if stored == like.llvm else builder.fpext(vector, like.llvm)

    return like(base, types.int64, like), emit


@intrinsic
def put(_: Any, base: Any, index: Any, vector: Any) -> Any:
    """Write a whole vector from `base[index]` on, rounded to the precision of `base`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(base.dtype), vector.lanes)
        rounded = values[2] if stored == vector.llvm else builder.fptrunc(values[2], stored)
        builder.store(rounded, builder.bitcast(builder.gep(values[0], [values[1]]), stored.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(base, types.int64, vector), emit


def _fold(builder: Any, vector: Any, combine: Any) -> Any:
    """Combine all lanes, half with half, into one float64."""
    while (half := vector.type.count // 2) > 0:
        vector = combine(*(builder.shuffle_vector(vector, vector, _indices(range(i, i + half))) for i in (0, half)))
    scalar = builder.extract_element(vector, _INDEX(0))
    return scalar if scalar.type == ir.DoubleType() else builder.fpext(scalar, ir.DoubleType())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", right, left), right, left)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return types.float64(vector), lambda _, builder, __, values: _fold(builder, values[0], builder.fadd)


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return types.float64(vector), lambda _, builder, __, values: _fold(builder, values[0], partial(_larger, builder))


@intrinsic
def peak(_: Any, largest: Any, vector: Any) -> Any:
    """In each lane, the larger of `largest` and |vector|. A NaN is passed over."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _larger(builder, _larger(builder, *values), builder.fneg(values[1]))

    return largest(largest, vector), emit


@intrinsic
def reciprocal(_: Any, vector: Any) -> Any:
    """1/x, but zero for zero."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        zeros, ones = vector.llvm(None), vector.llvm([1.0] * vector.lanes)
        return builder.select(builder.fcmp_ordered("==", values[0], zeros), zeros, builder.fdiv(ones, values[0]))

    return vector(vector), emit


def _shuffles(vector: Vector, *orders: Any) -> Any:
    """The signature and code of an intrinsic that picks a vector in each order from two laid end to end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picked = [builder.shuffle_vector(*values, _indices(order)) for order in orders]
        return context.make_tuple(builder, signature.return_type, picked)

    return types.UniTuple(vector, len(orders))(vector, vector), emit


@intrinsic
def unzipped(_: Any, first: Any, second: Any) -> Any:
    """The even lanes and the odd ones, of two vectors laid end to end."""
    return _shuffles(first, range(0, 2 * first.lanes, 2), range(1, 2 * first.lanes, 2))


@intrinsic
def zipped(_: Any, even: Any, odd: Any) -> Any:
    """The inverse of `unzipped`."""
    order = [lane // 2 + lane % 2 * even.lanes for lane in range(2 * even.lanes)]
    return _shuffles(even, order[: even.lanes], order[even.lanes :])


@intrinsic
def doubled(_: Any, vector: Any) -> Any:
    """Each lane of the first half, twice."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[0], _indices(lane // 2 for lane in range(vector.lanes)))

    return vector(vector), emit


def _places(builder: Any, table: Any, index: Any, origin: Any, lanes: int) -> Any:
    place = builder.bitcast(builder.gep(table, [index]), ir.VectorType(_INDEX, lanes).as_pointer())
    return builder.sub(builder.load(place, align=1), _broadcast(builder, builder.trunc(origin, _INDEX), lanes))


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    """LLVM makes one permutation of this. A place outside the vector gives zero."""
    lanes, picked = vector.type.count, vector
    within = builder.and_(places, _indices([lanes - 1] * lanes))
    for lane in map(_INDEX, range(lanes)):
        value = builder.extract_element(vector, builder.extract_element(within, lane))
        picked = builder.insert_element(picked, value, lane)
    return builder.select(builder.icmp_signed("==", within, places), picked, vector.type(None))


@intrinsic
def looked_up(_: Any, vector: Any, table: Any, index: Any, origin: Any) -> Any:
    """Lane i takes point `table[index + i]`, where the vector holds the points from `origin` on."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        given, entries, at, first = values
        return _pick(builder, given, _places(builder, entries, at, first, vector.lanes))

    return vector(vector, table, types.int64, types.int64), emit


@intrinsic
def run_sums(_: Any, vector: Any, table: Any, index: Any, origin: Any) -> Any:
    """As `looked_up`, but each lane adds the point that follows, unless the table's next entry names that one."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        given, starts, at, first = values
        firsts, ends = (_places(builder, starts, i, first, vector.lanes) for i in (at, builder.add(at, at.type(1))))
        seconds = builder.add(firsts, _indices([1] * vector.lanes))
        seconds = builder.select(builder.icmp_signed("<", seconds, ends), seconds, _indices([-1] * vector.lanes))
        return builder.fadd(_pick(builder, given, firsts), _pick(builder, given, seconds))

    return vector(vector, table, types.int64, types.int64), emit


@intrinsic
def truncated(_: Any, vector: Any, count: Any) -> Any:
    """Zero the lanes from `count` on."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kept = builder.select(_first_lanes(builder, values[1], vector.lanes), values[0], vector.llvm(None))
        return builder.select(builder.icmp_signed(">=", values[1], values[1].type(vector.lanes)), values[0], kept)

    return vector(vector, types.int64), emit


@intrinsic
def alternate(_: Any, chosen: Any, other: Any, parity: Any) -> Any:
    """`chosen` in the lanes of the given parity, `other` in the rest."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        wanted = _broadcast(builder, builder.trunc(values[2], _INDEX), chosen.lanes)
        parities = _indices(lane % 2 for lane in range(chosen.lanes))
        return builder.select(builder.icmp_signed("==", parities, wanted), values[0], values[1])

    return chosen(chosen, other, types.int64), emit


@intrinsic
def slide(_: Any, vector: Any, fill: Any, downward: Any) -> Any:
    """Move each element one lane up (or down), bringing in the nearest one of the vector `fill` beside it."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _slide(builder, values[0], values[1], 1, values[2])

    return vector(vector, fill, types.boolean), emit


@intrinsic
def recurrence(_: Any, term: Any, factor: Any, before: Any, downward: Any) -> Any:
    """x[i] = term[i] + factor[i]·x[i − 1] along the lanes (or down them), going on from the vector `before`.

    This is the Hillis–Steele scan: each round doubles the run of lanes that an element has absorbed.
    """

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        total, product, previous, down = values
        zeros, ones = term.llvm(None), term.llvm([1.0] * term.lanes)

        def absorb(earlier: Any) -> Any:
            return builder.fadd(total, builder.fmul(product, earlier, flags=_CONTRACT), flags=_CONTRACT)

        for distance in (2**power for power in range(term.lanes.bit_length() - 1)):
            total = absorb(_slide(builder, total, zeros, distance, down))
            product = builder.fmul(product, _slide(builder, product, ones, distance, down))
        nearest = builder.extract_element(previous, builder.select(down, _INDEX(0), _INDEX(term.lanes - 1)))
        return absorb(_broadcast(builder, nearest, term.lanes))

    return term(term, factor, before, types.boolean), emit
