"""Red-black sweeps of a uniform 2D stencil with the colours packed apart, so that no lane is idle.

The workspace holds four strips for each row of the grid, and for a row of zeros at either end:
u on the red points, u on the black, and the scaled source on each. Zeros surround every strip.
"""

import functools
from typing import Any

import numpy as np

from invsolve.kernels.cpu import simd
from invsolve.kernels.cpu.pipeline import leads, slabs_behind
from invsolve.kernels.cpu.simd import lanes_of, load, slide, splat, store
from invsolve.kernels.native import advanced, as_float, compile_kernel, inlined, pointer

_SOURCE, _U, _WORKSPACE, _NY, _NX, _PITCH, _REVERSE, _GAIN, _Y_FACE, _X_FACE, _TILE = range(11)
_STRIPS = 4
_BLOCK_ROWS, _BLOCK_LEVELS = 16, 8


def pitch(nx: int, dtype: np.dtype) -> int:
    """The length of a strip: whole vectors, the first of them zeros."""
    lanes = simd.BYTES // dtype.itemsize
    return lanes * (1 + -(-nx // (2 * lanes)))


def workspace_shape(batch: int, ny: int, nx: int, dtype: np.dtype) -> tuple[int, ...]:
    return batch, ny + 2, _STRIPS, pitch(nx, dtype)


@inlined
def _strip(task: Any, y: int, number: int) -> Any:
    real, batch, arguments = task
    workspace = pointer(arguments[_WORKSPACE], real)
    row = batch * (arguments[_NY] + 2) + y + 1
    return advanced(workspace, (row * _STRIPS + number) * arguments[_PITCH] + lanes_of(workspace))


@inlined
def _grid_row(task: Any, buffer: int, y: int) -> Any:
    real, batch, arguments = task
    return advanced(pointer(arguments[buffer], real), (batch * arguments[_NY] + y) * arguments[_NX])


@inlined
def _pack_row(task: Any, y: int) -> None:
    real, _, arguments = task
    strips = _strip(task, y, 0)
    for i in range(_STRIPS * arguments[_PITCH]):
        strips[i - lanes_of(strips)] = 0
    if 0 <= y < arguments[_NY]:
        source, gain, nx = _grid_row(task, _SOURCE, y), real(as_float(arguments[_GAIN])), arguments[_NX]
        even, odd = _strip(task, y, 2 + y % 2), _strip(task, y, 3 - y % 2)
        for i in range(nx // 2):
            even[i], odd[i] = gain * source[2 * i], gain * source[2 * i + 1]
        if nx % 2:
            even[nx // 2] = gain * source[nx - 1]


@inlined
def _unpack_row(task: Any, y: int) -> None:
    u, nx = _grid_row(task, _U, y), task[2][_NX]
    even, odd = _strip(task, y, y % 2), _strip(task, y, 1 - y % 2)
    for i in range(nx // 2):
        u[2 * i], u[2 * i + 1] = even[i], odd[i]
    if nx % 2:
        u[nx - 1] = even[nx // 2]


@inlined
def _relax_vector(column: Any, at: int, first_x: int, count: int, below: Any, level: Any, above: Any) -> None:
    """`first_x` is 0 or 1: where this row's first point of the colour lies in the grid."""
    out, source, other, y_weight, x_weight = column
    lanes = lanes_of(out)
    beside = slide(level, load(other, at + (lanes if first_x else -lanes), lanes), first_x == 1)
    total = load(source, at, lanes) + y_weight * (below + above)
    store(out, at, count, total + x_weight * (level + beside))


@inlined
def _relax_column(task: Any, weights: Any, level: int, vector: int, low: int, high: int) -> None:
    """Update one vector in each of the rows `low` to `high`, two rows at a time."""
    arguments = task[2]
    colour, stride = (level + arguments[_REVERSE]) & 1, _STRIPS * arguments[_PITCH]
    out, source, other = _strip(task, 0, colour), _strip(task, 0, 2 + colour), _strip(task, 0, 1 - colour)
    column, lanes = (out, source, other, *weights), lanes_of(out)
    even_count, odd_count = (
        ((arguments[_NX] + 1) >> 1) - vector * lanes,
        (arguments[_NX] >> 1) - vector * lanes,
    )

    at, end = low * stride + vector * lanes, high * stride
    below, here = load(other, at - stride, lanes), load(other, at, lanes)
    if (low + colour) & 1:
        above = load(other, at + stride, lanes)
        _relax_vector(column, at, 1, odd_count, below, here, above)
        below, here, at = here, above, at + stride
    while at + stride < end:
        above, beyond = load(other, at + stride, lanes), load(other, at + 2 * stride, lanes)
        _relax_vector(column, at, 0, even_count, below, here, above)
        _relax_vector(column, at + stride, 1, odd_count, here, above, beyond)
        below, here, at = above, beyond, at + 2 * stride
    if at < end:
        _relax_vector(column, at, 0, even_count, below, here, load(other, at + stride, lanes))


@inlined
def _relax_tile(task: Any) -> None:
    """Move a block of a few rows and levels along x, each level a row and a vector behind the last.

    The block stays in the L1 cache. Whole rows would not, and L2 cannot feed the vector units.
    """
    real, _, arguments = task
    tile, gain = advanced(arguments, _TILE), as_float(arguments[_GAIN])
    weights = (
        splat(real(gain * as_float(arguments[_Y_FACE]))),
        splat(real(gain * as_float(arguments[_X_FACE]))),
    )
    vectors = arguments[_PITCH] // lanes_of(_strip(task, 0, 0)) - 1
    first_level, levels = tile[0], tile[1]
    for lead in leads(tile, _BLOCK_ROWS):
        for block in range(0, levels, _BLOCK_LEVELS):
            for front in range(vectors + _BLOCK_LEVELS - 1):
                for lag in range(max(0, front - vectors + 1), min(front + 1, _BLOCK_LEVELS, levels - block)):
                    low, high = slabs_behind(tile, lead, _BLOCK_ROWS, block + lag, arguments[_NY])
                    if low < high:
                        _relax_column(task, weights, first_level + block + lag, front - lag, low, high)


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
