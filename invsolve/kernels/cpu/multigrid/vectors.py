"""The stages of conjugate gradients, and those that read the caller's arrays.

The solution, the residual and the operator that links them keep the precision of the solve. The search
direction is in float32: its rounding makes it a slightly different direction, along which the step is
still exact. A stage leaves its sums slab by slab, so their total does not depend on the threads.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from invsolve.kernels.cpu.multigrid.cycle import ZERO, image
from invsolve.kernels.cpu.multigrid.levels import LANES
from invsolve.kernels.cpu.multigrid.team import compile_stage, open_stage
from invsolve.kernels.cpu.simd import get, lane_max, lane_sum, load, peak, put, splat, store
from invsolve.kernels.native import advanced, inlined, pointer

SLAB_FACES, ROW_FACES, X_FACES, LEAK, SOURCE = range(5)


@inlined
def sums_of(team: Any, level: Any) -> Any:
    return pointer(team.workspace + 4 * level.sums, np.float64)


def turn(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
    """direction ← the V-cycle's answer + factor × direction."""
    work, level = open_stage(team, level_address)
    factor = splat(np.float32(team.factor))
    for at in range(low * level.slab_pitch, high * level.slab_pitch, LANES):
        direction = get(work, level.u + at, factor) + factor * get(work, level.direction + at, factor)
        put(work, level.direction + at, direction)
    return 0


def dot(team: Any, level_address: int, curvature: int, low: int, high: int) -> int:
    """The V-cycle's source times its answer or, for the `curvature`, the direction times its image."""
    work, level = open_stage(team, level_address)
    for slab in range(low, high):
        total = 0.0
        for row in range(level.rows):
            start, lanes = slab * level.slab_pitch + row * level.row_pitch, splat(ZERO)
            for at in range(start, start + level.nx, LANES):
                if curvature:
                    lanes = lanes + get(work, level.direction + at, lanes) * image(work, level, level.direction, at)
                else:
                    lanes = lanes + get(work, level.source + at, lanes) * get(work, level.u + at, lanes)
            total += lane_sum(lanes)
        sums_of(team, level)[slab] = total
    return 0


@inlined
def _given_row(team: Any, level: Any, array: int, slab: int, row: int, real: Any) -> Any:
    """A row of one of the caller's arrays."""
    address = (team.slab_faces, team.row_faces, team.x_faces, team.leak, team.source)[array]
    rows, nx = level.rows + (array == ROW_FACES), level.nx + (array == X_FACES)
    return advanced(pointer(address, real), (slab * rows + row) * nx)


@inlined
def _given_stencil(team: Any, level: Any, slab: int, row: int, real: Any) -> Any:
    first = (slab * level.rows + row) * level.nx
    return (
        advanced(pointer(team.slab_faces, real), first),
        advanced(pointer(team.row_faces, real), first + slab * level.nx),
        advanced(pointer(team.x_faces, real), first + slab * level.rows + row),
        advanced(pointer(team.leak, real), first),
    )


@inlined
def _exact_image(stencil: Any, level: Any, u: Any, x: int, count: int) -> Any:
    """A u at `count` points from `x` on, with the caller's own stencil."""
    slab_faces, row_faces, x_faces, leaks = stencil
    leak = load(leaks, x, count) if level.leak else load(x_faces, 0, 0)
    here = get(u, x, leak)
    total = leak * here
    low, high = load(x_faces, x, count), load(x_faces, x + 1, count)
    total = total + low * (here - get(u, x - 1, here)) + high * (here - get(u, x + 1, here))
    low, high, step = load(slab_faces, x, count), load(slab_faces, x + level.rows * level.nx, count), level.slab_pitch
    total = total + low * (here - get(u, x - step, here)) + high * (here - get(u, x + step, here))
    if level.row_faces:
        low, high, step = load(row_faces, x, count), load(row_faces, x + level.nx, count), level.row_pitch
        total = total + low * (here - get(u, x - step, here)) + high * (here - get(u, x + step, here))
    return total


@inlined
def _fields(team: Any, level: Any, slab: int, row: int, real: Any) -> tuple[int, Any, Any]:
    """Where a row starts in the workspace, and that row of the residual and of the solution."""
    start = slab * level.slab_pitch + row * level.row_pitch
    residual = advanced(pointer(team.workspace + 4 * level.residual, real), start)
    return start, residual, advanced(pointer(team.solution, real), (slab * level.rows + row) * level.nx)


class Stages(NamedTuple):
    measure: int
    round_stencil: int
    start: int
    advance: int
    finish: int
    verify: int


