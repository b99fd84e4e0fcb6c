"""Red-black sweeps of a uniform 2D stencil with the colours packed apart, so that no lane is idle.

With W the weighted sum of neighbours, a sweep is a ← f + W b on the first colour, then b ← g + W a on the second.
From zero, the first sweep gives b₁ = g + W f. Each later one is a ← W b and b ← b₁ + W a, and f joins a at the end.

A row of the workspace is a line of triples: a vector of a, one of b, and one of g, which b₁ replaces. Side by side they
share one register for their address. Each row starts with a triple of zeros, and a row of zeros lies at either end.
"""

import functools
from typing import Any

import numpy as np

from invsolve.kernels.cpu import simd
from invsolve.kernels.cpu.pipeline import leads, slabs_behind
from invsolve.kernels.cpu.simd import get, lanes_of, load, put, slide, splat, store, truncated, unzipped, zipped
from invsolve.kernels.native import advanced, as_float, compile_kernel, inlined, pointer

_SOURCE, _U, _WORKSPACE, _NY, _NX, _PITCH, _REVERSE, _GAIN, _Y_FACE, _X_FACE, _TILE = range(11)
_A, _B, _G, _TRIPLE = range(4)
_ROWS_AT_ONCE = 4


def pitch(nx: int, dtype: np.dtype) -> int:
    """The length of a row of the workspace."""
    lanes = simd.BYTES // dtype.itemsize
    return _TRIPLE * lanes * (1 + -(-nx // (2 * lanes)))


@inlined
def _packed_row(task: Any, y: int) -> Any:
    """From its first triple of points."""
    real, batch, arguments = task
    workspace, row = pointer(arguments[_WORKSPACE], real), batch * (arguments[_NY] + 2) + y + 1
    return advanced(workspace, row * arguments[_PITCH] + _TRIPLE * lanes_of(workspace))


@inlined
def _grid_row(task: Any, buffer: int, y: int) -> Any:
    real, batch, arguments = task
    return advanced(pointer(arguments[buffer], real), (batch * arguments[_NY] + y) * arguments[_NX])


@inlined
def _first_x(task: Any, y: int, colour: int) -> int:
    """0 or 1: where a row's first point of the colour lies in the grid."""
    return int(y + colour + task[2][_REVERSE]) & 1


@inlined
def _scaled_source(task: Any, y: int, x: int) -> tuple[Any, Any]:
    """A vector each of f and g, from the grid's point x on. They are zero beyond its edges."""
    real, _, arguments = task
    source, gain = _grid_row(task, _SOURCE, y), splat(real(as_float(arguments[_GAIN])))
    count, lanes = arguments[_NX] - x if 0 <= y < arguments[_NY] else 0, lanes_of(source)
    even, odd = unzipped(gain * load(source, x, count), gain * load(source, x + lanes, count - lanes))
    return (odd, even) if _first_x(task, y, _A) else (even, odd)


@inlined
def _pack_row(task: Any, y: int) -> None:
    """This is also the first half-sweep."""
    row, zeros = _packed_row(task, y), splat(task[0](0))
    lanes = lanes_of(row)
    for field in range(_TRIPLE):
        put(row, (field - _TRIPLE) * lanes, zeros)
    for x in range(0, task[2][_NX], 2 * lanes):
        triple, (f, g) = advanced(row, _TRIPLE * (x // 2)), _scaled_source(task, y, x)
        put(triple, _A * lanes, f)
        put(triple, _B * lanes, zeros)
        put(triple, _G * lanes, g)


@inlined
def _unpack_row(task: Any, y: int) -> None:
    row, u, nx = _packed_row(task, y), _grid_row(task, _U, y), task[2][_NX]
    lanes = lanes_of(row)
    for x in range(0, nx, 2 * lanes):
        triple, f = advanced(row, _TRIPLE * (x // 2)), _scaled_source(task, y, x)[0]
        a, b = f + get(triple, _A * lanes, f), get(triple, _B * lanes, f)
        left, right = zipped(b, a) if _first_x(task, y, _A) else zipped(a, b)
        store(u, x, nx - x, left)
        store(u, x + lanes, nx - x - lanes, right)


@inlined
def _relax_vector(triple: Any, colour: int, first_x: int, weights: Any, around: Any) -> None:
    (y_weight, x_weight), (below, here, above), lanes = weights, around, lanes_of(triple)
    beside = slide(here, get(triple, (1 - colour + (_TRIPLE if first_x else -_TRIPLE)) * lanes, here), first_x == 1)
    total = y_weight * (below + above) + get(triple, _G * lanes, here) if colour == _B else y_weight * (below + above)
    put(triple, colour * lanes, total + x_weight * (here + beside))


@inlined
def _relax_rows(task: Any, colour: int, low: int, high: int, weights: Any) -> None:
    """Four rows go together, so that a vector once loaded serves three. The lowest must have a `_first_x` of 0."""
    row, up, nx, like = _packed_row(task, low), task[2][_PITCH], task[2][_NX], weights[0]
    lanes = lanes_of(row)
    other, step = advanced(row, (1 - colour) * lanes), _TRIPLE * lanes
    if high - low == _ROWS_AT_ONCE:
        for at in range(0, up - step, step):
            below, u0, u1 = get(other, at - up, like), get(other, at, like), get(other, at + up, like)
            u2, u3, above = get(other, at + 2 * up, like), get(other, at + 3 * up, like), get(other, at + 4 * up, like)
            _relax_vector(advanced(row, at), colour, 0, weights, (below, u0, u1))
            _relax_vector(advanced(row, at + up), colour, 1, weights, (u0, u1, u2))
            _relax_vector(advanced(row, at + 2 * up), colour, 0, weights, (u1, u2, u3))
            _relax_vector(advanced(row, at + 3 * up), colour, 1, weights, (u2, u3, above))
    else:
        for y in range(high - low):
            for at in range(y * up, (y + 1) * up - step, step):
                around = get(other, at - up, like), get(other, at, like), get(other, at + up, like)
                _relax_vector(advanced(row, at), colour, _first_x(task, low + y, colour), weights, around)
    cut = nx % (2 * lanes)
    if cut > 0:  # the last vector of a row then holds padding, which must stay zero
        for y in range(low, high):
            last = advanced(_packed_row(task, y), up - 2 * step + colour * lanes)
            put(last, 0, truncated(get(last, 0, like), (cut + 1 - _first_x(task, y, colour)) // 2))


@inlined
def _replace_g(task: Any, y: int) -> None:
    row, like = _packed_row(task, y), splat(task[0](0))
    lanes = lanes_of(row)
    for at in range(0, task[2][_PITCH] - _TRIPLE * lanes, _TRIPLE * lanes):
        put(row, at + _G * lanes, get(row, at + _B * lanes, like))


@inlined
def _relax_tile(task: Any) -> None:
    real, _, arguments = task
    tile, gain = advanced(arguments, _TILE), as_float(arguments[_GAIN])
    weights = splat(real(gain * as_float(arguments[_Y_FACE]))), splat(real(gain * as_float(arguments[_X_FACE])))
    rows = leads(tile, _ROWS_AT_ONCE)
    for lead in range(rows.start - _first_x(task, rows.start, tile[0]), rows.stop, _ROWS_AT_ONCE):
        for k in range(tile[1]):
            level, (low, high) = tile[0] + k, slabs_behind(tile, lead, _ROWS_AT_ONCE, k, arguments[_NY])
            if level & 1:
                _relax_rows(task, _B, low, high, weights)
            elif level > 0:
                _relax_rows(task, _A, low, high, weights)
            if level == 1:
                for y in range(low, high):
                    _replace_g(task, y)


@functools.cache
def kernels(dtype: np.dtype) -> tuple[int, int, int]:
    """Pack, relax and unpack. The first and the last take a range of rows in place of a tile."""
    real = dtype.type

    def pack(batch: int, arguments: Any) -> int:
        for y in range(arguments[_TILE], arguments[_TILE + 1]):
            _pack_row((real, batch, arguments), y)
        return 0

    def relax_packed(batch: int, arguments: Any) -> int:
        _relax_tile((real, batch, arguments))
        return 0

    def unpack(batch: int, arguments: Any) -> int:
        for y in range(arguments[_TILE], arguments[_TILE + 1]):
            _unpack_row((real, batch, arguments), y)
        return 0

    return compile_kernel(pack, dtype), compile_kernel(relax_packed, dtype), compile_kernel(unpack, dtype)
