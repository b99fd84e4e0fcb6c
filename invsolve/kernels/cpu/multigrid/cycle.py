"""The stages of a V-cycle, in float32."""

from typing import Any

import numpy as np

from invsolve.kernels.cpu.multigrid.levels import LANES, LEVEL_BYTES, Level
from invsolve.kernels.cpu.multigrid.team import open_stage
from invsolve.kernels.cpu.simd import (
    alternate,
    doubled,
    get,
    load,
    looked_up,
    put,
    recurrence,
    run_sums,
    slide,
    splat,
    store,
    truncated,
    unzipped,
)
from invsolve.kernels.native import advanced, as_float, inlined, pointer, tuple_at

ZERO = np.float32(0)


@inlined
def _pull_across_rows(work: Any, level: Any, u: int, at: int) -> Any:
    """The source, plus face × neighbour along every axis but x."""
    like, step = splat(ZERO), level.slab_pitch
    total = get(work, level.source + at, like)
    total = total + get(work, level.slab_faces + at, like) * get(work, u + at - step, like)
    total = total + get(work, level.slab_faces + at + step, like) * get(work, u + at + step, like)
    if level.row_faces:
        step = level.row_pitch
        total = total + get(work, level.row_faces + at, like) * get(work, u + at - step, like)
        total = total + get(work, level.row_faces + at + step, like) * get(work, u + at + step, like)
    return total


@inlined
def image(work: Any, level: Any, u: int, at: int) -> Any:
    """One vector of A u. Differences come first, so that what leaves a point enters its neighbour exactly."""
    here = get(work, u + at, splat(ZERO))
    total = _outflow(work, level.x_faces + at, u + at, 1, here)
    total = total + _outflow(work, level.slab_faces + at, u + at, level.slab_pitch, here)
    if level.row_faces:
        total = total + _outflow(work, level.row_faces + at, u + at, level.row_pitch, here)
    if level.leak:
        total = total + get(work, level.leak + at, here) * here
    return total


@inlined
def _outflow(work: Any, face: int, u: int, step: int, here: Any) -> Any:
    before = get(work, face, here) * (here - get(work, u - step, here))
    return before + get(work, face + step, here) * (here - get(work, u + step, here))


def first_update(team: Any, level_address: int, into_spare: int, low: int, high: int) -> int:
    """A Jacobi sweep from zero. It also serves as the first red half-sweep, whose black values nothing reads."""
    work, level = open_stage(team, level_address)
    out, like = level.spare if into_spare else level.u, splat(ZERO)
    for at in range(low * level.slab_pitch, high * level.slab_pitch, LANES):
        put(work, out + at, get(work, level.gain + at, like) * get(work, level.source + at, like))
    return 0


def red_black(team: Any, level_address: int, colour: int, low: int, high: int) -> int:
    work, level = open_stage(team, level_address)
    for slab in range(low, high):
        for row in range(level.rows):
            start, parity = slab * level.slab_pitch + row * level.row_pitch, (colour + slab + row) & 1
            # The row's own values pass through registers, so that no load overlaps a recent store.
            behind = splat(ZERO)
            here = get(work, level.u + start, behind)
            for at in range(start, start + level.nx, LANES):
                ahead, total = get(work, level.u + at + LANES, here), _pull_across_rows(work, level, level.u, at)
                total = total + get(work, level.x_faces + at, here) * slide(here, behind, False)
                total = total + get(work, level.x_faces + at + 1, here) * slide(here, ahead, True)
                put(work, level.u + at, alternate(get(work, level.gain + at, here) * total, here, parity))
                behind, here = here, ahead
    return 0


def jacobi(team: Any, level_address: int, damping: int, low: int, high: int) -> int:
    """From u to the spare field or, if the damping has a minus sign, back."""
    work, level = open_stage(team, level_address)
    u, out = (level.spare, level.u) if damping < 0 else (level.u, level.spare)
    keep = splat(np.float32(1 - abs(as_float(damping))))
    for slab in range(low, high):
        for row in range(level.rows):
            start = slab * level.slab_pitch + row * level.row_pitch
            for at in range(start, start + level.nx, LANES):
                total = _pull_across_rows(work, level, u, at)
                total = total + get(work, level.x_faces + at, keep) * get(work, u + at - 1, keep)
                total = total + get(work, level.x_faces + at + 1, keep) * get(work, u + at + 1, keep)
                put(work, out + at, get(work, level.gain + at, keep) * total + keep * get(work, u + at, keep))
    return 0


@inlined
def _sweep_row(work: Any, level: Any, start: int, descending: bool) -> None:
    last, onward = (level.nx - 1) & -LANES, -1 if descending else 1
    behind = splat(ZERO)
    for x in range(0, level.nx, LANES):
        at = start + (last - x if descending else x)
        gain, faces = get(work, level.gain + at, behind), level.x_faces + at
        total = _pull_across_rows(work, level, level.u, at)
        total = total + get(work, faces + 1 - descending, gain) * get(work, level.u + at + onward, gain)
        behind = recurrence(gain * total, gain * get(work, faces + descending, gain), behind, descending)
        put(work, level.u + at, behind)