@functools.cache
def stages(dtype: np.dtype) -> Stages:
    """Those that depend on the precision of the solve."""
    real, lanes = dtype.type, 4 * LANES // dtype.itemsize

    def measure(team: Any, level_address: int, arrays: int, low: int, high: int) -> int:
        """The largest magnitude in the caller's arrays whose bits are set, but for faces at the high ends."""
        _, level = open_stage(team, level_address)
        for slab in range(low, high):
            largest = splat(real(0))
            for array in range(SOURCE + 1):
                for row in range(level.rows if arrays >> array & 1 else 0):
                    values = _given_row(team, level, array, slab, row, real)
                    for x in range(0, level.nx, lanes):
                        largest = peak(largest, load(values, x, level.nx - x))
            sums_of(team, level)[slab] = lane_max(largest)
        return 0

    def round_stencil(team: Any, level_address: int, array: int, low: int, high: int) -> int:
        """The finest level's copy of one of the caller's arrays, times the factor."""
        work, level = open_stage(team, level_address)
        field = (level.slab_faces, level.row_faces, level.x_faces, level.leak)[array]
        factor, nx = splat(real(team.factor)), level.nx + (array == X_FACES)
        for slab in range(low, high + (array == SLAB_FACES and high == level.slabs)):
            for row in range(level.rows + (array == ROW_FACES)):
                values = _given_row(team, level, array, slab, row, real)
                start = field + slab * level.slab_pitch + row * level.row_pitch
                for x in range(0, nx, lanes):
                    put(work, start + x, factor * load(values, x, nx - x))
        return 0

    def start(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
        """solution ← 0, residual ← factor × source. Sums its squares."""
        work, level = open_stage(team, level_address)
        factor = splat(real(team.factor))
        for slab in range(low, high):
            total = 0.0
            for row in range(level.rows):
                at, residual, solution = _fields(team, level, slab, row, real)
                source, squares = _given_row(team, level, SOURCE, slab, row, real), splat(real(0))
                for x in range(0, level.nx, lanes):
                    left = factor * load(source, x, level.nx - x)
                    store(solution, x, level.nx - x, splat(real(0)))
                    put(residual, x, left)
                    put(work, level.source + at + x, left)
                    squares = squares + left * left
                total += lane_sum(squares)
            sums_of(team, level)[slab] = total
        return 0

    def advance(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
        """Step by factor × direction, hand the new residual to the V-cycle, and sum its squares.

        Beside that sum go the peaks of the step and of the solution.
        """
        work, level = open_stage(team, level_address)
        step, cycle_scale = splat(real(team.factor)), splat(real(team.cycle_scale))
        for slab in range(low, high):
            total, moves, values = 0.0, splat(real(0)), splat(real(0))
            for row in range(level.rows):
                at, residual, solution = _fields(team, level, slab, row, real)
                stencil, direction = _given_stencil(team, level, slab, row, real), advanced(work, level.direction + at)
                squares = splat(real(0))
                for x in range(0, level.nx, lanes):
                    count = level.nx - x
                    left = get(residual, x, step) - step * _exact_image(stencil, level, direction, x, count)
                    move = step * get(direction, x, step)
                    value = load(solution, x, count) + move
                    store(solution, x, count, value)
                    moves, values = peak(moves, move), peak(values, value)
                    put(residual, x, left)
                    put(work, level.source + at + x, cycle_scale * left)
                    squares = squares + left * left
                total += lane_sum(squares)
            sums = advanced(sums_of(team, level), slab)
            sums[0], sums[level.slabs], sums[2 * level.slabs] = total, lane_max(moves), lane_max(values)
        return 0

    def finish(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
        """Give the solution the source's units, leaving a padded copy in place of the residual."""
        _, level = open_stage(team, level_address)
        unit = splat(real(1 / team.factor))
        for slab in range(low, high):
            for row in range(level.rows):
                _, copy, solution = _fields(team, level, slab, row, real)
                for x in range(0, level.nx, lanes):
                    values = load(solution, x, level.nx - x)
                    put(copy, x, values)
                    store(solution, x, level.nx - x, unit * values)
        return 0

    def verify(team: Any, level_address: int, _option: int, low: int, high: int) -> int:
        """Sum the squares of factor × source − A u."""
        _, level = open_stage(team, level_address)
        factor = splat(real(team.factor))
        for slab in range(low, high):
            misfit = 0.0
            for row in range(level.rows):
                u, stencil = _fields(team, level, slab, row, real)[1], _given_stencil(team, level, slab, row, real)
                source = _given_row(team, level, SOURCE, slab, row, real)
                misfits = splat(real(0))
                for x in range(0, level.nx, lanes):
                    left = factor * load(source, x, level.nx - x) - _exact_image(stencil, level, u, x, level.nx - x)
                    misfits = misfits + left * left
                misfit += lane_sum(misfits)
            sums_of(team, level)[slab] = misfit
        return 0

    return Stages(*(compile_stage(stage, dtype) for stage in (measure, round_stencil, start, advance, finish, verify)))
