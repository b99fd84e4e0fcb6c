"""Plans the converged solve for the CPU: one custom call, whose routines are listed here."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.kernels import bridge
from invsolve.kernels.cpu import schedule
from invsolve.kernels.cpu.multigrid import cycle, hierarchy, leader, team, vectors
from invsolve.kernels.cpu.multigrid.levels import Level, lay_out
from invsolve.kernels.cpu.multigrid.team import Pass, Stage
from invsolve.kernels.cpu.pages import huge_pages
from invsolve.kernels.multigrid import Coarsening, Stopping
from invsolve.kernels.plan import Call
from invsolve.kernels.sweeps import Sweeps

_POINTS_PER_THREAD = 8192  # a smaller share of a pass is over before the threads have met
_POINTS_PER_STRIDE = 4096  # small enough that a pass finds in the L2 cache what its last stage left

_Routine = list[tuple[Pass, Sequence[Stage]]]
_compiled = functools.cache(team.compile_stage)


def solve(
    smoothing: Sweeps,
    coarsenings: Sequence[Coarsening],
    faces: Sequence[Array],
    leak: Array | None,
    sources: Array,
    stopping: Stopping,
) -> Sequence[Array]:
    """u, iterations, residual and last step. All arrays have the stencils along their first axis.

    With enough sources each thread is a team of its own, and keeps its workspace from one to the next.
    All threads build a lone stencil's hierarchy together. Of several, a team builds those that it comes to.
    """
    stencils, sharing, *shape = sources.shape
    threads = max(1, min(schedule.available_cores(), sources.size // _POINTS_PER_THREAD))
    teams, lone = min(stencils * sharing, threads), stencils == 1
    levels, size, mergings = lay_out(
        tuple(shape),
        coarsenings,
        teams,
        shared=lone,
        leaky=leak is not None,
        jacobi=smoothing.order == "jacobi",
        itemsize=sources.dtype.itemsize,
    )
    in_series = any(merging.in_series for coarsening in coarsenings for merging in coarsening)
    solvers = threads // teams
    program = _write_program(smoothing, levels[0], in_series, sources.dtype, threads if lone else solvers, solvers)
    shares = np.concatenate([[1.0], *(merging.shares for each in coarsenings for merging in each)], axis=None)

    # As int32, which JAX takes whether or not it has 64-bit types.
    tables = [jnp.asarray(np.array(words, np.int64).ravel().view(np.int32)) for words in (program, levels)]
    tables += [jnp.asarray(np.array(mergings, np.int32)), jnp.asarray(shares, np.float32)]
    board = jnp.zeros((2 + teams) * team.TEAM_BYTES, np.uint8)
    # The kernels read no rows' faces in 2D, and no leak where there is none, so any array can stand in.
    inputs = [*tables, sources, faces[0], *faces[-2:], faces[0] if leak is None else leak, *stopping, board]
    kinds = [(board.shape, board.dtype), ((size,), np.float32), (sources.shape, sources.dtype)]
    kinds += [((stencils, sharing), dtype) for dtype in (np.int32, sources.dtype, sources.dtype)]
    buffers = [number for number in range(len(inputs) + len(kinds)) if number != len(inputs) - 1]
    numbers = [team.server(), teams, len(levels[0]), stencils, sharing]
    outputs = [jax.ShapeDtypeStruct(*kind) for kind in kinds]
    build, iterate = ([Call(kernel, buffers, numbers, threads, threads)] for kernel in leader.kernels(sources.dtype))
    plan = [*huge_pages(len(inputs), outputs), *[build] * lone, iterate]
    return bridge.run("cpu", plan, inputs, outputs, in_place={len(inputs) - 1: 0})[2:]


def _write_program(
    smoothing: Sweeps, levels: list[Level], in_series: bool, dtype: np.dtype, builders: int, solvers: int
) -> list[int]:
    """The routines, in the order of `leader`'s names for them."""
    typed, finest = vectors.stages(dtype), levels[0]
    build, solve = functools.partial(_pass, levels, builders), functools.partial(_pass, levels, solvers)
    faces = sum(1 << axis for axis in _axes(finest))
    # A source with a NaN in it spoils even the padding, so each solve starts by clearing its fields.
    clearing = [solve(n, _clear(level, "source", "u", "spare", "direction")) for n, level in enumerate(levels)]
    residual = Stage(_compiled(hierarchy.clear), Level._fields.index("residual") + 256 * (dtype == np.float64))
    routines = [
        [build(0, [Stage(typed.measure, faces)])],
        _build(build, levels, in_series, typed.round_stencil, smoothing.damping),
        [solve(0, [Stage(typed.measure, 1 << vectors.SOURCE)])],
        [*clearing, solve(0, [residual, Stage(typed.start)])],
        _v_cycle(solve, len(levels), smoothing),
        [solve(0, [_stage(vectors.turn), _stage(vectors.dot, True, lag=1)])],
        [solve(0, [Stage(typed.advance)])],
        [solve(0, [Stage(typed.finish), Stage(typed.verify, lag=1)])],
    ]
    return team.encode(routines)


