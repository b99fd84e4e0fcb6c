"""The CUDA kernels with no GPU: they must compile, and give the right answers when emulated."""

import shutil
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve.auxiliary.cubic import cuda as cubic
from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.multigrid import cycle, legs, levels, small
from invsolve.kernels.cuda.multigrid.levels import Level
from invsolve.kernels.cuda.multigrid.solve import solve as solve_stencils
from invsolve.kernels.cuda.relax import relax, strip_shapes
from invsolve.kernels.multigrid import Stopping
from invsolve.kernels.sweeps import Sweeps
from invsolve.problem.grid import unit_grid
from invsolve.solvers import multigrid, relaxation
from invsolve.solvers.coarsening import plan_coarsening
from invsolve.solvers.multigrid import smoother
from invsolve.solvers.solve_primitive import Method, solve_natively
from invsolve.solvers.stencil import discretise, unit_weights
from tests.kernels import emulator
from tests.kernels.workloads import WORKLOADS, solve
from tests.reference import relative_error
from tests.stencils import all_sides, build, factorised_solve, graded_cells, growing, square_cells, unknowns


@pytest.fixture
def emulated(monkeypatch, tmp_path_factory):
    if sys.platform != "linux" or shutil.which("g++") is None:
        pytest.skip("emulating the CUDA kernels needs Linux and g++")
    emulator.emulate(monkeypatch, tmp_path_factory.getbasetemp())
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize(
    ("shape", "uniform", "count"), [((70, 67), True, 10), ((37, 70), False, 9), ((5, 6, 13), False, 3)]
)
def test_emulated_sweeps(emulated, solver, shape, uniform, count, rng):
    source, start = rng.normal(size=(2, 1, *shape))
    sweeps, grid = Sweeps(solver, count, reverse=not uniform), unit_grid(shape)
    weights = unit_weights(grid) if uniform else jax.jit(lambda k: discretise(grid, k).weights())(np.exp(start[0]))
    found = jax.jit(lambda f, u: relax(sweeps, weights, f, u))(source, 1e-4 * start)
    expected = jax.jit(lambda f, u: relaxation.relax(sweeps, weights, f, u))(source[0], 1e-4 * start[0])
    assert relative_error(found[0], expected) < 1e-13


@pytest.mark.parametrize(
    ("shape", "count", "reverse", "as_if"),
    [((36, 111), 27, True, 1), ((25, 210), 24, False, 1e9), ((24, 40), 1, True, 1)],
)
def test_emulated_strips(emulated, shape, count, reverse, as_if, rng, monkeypatch):
    shapes = [each._replace(warps=12) for each in strip_shapes(as_if)]
    monkeypatch.setattr("invsolve.kernels.cuda.relax.strip_shapes", lambda _: shapes)
    monkeypatch.setattr("invsolve.kernels.cuda.relax._NARROWEST_FOR_STRIPS", 1)
    sources, sweeps = rng.normal(size=(2, *shape)), Sweeps("red-black", count, reverse)
    weights = unit_weights(unit_grid(shape))
    found = jax.jit(lambda f: relax(sweeps, weights, f, None))(sources)
    assert (
        relative_error(found, jax.jit(jax.vmap(lambda f: relaxation.relax(sweeps, weights, f, None)))(sources)) < 1e-13
    )


GRADED = graded_cells(growing(3, 1, 2, 2), growing(4, 3, 1, 2), growing(5, 2, 0, 2))


@pytest.mark.parametrize(
    ("grid", "order", "leaky", "as_small"),
    [
        (square_cells((27, 30)), "red-black", True, False),
        (unit_grid((7, 30)), "jacobi", False, False),
        (square_cells((4, 9, 7)), "lexicographic", True, False),
        (GRADED, "red-black", True, False),
        (square_cells((15, 22)), "red-black", True, True),
        (square_cells((3, 5)), "red-black", False, True),
        (GRADED, "red-black", True, True),
    ],
)
def test_emulated_solve(emulated, grid, order, leaky, as_small, rng, monkeypatch):
    """Two stencils in far different units, with two sources each. In the small kernel, one block takes two solves."""
    monkeypatch.setattr(small, "ROOM", small.ROOM if as_small else 0)
    monkeypatch.setattr(small, "_MOST_BLOCKS", 3)
    monkeypatch.setattr(small, "_THREADS", 64)
    monkeypatch.setattr(levels, "_COARSEST_THREADS", 64)
    shape, fixed = grid.shape, rng.random(grid.shape) < 0.02 * leaky
    kappas = [unit * np.exp(rng.normal(size=shape)) for unit in (1, 1e-45)]
    stencils = [build(grid, kappa, open_sides=all_sides(len(shape))[1:], fixed=fixed) for kappa in kappas]
    sources = 1e-30 * rng.normal(size=(2, 2, *shape)) * unknowns(stencils[0])
    sources[0, 1] = 0
    plan = smoother(order, len(shape)), plan_coarsening(grid, 1.0)
    stopping = Stopping(np.array([1e-8, 1e-9]), np.array([1e-6, 3e-7]), np.int32([50, 50]))
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *stencils)
    u, iterations, residual, last_step = jax.jit(partial(solve_stencils, *plan))(*stacked, sources, stopping)
    assert not u[0, 1].any() and iterations[0, 1] == 0
    for member in [(0, 0), (1, 0), (1, 1)]:
        stencil, limits = stencils[member[0]], Stopping(*(limit[member[0]] for limit in stopping))
        assert last_step[member] <= limits.step and 0 <= residual[member] < limits.tol
        assert relative_error(u[member] * unknowns(stencil), factorised_solve(stencil, sources[member])) < 1e-7
        # A flaw in the V-cycle would only slow the solve down.
        on_cpu = solve_natively(Method(grid, 1.0, plan[0], "fused"), stencil, sources[member], limits)
        assert iterations[member] == on_cpu.iterations


