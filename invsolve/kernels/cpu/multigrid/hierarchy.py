"""The stages that build the hierarchy. Each does what `solvers.coarsening` and `solvers.multigrid` specify."""

from typing import Any

import numpy as np

from invsolve.kernels.cpu.multigrid.cycle import ZERO, starts_of
from invsolve.kernels.cpu.multigrid.levels import LANES, LEVEL_BYTES, Level
from invsolve.kernels.cpu.multigrid.team import open_stage
from invsolve.kernels.cpu.simd import get, load, put, reciprocal, splat, store, truncated
from invsolve.kernels.multigrid import MOST_WEAKENING
from invsolve.kernels.native import advanced, as_float, inlined, pointer, tuple_at


def clear(team: Any, level_address: int, field: int, low: int, high: int) -> int:
    """Zero a field and its padding. `field` is its place in a `Level`, plus 256 if it is in float64."""
    work, level = open_stage(team, level_address)
    start, pitch = pointer(level_address, np.int64)[field & 255], level.slab_pitch << (field >> 8)
    for at in range((low - (low == 0)) * pitch, (high + (high == level.slabs)) * pitch, LANES):
        put(work, start + at, splat(ZERO))
    return 0


@inlined
def _merged(starts: Any, index: int, crossed: bool) -> range:
    """The fine points that make up a coarse one. Along the axis that a face crosses, the one fine face."""
    return range(starts[index], starts[index] + 1 if crossed else starts[index + 1])


def coarsen_faces(team: Any, level_address: int, option: int, low: int, high: int) -> int:
    """On an even grid. `option` is 4 × the place of the faces' shares, plus their axis: slabs, rows or x."""
    work, level = open_stage(team, level_address)
    fine = tuple_at(level_address - LEVEL_BYTES, Level)
    axis, shares = option & 3, advanced(pointer(team.shares, np.float32), option >> 2)
    coarse_faces = (level.slab_faces, level.row_faces, level.x_faces)[axis]
    fine_faces, starts = (fine.slab_faces, fine.row_faces, fine.x_faces)[axis], starts_of(team, level.x_table)
    for slab in range(low, high + (axis == 0 and high == level.slabs)):
        for row in range(level.rows + (axis == 1)):
            out = advanced(work, coarse_faces + slab * level.slab_pitch + row * level.row_pitch)
            for fine_slab in _merged(starts_of(team, level.slab_table), slab, axis == 0):
                for fine_row in _merged(starts_of(team, level.row_table), row, axis == 1):
                    faces = advanced(work, fine_faces + fine_slab * fine.slab_pitch + fine_row * fine.row_pitch)
                    factor = np.float32(1) / shares[3 * (slab, row, 0)[axis] + 1]
                    if axis == 2:
                        for x in range(level.nx + 1):
                            out[x] += faces[starts[x]] / shares[3 * x + 1]
                    elif level.x_stride == 2:  # which LLVM can vectorise
                        for x in range(level.nx):
                            out[x] += factor * (faces[2 * x] + faces[2 * x + 1])
                    else:
                        for x in range(level.nx):
                            out[x] += factor * faces[x]
    return 0


def join_faces(team: Any, level_address: int, option: int, low: int, high: int) -> int:
    """As `coarsen_faces`, for mergings that are in series."""
    work, level = open_stage(team, level_address)
    fine = tuple_at(level_address - LEVEL_BYTES, Level)
    axis, shares = option & 3, advanced(pointer(team.shares, np.float32), option >> 2)
    coarse_faces = (level.slab_faces, level.row_faces, level.x_faces)[axis]
    fine_faces = (fine.slab_faces, fine.row_faces, fine.x_faces)[axis]
    pitch = (fine.slab_pitch, fine.row_pitch, 1)[axis]
    for slab in range(low, high + (axis == 0 and high == level.slabs)):
        for row in range(level.rows + (axis == 1)):
            for x in range(level.nx + (axis == 2)):
                own = advanced(shares, 3 * (slab, row, x)[axis])
                down, up = pitch * (own[0] > 0), pitch * (own[2] > 0)
                below = middle = above = ZERO
                for fine_slab in _merged(starts_of(team, level.slab_table), slab, axis == 0):
                    for fine_row in _merged(starts_of(team, level.row_table), row, axis == 1):
                        for fine_x in _merged(starts_of(team, level.x_table), x, axis == 2):
                            at = fine_faces + fine_slab * fine.slab_pitch + fine_row * fine.row_pitch + fine_x
                            below, middle, above = below + work[at - down], middle + work[at], above + work[at + up]
                weakening = own[1] + (own[0] * middle / below if below > 0 else ZERO)
                weakening += own[2] * middle / above if above > 0 else ZERO
                at = coarse_faces + slab * level.slab_pitch + row * level.row_pitch + x
                work[at] = middle / min(weakening, np.float32(MOST_WEAKENING))
    return 0