def _stage(function: Callable[..., int], option: float = 0, lag: int = 0) -> Stage:
    word = np.float64(option).view(np.int64) if isinstance(option, float) else option
    return Stage(_compiled(function), int(word), lag)


def _pass(
    levels: list[Level], threads: int, number: int, stages: Sequence[Stage], whole: bool = False, order: int = 0
) -> tuple[Pass, Sequence[Stage]]:
    """`order` is 1 or −1 if the slabs must be taken in ascending or descending order, and so by one thread."""
    level, depth = levels[number], max(stage.lag for stage in stages)
    slab_points = level.rows * level.nx
    bands = min(threads, level.slabs * slab_points // _POINTS_PER_THREAD, level.slabs // (2 * depth + 2))
    if whole or level.slabs * slab_points <= 4 * _POINTS_PER_STRIDE:
        stride = level.slabs + depth
    else:
        stride = math.ceil(_POINTS_PER_STRIDE / slab_points)
    return Pass(
        len(stages), number, 1 if whole or order else max(1, bands), stride + stride % 2, depth, order < 0
    ), stages


def _axes(level: Level) -> list[int]:
    return [vectors.SLAB_FACES, *[vectors.ROW_FACES] * bool(level.row_faces), vectors.X_FACES]


def _clear(level: Level, *names: str) -> list[Stage]:
    return [_stage(hierarchy.clear, Level._fields.index(name)) for name in names if getattr(level, name)]


def _build(make_pass: Any, levels: list[Level], in_series: bool, round_stencil: int, damping: float) -> _Routine:
    routine, place, coarsen_faces = [], 1, hierarchy.join_faces if in_series else hierarchy.coarsen_faces
    for number, level in enumerate(levels):
        stages = _clear(level, "gain", "slab_faces", "row_faces", "x_faces", "leak")
        if number == 0:
            stages += [Stage(round_stencil, array) for array in [*_axes(level), *[vectors.LEAK] * bool(level.leak)]]
        else:
            for axis in _axes(level):
                stages.append(_stage(coarsen_faces, 4 * place + axis))
                place += 3 * (level[axis] + 1)
            stages += [_stage(hierarchy.coarsen_leaks)] if level.leak else []
        routine.append(make_pass(number, [*stages, _stage(hierarchy.find_gains, float(damping), lag=1)]))
    return [*routine, make_pass(len(levels) - 1, [_stage(hierarchy.invert_coarsest)], whole=True)]


def _v_cycle(make_pass: Any, depth: int, smoothing: Sweeps) -> _Routine:
    """Down, across and up, ending with the product of the finest level's source and answer."""
    before, after = _smoothing(smoothing)
    order = int(smoothing.order == "lexicographic")
    down = [stage._replace(lag=lag) for lag, stage in enumerate(before)]
    down.append(_stage(cycle.restrict_residual, lag=len(before) + 1))  # it takes a pair of slabs at the first
    up = [stage._replace(lag=lag) for lag, stage in enumerate([_stage(cycle.add_correction), *after])]

    def product(number: int, lag: int) -> list[Stage]:
        return [_stage(vectors.dot, False, lag)] if number == 0 else []

    return [
        *(make_pass(number, down, order=order) for number in range(depth - 1)),
        make_pass(depth - 1, [_stage(cycle.solve_coarsest), *product(depth - 1, 0)], whole=True),
        *(make_pass(n, [*up, *product(n, len(after))], order=-order) for n in reversed(range(depth - 1))),
    ]


def _smoothing(smoothing: Sweeps) -> tuple[list[Stage], list[Stage]]:
    """The stages before the coarse correction, from zero, and after it. Jacobi needs an even count."""
    count = smoothing.count
    if smoothing.order == "red-black":
        halves = [_stage(cycle.red_black, colour) for colour in (0, 1)] * count
        return [_stage(cycle.first_update), *halves[1:]], halves[::-1]
    if smoothing.order == "jacobi":
        sweeps = [_stage(cycle.jacobi, sign * smoothing.damping) for sign in (1, -1)] * (count // 2)
        return [_stage(cycle.first_update, True), *sweeps[1:]], sweeps
    zero = _stage(hierarchy.clear, Level._fields.index("u"))
    return [zero, *[_stage(cycle.lexicographic)] * count], [_stage(cycle.lexicographic, True)] * count