def lexicographic(team: Any, level_address: int, descending: int, low: int, high: int) -> int:
    work, level = open_stage(team, level_address)
    for slab in range(low, high):
        for row in range(level.rows):
            if descending:
                start = (low + high - 1 - slab) * level.slab_pitch + (level.rows - 1 - row) * level.row_pitch
                _sweep_row(work, level, start, True)
            else:
                _sweep_row(work, level, slab * level.slab_pitch + row * level.row_pitch, False)
    return 0


@inlined
def starts_of(team: Any, table: int) -> Any:
    return advanced(pointer(team.tables, np.int32), table)


@inlined
def parents_of(team: Any, table: int, coarse_count: int) -> Any:
    return starts_of(team, table + coarse_count + 1)


@inlined
def _pair_sums(first: Any, second: Any) -> Any:
    even, odd = unzipped(first, second)
    return even + odd


@inlined
def _restrict_evenly(work: Any, level: Any, start: int, target: int, shift: int, adding: bool) -> None:
    """One row's residual, where every pair along x is merged or, with no `shift`, none is."""
    earlier = zeros = splat(ZERO)
    for x in range(0, level.nx, LANES):
        residual = get(work, level.source + start + x, zeros) - image(work, level, level.u, start + x)
        residual = truncated(residual, level.nx - x)
        if shift and x & LANES:
            residual = _pair_sums(earlier, residual)
        elif shift and x + LANES < level.nx:
            earlier = residual
            continue
        elif shift:
            residual = _pair_sums(residual, zeros)
        at = target + (x >> shift & -LANES)
        put(work, at, residual + get(work, at, zeros) if adding else residual)


@inlined
def _restrict_by_table(work: Any, level: Any, start: int, target: int, tables: Any, adding: bool) -> None:
    (starts, parents), zeros = tables, splat(ZERO)
    for x in range(0, level.nx, LANES):
        residual = get(work, level.source + start + x, zeros) - image(work, level, level.u, start + x)
        first = parents[x]
        count = parents[min(x + LANES, level.nx) - 1] + 1 - first
        held = count if adding else int(starts[first] < x)  # a pair may lie across two vectors
        store(work, target + first, count, load(work, target + first, held) + run_sums(residual, starts, first, x))


def restrict_residual(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
    """Into the coarse slabs that start within the range, so that no two threads write to the same one."""
    work, level = open_stage(team, level_address)
    coarse = tuple_at(level_address + LEVEL_BYTES, Level)
    slabs, rows = parents_of(team, coarse.slab_table, coarse.slabs), parents_of(team, coarse.row_table, coarse.rows)
    slab_starts, row_starts = starts_of(team, coarse.slab_table), starts_of(team, coarse.row_table)
    along_x = starts_of(team, coarse.x_table), parents_of(team, coarse.x_table, coarse.nx)
    for slab in range(slab_starts[slabs[low - 1] + 1] if low else 0, slab_starts[slabs[high - 1] + 1]):
        for row in range(level.rows):
            start = slab * level.slab_pitch + row * level.row_pitch
            target = coarse.source + slabs[slab] * coarse.slab_pitch + rows[row] * coarse.row_pitch
            adding = slab > slab_starts[slabs[slab]] or row > row_starts[rows[row]]
            if coarse.x_stride:
                _restrict_evenly(work, level, start, target, coarse.x_stride - 1, adding)
            else:
                _restrict_by_table(work, level, start, target, along_x, adding)
    return 0


def add_correction(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
    work, level = open_stage(team, level_address)
    coarse = tuple_at(level_address + LEVEL_BYTES, Level)
    slabs, rows = parents_of(team, coarse.slab_table, coarse.slabs), parents_of(team, coarse.row_table, coarse.rows)
    parents, shift, like = parents_of(team, coarse.x_table, coarse.nx), coarse.x_stride - 1, splat(ZERO)
    for slab in range(low, high):
        for row in range(level.rows):
            u = level.u + slab * level.slab_pitch + row * level.row_pitch
            origin = coarse.u + slabs[slab] * coarse.slab_pitch + rows[row] * coarse.row_pitch
            for x in range(0, level.nx, LANES):
                first = x >> shift if coarse.x_stride else parents[x]
                correction = get(work, origin + first, like)
                if coarse.x_stride != 1:
                    correction = doubled(correction) if coarse.x_stride else looked_up(correction, parents, x, first)
                put(work, u + x, get(work, u + x, like) + truncated(correction, level.nx - x))
    return 0


def solve_coarsest(team: Any, level_address: int, _option: int, _low: int, _high: int) -> int:
    """Multiply by the inverse. It is symmetric, so its rows serve as columns."""
    work, level = open_stage(team, level_address)
    size, like = level.slabs * level.rows * level.nx, splat(0.0)
    inverse = pointer(team.workspace + 4 * level.inverse, np.float64)
    for slab in range(level.slabs):
        for row in range(level.rows):
            for x in range(0, level.nx, LANES // 2):
                entries, total = advanced(inverse, (slab * level.rows + row) * level.nx + x), like
                for other_slab in range(level.slabs):
                    for other_row in range(level.rows):
                        source = level.source + other_slab * level.slab_pitch + other_row * level.row_pitch
                        for at in range(source, source + level.nx):
                            total = total + splat(np.float64(work[at])) * get(entries, 0, like)
                            entries = advanced(entries, size)
                put(work, level.u + slab * level.slab_pitch + row * level.row_pitch + x, truncated(total, level.nx - x))
    return 0
