"""Red-black sweeps of a uniform 2D stencil with the colours packed apart, so that no lane is idle.

The workspace holds four strips for each row of the grid, and for a row of zeros at either end:
u on the red points, u on the black, and the scaled source on each. Zeros surround every strip.
"""

import functools
from typing import Any

import numpy as np

from invsolve.kernels.cpu import simd
from invsolve.kernels.cpu.pipeline import leads, slabs_behind
from invsolve.kernels.cpu.simd import lanes_of, load, slide, splat, store, truncated
from invsolve.kernels.native import advanced, as_float, compile_kernel, inlined, pointer, stack_words

_SOURCE, _U, _WORKSPACE, _NY, _NX, _PITCH, _REVERSE, _GAIN, _Y_FACE, _X_FACE, _TILE = range(11)
_STRIPS = 4
_BLOCK_ROWS, _BLOCK_LEVELS = 20, 4  # the levels' four words each must fit in `stack_words`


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
def _relax_vector(out: Any, other: Any, to_source: int, first_x: int, weights: Any, around: Any) -> None:
    """`first_x` is 0 or 1: where this row's first point of the colour lies in the grid."""
    (y_weight, x_weight), (below, level, above), lanes = weights[first_x], around, lanes_of(out)
    beside = slide(level, load(other, lanes if first_x else -lanes, lanes), first_x == 1)
    total = load(out, to_source, lanes) + y_weight * (below + above)
    store(out, 0, lanes, total + x_weight * (level + beside))


@inlined
def _relax_column(out: Any, other: Any, pitch: int, rows: int, first_x: int, weights: Any) -> None:
    """Update one vector in each of `rows` rows, two rows at a time."""
    lanes, stride, to_source = lanes_of(out), _STRIPS * pitch, 2 * pitch
    below, here = load(other, -stride, lanes), load(other, 0, lanes)
    if first_x:
        above = load(other, stride, lanes)
        _relax_vector(out, other, to_source, 1, weights, (below, here, above))
        below, here, out, other, rows = here, above, advanced(out, stride), advanced(other, stride), rows - 1
    while rows > 1:
        above, beyond = load(other, stride, lanes), load(other, 2 * stride, lanes)
        _relax_vector(out, other, to_source, 0, weights, (below, here, above))
        _relax_vector(advanced(out, stride), advanced(other, stride), to_source, 1, weights, (here, above, beyond))
        below, here, out, other, rows = above, beyond, advanced(out, 2 * stride), advanced(other, 2 * stride), rows - 2
    if rows:
        _relax_vector(out, other, to_source, 0, weights, (below, here, load(other, stride, lanes)))


@inlined
def _relax_tile(task: Any) -> None:
    """Move a block of a few rows and levels along x, each level a row and a vector behind the last.

    The block stays in the L1 cache. Whole rows would not, and L2 cannot feed the vector units.
    """
    real, _, arguments = task
    tile, gain, pitch, nx = advanced(arguments, _TILE), as_float(arguments[_GAIN]), arguments[_PITCH], arguments[_NX]
    origin, columns = _strip(task, 0, 0), stack_words()
    lanes = lanes_of(origin)
    vectors = pitch // lanes - 1
    whole = splat(real(gain * as_float(arguments[_Y_FACE]))), splat(real(gain * as_float(arguments[_X_FACE])))
    # In a row's last vector, weights of zero keep the padding zero.
    even, odd = (nx + 1) // 2 - (vectors - 1) * lanes, nx // 2 - (vectors - 1) * lanes
    cut = (truncated(whole[0], even), truncated(whole[1], even)), (truncated(whole[0], odd), truncated(whole[1], odd))

    for lead in leads(tile, _BLOCK_ROWS):
        for block in range(0, tile[1], _BLOCK_LEVELS):
            levels = min(_BLOCK_LEVELS, tile[1] - block)
            for lag in range(levels):  # worked out for each column, these would cost as much as the column
                low, high = slabs_behind(tile, lead, _BLOCK_ROWS, block + lag, arguments[_NY])
                colour, column = (tile[0] + block + lag + arguments[_REVERSE]) & 1, advanced(columns, 4 * lag)
                column[0] = (low * _STRIPS + colour) * pitch - lag * lanes
                column[1], column[2], column[3] = (1 - 2 * colour) * pitch, high - low, (low + colour) & 1
            for front in range(vectors + levels - 1):
                for lag in range(max(0, front - vectors + 1), min(front + 1, levels)):
                    column = advanced(columns, 4 * lag)
                    if column[2] > 0:
                        out = advanced(origin, column[0] + front * lanes)
                        weights = cut if front - lag == vectors - 1 else (whole, whole)
                        _relax_column(out, advanced(out, column[1]), pitch, column[2], column[3], weights)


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