@pytest.mark.parametrize("nx", [26, 27])
def test_emulated_legs_across_tiles_and_pieces(emulated, nx, rng, monkeypatch):
    monkeypatch.setattr(legs, "_PAIRS", 8)
    monkeypatch.setattr(legs, "_ROWS", 12)
    grid, smoothing = square_cells((13, 15, nx)), smoother("red-black", 3)
    stencil = build(grid, np.exp(rng.normal(size=grid.shape)), open_sides=all_sides(3), leak=rng.random(grid.shape))
    source, coarsenings = rng.normal(size=grid.shape), plan_coarsening(grid, 1.0)

    def on_gpu(stencil, source):
        level, source = jax.tree.map(lambda array: array[None].astype(np.float32), (Level(*stencil), source))
        return cycle.v_cycle(cycle.build_hierarchy(level, coarsenings, smoothing), smoothing, source)

    def specified(stencil, source):
        return multigrid.v_cycle(multigrid.build_hierarchy(stencil, coarsenings, smoothing), smoothing, source)

    (u, product), expected = jax.jit(on_gpu)(stencil, source), jax.jit(specified)(stencil, source)
    assert relative_error(u[0], expected) < 1e-5
    assert product[0] == pytest.approx(np.vdot(source, expected), rel=1e-5)


@pytest.mark.parametrize(("dtype", "architecture"), [(np.float64, "sm_90"), (np.float32, "compute_75")])
@pytest.mark.slow
def test_nvrtc_compiles_every_kernel(dtype, architecture, monkeypatch):
    if obstacle := compiler.missing():
        pytest.skip(obstacle)
    wanted = set()
    monkeypatch.setattr("invsolve.kernels.cuda.relax._NARROWEST_FOR_STRIPS", 1)
    monkeypatch.setattr(compiler, "_load_kernel", lambda *kernel: wanted.add(kernel) or 0)
    monkeypatch.setattr("invsolve.kernels.bridge._register", lambda platform: None)

    def plan_all(source):
        grid, stopping = unit_grid(source.shape), Stopping(*jnp.asarray([1e-5, 1e-4], dtype), jnp.int32(9))
        faces, leak = discretise(grid, source).faces, source if dtype == np.float64 else None
        for order in ("jacobi", "lexicographic", "red-black"):
            relax(Sweeps(order, 20), unit_weights(grid), source[None], None)
            solve(smoother(order, source.ndim), plan_coarsening(grid, 1.0), faces, leak, source[None], stopping)

    for shape in [(12, 12), (5, 5, 5), (200, 200), (40, 40, 40)]:
        jax.eval_shape(plan_all, jax.ShapeDtypeStruct(shape, dtype))
    names = emulator.source_names()
    assert {kernel[:2] for kernel in wanted} == {(name, f) for name in names for f in emulator.functions_in(name)}
    for name, definitions in {(name, definitions) for name, _, definitions in wanted}:
        code = compiler.compile_source(name, definitions, architecture)
        assert all(function.encode() in code for function in emulator.functions_in(name))


@pytest.mark.parametrize(
    ("capabilities", "version", "early"),
    [({90, 100}, 12030, True), ({90}, 12020, False), ({89}, 13000, False), ({80, 90}, 13000, False)],
)
def test_a_launch_starts_early_only_where_its_kernel_can_wait(capabilities, version, early, monkeypatch):
    monkeypatch.setattr(compiler, "_driver_version", lambda: version)
    monkeypatch.setattr(compiler, "_capabilities", lambda: capabilities)
    monkeypatch.setattr(compiler, "_load_kernel", lambda *_: 0)
    monkeypatch.setattr("invsolve.kernels.bridge.run", lambda _, calls, *__: [calls])
    calls = relax(Sweeps("red-black", 12), unit_weights(unit_grid((24, 1000))), np.ones((1, 24, 1000)), None)
    assert [call.early for (call,) in calls] == [False, early, early]


@pytest.mark.slow
def test_the_sanitizer_is_given_every_kernel(monkeypatch):
    launched = set()

    def run(_platform, _calls, _inputs, outputs, in_place=None):
        return [np.ones(kind.shape, kind.dtype) for kind in outputs]

    monkeypatch.setattr(compiler, "_load_kernel", lambda name, function, _: launched.add((name, function)) or 0)
    monkeypatch.setattr("invsolve.kernels.bridge.run", run)
    with jax.disable_jit():
        for name in ("float32", "cubic"):  # the others repeat these kernels at more sizes
            list(WORKLOADS[name]())
    names = [*emulator.source_names(), cubic.SOURCE]
    assert launched == {(name, function) for name in names for function in emulator.functions_in(name)}
