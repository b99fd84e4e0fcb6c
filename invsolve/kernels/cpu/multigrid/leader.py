"""What the leader of a team does: build hierarchies, and run conjugate gradients for one source after another."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from invsolve.kernels.cpu.multigrid.levels import LEVEL_BYTES, Level
from invsolve.kernels.cpu.multigrid.team import HELP, TEAM, TEAM_BYTES, dismiss
from invsolve.kernels.cpu.multigrid.vectors import sums_of
from invsolve.kernels.multigrid import SLOWNESS
from invsolve.kernels.native import (
    address_of,
    call,
    compile_kernel,
    fetch_add,
    inlined,
    peek,
    pointer,
    published,
    struct_at,
    tuple_at,
)

MEASURE_STENCIL, BUILD, MEASURE_SOURCE, START, PRECONDITION, TURN, ADVANCE, VERIFY = range(8)


class _Arguments(NamedTuple):
    """`board` starts as zeros: the count of sources taken, the team that builds, then the teams that solve."""

    program: int
    levels: int
    tables: int
    shares: int
    sources: int
    slab_faces: int
    row_faces: int
    x_faces: int
    leak: int
    tol: int
    step: int
    max_iterations: int
    board: int
    workspace: int
    solutions: int
    iterations: int
    residuals: int
    last_steps: int
    server: int
    teams: int
    depth: int
    stencils: int
    sharing: int  # the sources of each


@inlined
def _total(team: Any, which: int) -> float:
    finest = tuple_at(team.levels, Level)
    total = 0.0
    for slab in range(finest.slabs):
        total += sums_of(team, finest)[which * finest.slabs + slab]
    return total


@inlined
def _largest(team: Any, which: int) -> float:
    finest = tuple_at(team.levels, Level)
    largest = 0.0
    for slab in range(finest.slabs):
        largest = max(largest, sums_of(team, finest)[which * finest.slabs + slab])
    return largest


@inlined
def _unit_factor(team: Any) -> float:
    """What brings the largest value just measured to one."""
    largest = _largest(team, 0)
    return 1 / largest if largest > 0 else 1.0


@inlined
def _conjugate_gradients(given: Any, team_address: int, stencil_factor: float, stopping: Any) -> Any:
    """The method of `solvers.conjugate_gradients`.

    The V-cycle sees the stencil times `stencil_factor` and the residual times `cycle_scale`, so that
    float32 holds them whatever the units and however far the residual has fallen.
    """
    team, serve = struct_at(team_address, TEAM), published(given.server)
    call(serve, (team_address, MEASURE_SOURCE))
    team.factor = source_factor = _unit_factor(team)
    call(serve, (team_address, START))
    norm = math.sqrt(_total(team, 0))
    size = 1.0 if norm == 0 else norm

    tol, step, max_iterations, negligible = stopping
    iterations, energy, last_step, goal, team.cycle_scale = 0, math.inf, math.inf, negligible, 1.0
    while norm > goal * size and iterations < max_iterations:
        call(serve, (team_address, PRECONDITION))
        previous, energy = energy, _total(team, 0) / team.cycle_scale
        team.factor = energy / previous
        call(serve, (team_address, TURN))
        team.factor, team.cycle_scale = energy * stencil_factor / _total(team, 0), 1 / norm
        call(serve, (team_address, ADVANCE))
        iterations, norm = iterations + 1, math.sqrt(_total(team, 0))
        last_step = _largest(team, 1) / _largest(team, 2)
        goal = tol if last_step <= min(step, SLOWNESS * tol / iterations**2) else negligible

    team.factor = source_factor
    call(serve, (team_address, VERIFY))
    return iterations, math.sqrt(_total(team, 0)) / size, 0.0 if norm <= negligible * size else last_step


@inlined
def _brief(team: Any, given: Any, number: int, stencil: int, itemsize: int) -> None:
    team.workspace, team.program, team.shares, team.tables = given.workspace, given.program, given.shares, given.tables
    team.levels = given.levels + number * given.depth * LEVEL_BYTES
    slabs, rows, nx = tuple_at(team.levels, Level)[:3]
    team.slab_faces = given.slab_faces + stencil * itemsize * (slabs + 1) * rows * nx
    team.row_faces = given.row_faces + stencil * itemsize * slabs * (rows + 1) * nx
    team.x_faces = given.x_faces + stencil * itemsize * slabs * rows * (nx + 1)
    team.leak = given.leak + stencil * itemsize * slabs * rows * nx


@inlined
def _build_hierarchy(given: Any, team_address: int) -> float:
    """Returns the factor by which it has scaled the stencil."""
    team, serve = struct_at(team_address, TEAM), published(given.server)
    call(serve, (team_address, MEASURE_STENCIL))
    team.factor = _unit_factor(team)
    call(serve, (team_address, BUILD))
    return float(team.factor)


def _build_for_all(block: int, arguments: Any) -> int:
    given = tuple_at(address_of(arguments), _Arguments)
    team_address = given.board + TEAM_BYTES
    if block > 0:
        return call(published(given.server), (team_address, HELP))
    _brief(struct_at(team_address, TEAM), given, 0, 0, 0)
    _build_hierarchy(given, team_address)
    dismiss(team_address)
    return 0


@inlined
def _claim(given: Any) -> tuple[int, int]:
    """The next run of sources, by guided self-scheduling: long runs need few hierarchies, and short ones end evenly."""
    taken, total = pointer(given.board, np.int64), given.stencils * given.sharing
    count = max(1, (total - peek(taken, 0)) // (4 * given.teams))
    first = fetch_add(taken, 0, count)
    return first, min(first + count, total)


@functools.cache
def kernels(dtype: np.dtype) -> tuple[int, int]:
    """Build a lone stencil's hierarchy, and solve. Blocks start in order, so leaders are at work before helpers."""
    real, itemsize, negligible = dtype.type, dtype.itemsize, float(np.finfo(dtype).eps) ** 2

    def solve(block: int, arguments: Any) -> int:
        given = tuple_at(address_of(arguments), _Arguments)
        team_address = given.board + (2 + block % given.teams) * TEAM_BYTES
        if block >= given.teams:
            return call(published(given.server), (team_address, HELP))
        team, finest = struct_at(team_address, TEAM), tuple_at(given.levels, Level)
        built, stencil_factor = 0 if given.stencils == 1 else -1, struct_at(given.board + TEAM_BYTES, TEAM).factor
        member, end = _claim(given)
        while member < end:
            stencil = member // given.sharing
            _brief(team, given, block, stencil, itemsize)
            if stencil != built:
                built, stencil_factor = stencil, _build_hierarchy(given, team_address)
            offset = member * finest.slabs * finest.rows * finest.nx * itemsize
            team.source, team.solution = given.sources + offset, given.solutions + offset
            tol, step = (
                max(np.float64(pointer(given.tol, real)[stencil]), negligible),
                pointer(given.step, real)[stencil],
            )
            stopping = tol, step, pointer(given.max_iterations, np.int32)[stencil], negligible
            iterations, residual, last_step = _conjugate_gradients(given, team_address, stencil_factor, stopping)
            pointer(given.iterations, np.int32)[member] = iterations
            pointer(given.residuals, real)[member] = residual
            pointer(given.last_steps, real)[member] = last_step
            member, end = (member + 1, end) if member + 1 < end else _claim(given)
        dismiss(team_address)
        return 0

    return compile_kernel(_build_for_all), compile_kernel(solve, dtype)