def coarsen_leaks(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
    work, level = open_stage(team, level_address)
    fine = tuple_at(level_address - LEVEL_BYTES, Level)
    for slab in range(low, high):
        for row in range(level.rows):
            for x in range(level.nx):
                total = 0.0
                for fine_slab in _merged(starts_of(team, level.slab_table), slab, False):
                    for fine_row in _merged(starts_of(team, level.row_table), row, False):
                        for fine_x in _merged(starts_of(team, level.x_table), x, False):
                            total += work[fine.leak + fine_slab * fine.slab_pitch + fine_row * fine.row_pitch + fine_x]
                work[level.leak + slab * level.slab_pitch + row * level.row_pitch + x] = total
    return 0


@inlined
def _diagonal(work: Any, level: Any, at: int, like: Any) -> Any:
    total = get(work, level.x_faces + at, like) + get(work, level.x_faces + at + 1, like)
    total = total + get(work, level.slab_faces + at, like) + get(work, level.slab_faces + at + level.slab_pitch, like)
    if level.row_faces:
        total = total + get(work, level.row_faces + at, like) + get(work, level.row_faces + at + level.row_pitch, like)
    return total + get(work, level.leak + at, like) if level.leak else total


def find_gains(team: Any, level_address: int, damping: int, low: int, high: int) -> int:
    work, level = open_stage(team, level_address)
    factor = splat(np.float32(as_float(damping)))
    for slab in range(low, high):
        for row in range(level.rows):
            start = slab * level.slab_pitch + row * level.row_pitch
            for x in range(0, level.nx, LANES):
                diagonal = truncated(_diagonal(work, level, start + x, factor), level.nx - x)
                put(work, level.gain + start + x, factor * reciprocal(diagonal))
    return 0


def invert_coarsest(team: Any, level_address: int, _option: int, _low: int, _high: int) -> int:
    """Assemble the matrix in float64 and invert it in place by Gauss–Jordan elimination."""
    work, level = open_stage(team, level_address)
    matrix, size = pointer(team.workspace + 4 * level.inverse, np.float64), level.slabs * level.rows * level.nx
    for entry in range(size * size):
        matrix[entry] = 0
    for i in range(size):
        slab, row, x = i // (level.rows * level.nx), i // level.nx % level.rows, i % level.nx
        at = slab * level.slab_pitch + row * level.row_pitch + x
        matrix[i * size + i] = work[level.leak + at] if level.leak else ZERO
        for faces, pitch, index, step in (
            (level.slab_faces, level.slab_pitch, slab, level.rows * level.nx),
            (level.row_faces, level.row_pitch, row, level.nx),
            (level.x_faces, 1, x, 1),
        ):
            if faces:
                matrix[i * size + i] += np.float64(work[faces + at]) + work[faces + at + pitch]
                if index > 0:
                    matrix[i * size + i - step] = matrix[(i - step) * size + i] = -work[faces + at]

    for k in range(size):
        pivot_row, end = advanced(matrix, k * size), min(size, k + level.rows * level.nx + 1)  # where the band ends
        scale = 1 / pivot_row[k] if pivot_row[k] != 0 else 0.0  # zero at a point that is no unknown
        for j in range(0, end, LANES // 2):
            store(pivot_row, j, size - j, splat(scale) * load(pivot_row, j, size - j))
        for i in range(end):
            other = advanced(matrix, i * size)
            if i != k:
                factor = other[k]
                for j in range(0, end, LANES // 2):
                    store(other, j, size - j, load(other, j, size - j) - splat(factor) * load(pivot_row, j, size - j))
                other[k] = -factor * scale
        pivot_row[k] = scale
    return 0
