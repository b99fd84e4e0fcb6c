"""The general kernel: any order and stencil, in 2D or 3D, on the arrays as JAX lays them out."""

import functools
from typing import Any

import numpy as np

from invsolve.kernels.cpu.pipeline import leads, slabs_behind
from invsolve.kernels.cpu.simd import alternate, lanes_of, load, recurrence, slide, splat, store, truncated
from invsolve.kernels.native import advanced, as_float, compile_kernel, inlined, pointer

_JACOBI, _LEXICOGRAPHIC, _RED_BLACK = range(3)
_ORDERS = {"jacobi": _JACOBI, "lexicographic": _LEXICOGRAPHIC, "red-black": _RED_BLACK}

# The kernel's arguments. Faces lie between slabs, between the rows of a slab, and along a row.
_U, _SPARE, _SOURCE, _ZEROS, _GAIN, _SLAB_FACES, _ROW_FACES, _X_FACES = range(8)
_SLABS, _ROWS, _NX, _REVERSE, _DAMPING, _TILE = range(8, 14)
_SLABS_AT_ONCE = 2


@inlined
def _weight(uniform: bool, weight: Any, x: int, count: int) -> Any:
    values, constant = weight
    return constant if uniform else load(values, x, count)


@inlined
def _relax_vector(row: Any, descending: bool, x: int, count: int, behind: Any, here: Any, ahead: Any) -> Any:
    """Update `count` points from `x` on. Returns what the next vector sees behind it."""
    (order, uniform, three_d), parity, keep, fields, weights = row
    out, _, source, below, above, front, back = fields
    gain, to_below, to_above, to_front, to_back, to_west, to_east = weights
    to_behind, to_ahead = (to_east, to_west) if descending else (to_west, to_east)

    total = load(source, x, count) + _weight(uniform, to_below, x, count) * load(below, x, count)
    total = total + _weight(uniform, to_above, x, count) * load(above, x, count)
    if three_d:
        total = total + _weight(uniform, to_front, x, count) * load(front, x, count)
        total = total + _weight(uniform, to_back, x, count) * load(back, x, count)
    total = total + _weight(uniform, to_ahead, x, count) * slide(here, ahead, not descending)
    scale, pull = _weight(uniform, gain, x, count), _weight(uniform, to_behind, x, count)
    if order == _LEXICOGRAPHIC:
        new = recurrence(truncated(scale * total, count), scale * pull, behind, descending)
        store(out, x, count, new)
        return new
    new = scale * (total + pull * slide(here, behind, descending))
    store(out, x, count, alternate(new, here, parity) if order == _RED_BLACK else new + keep * here)
    return here


@inlined
def _relax_row(row: Any, descending: bool, u: Any, nx: int) -> None:
    """The row's own values pass through registers, so that no load overlaps a recent store."""
    lanes = lanes_of(u)
    last = (nx - 1) // lanes * lanes
    nothing = load(u, 0, 0)
    tail = load(u, last, nx - last)
    if descending:
        here = load(u, last - lanes, min(last, lanes))
        behind = _relax_vector(row, True, last, nx - last, nothing, tail, here)
        for x in range(last - lanes, -1, -lanes):
            ahead = load(u, x - lanes, lanes) if x > 0 else nothing
            behind, here = _relax_vector(row, True, x, lanes, behind, here, ahead), ahead
    else:
        behind, here = nothing, load(u, 0, min(last, lanes))
        for x in range(0, last, lanes):
            ahead = load(u, x + lanes, lanes) if x + lanes < last else tail
            behind, here = _relax_vector(row, False, x, lanes, behind, here, ahead), ahead
        _relax_vector(row, False, last, nx - last, behind, tail, nothing)


@inlined
def _weight_row(word: int, start: int, real: Any) -> Any:
    """An argument read both ways: as the address of an array, and as the one value of a uniform stencil."""
    return advanced(pointer(word, real), start), splat(real(as_float(word)))


@inlined
def _relax_slab(task: Any, level: int, slab: int) -> None:
    variant, real, batch, arguments = task
    order = variant[0]
    slabs, rows, nx, reverse = arguments[_SLABS], arguments[_ROWS], arguments[_NX], arguments[_REVERSE]
    descending = order == _LEXICOGRAPHIC and reverse == 1
    read, write = _U, _U
    if order == _JACOBI:
        read, write = (_U, _SPARE) if level % 2 == 0 else (_SPARE, _U)
    zeros, keep = pointer(arguments[_ZEROS], real), splat(real(1 - as_float(arguments[_DAMPING])))

    z = slabs - 1 - slab if descending else slab
    for number in range(rows):
        y = rows - 1 - number if descending else number
        start = (z * rows + y) * nx
        in_batch = batch * slabs * rows * nx + start
        u = advanced(pointer(arguments[read], real), in_batch)
        fields = (
            advanced(pointer(arguments[write], real), in_batch),
            u,
            advanced(pointer(arguments[_SOURCE], real), in_batch),
            advanced(u, -rows * nx) if z > 0 else zeros,
            advanced(u, rows * nx) if z < slabs - 1 else zeros,
            advanced(u, -nx) if y > 0 else zeros,
            advanced(u, nx) if y < rows - 1 else zeros,
        )
        weights = (
            _weight_row(arguments[_GAIN], start, real),
            _weight_row(arguments[_SLAB_FACES], start, real),
            _weight_row(arguments[_SLAB_FACES], start + rows * nx, real),
            _weight_row(arguments[_ROW_FACES], start + z * nx, real),
            _weight_row(arguments[_ROW_FACES], start + z * nx + nx, real),
            _weight_row(arguments[_X_FACES], start + z * rows + y, real),
            _weight_row(arguments[_X_FACES], start + z * rows + y + 1, real),
        )
        _relax_row((variant, (level + reverse + z + y) % 2, keep, fields, weights), descending, u, nx)


@functools.cache
def kernel(order: str, dtype: np.dtype, uniform: bool, ndim: int) -> int:
    variant, real = (_ORDERS[order], uniform, ndim == 3), dtype.type

    def relax_tile(batch: int, arguments: Any) -> int:
        tile = advanced(arguments, _TILE)
        for lead in leads(tile, _SLABS_AT_ONCE):
            for k in range(tile[1]):
                low, high = slabs_behind(tile, lead, _SLABS_AT_ONCE, k, arguments[_SLABS])
                for slab in range(low, high):
                    _relax_slab((variant, real, batch, arguments), tile[0] + k, slab)
        return 0

    return compile_kernel(relax_tile, order, dtype, uniform, ndim)
