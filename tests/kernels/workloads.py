"""Calls of every CUDA kernel at awkward sizes, for a checker to watch. A workload yields each call that it finishes."""

import functools
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np

from invsolve.auxiliary.cubic import cuda as cubic
from invsolve.auxiliary.cubic.passes import Pass
from invsolve.kernels.cuda.multigrid.solve import solve as solve_stencils
from invsolve.kernels.cuda.relax import relax, strip_shapes, tile_shape
from invsolve.kernels.multigrid import Stopping
from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.problem.choices import SOLVERS
from invsolve.problem.grid import unit_grid
from invsolve.solvers.coarsening import plan_coarsening
from invsolve.solvers.multigrid import smoother
from invsolve.solvers.stencil import unit_weights
from tests.stencils import (
    AWKWARD_SHAPES,
    all_sides,
    assemble,
    build,
    finite_volumes,
    graded_cells,
    growing,
    square_cells,
)


def solve(smoothing, coarsenings, *operands):
    """u for two copies of a stencil, by the kernels for large grids and then, if it is small, by its own."""
    operands = jax.tree.map(lambda operand: jnp.stack([operand] * 2), operands)
    with patch("invsolve.kernels.cuda.multigrid.small.ROOM", 0):
        as_large = solve_stencils(smoothing, coarsenings, *operands)[0]
    return jnp.stack([as_large, solve_stencils(smoothing, coarsenings, *operands)[0]])


def _one_step(dtype):
    return Stopping(dtype(1e-8), dtype(1e-7), np.int32(1))


def sweeps_and_solves(order, dtype=np.float64, shapes=AWKWARD_SHAPES):
    for shape in shapes:
        rng, grid = np.random.default_rng(0), square_cells(shape)
        sources, leak = rng.normal(size=(2, *shape)).astype(dtype), rng.random(shape) * (shape[0] % 4 == 1)
        stencil = build(grid, np.exp(rng.normal(size=shape)), open_sides=all_sides(len(shape)), leak=leak)
        faces, leak = jax.tree.map(lambda array: array.astype(dtype), stencil)
        varying = Weights(1 / assemble(stencil).diagonal().reshape(shape).astype(dtype), faces)
        for weights, reverse in ((unit_weights(unit_grid(shape)), True), (varying, False)):
            assert np.isfinite(relax(Sweeps(order, 11, reverse), weights, sources, None)).all()
        method, one_step = (smoother(order, len(shape)), plan_coarsening(grid, 1.0)), _one_step(dtype)
        assert np.isfinite(solve(*method, faces, leak, sources, one_step)).all()
        yield order, shape


def single_precision():
    for order in SOLVERS:
        yield from sweeps_and_solves(order, np.float32, [(2, 3), (24, 1000), (67, 131), (5, 9, 7)])


def graded():
    for widths in [(growing(9, 4, 0), growing(50, 7, 12)), (growing(3, 0, 4), growing(4, 5, 2), growing(21, 6, 6))]:
        grid = graded_cells(*widths)
        (faces, _), volumes = finite_volumes(widths, np.ones(grid.shape))
        method = smoother("red-black", len(widths)), plan_coarsening(grid, 1.0)
        assert np.isfinite(solve(*method, faces, volumes, np.ones((2, *grid.shape)), _one_step(np.float64))).all()
        yield (grid.shape,)


def planes():
    """Several tiles and pieces, with rows of odd and of even length."""
    yield from sweeps_and_solves("red-black", shapes=[(13, 35, 41), (12, 33, 34)])


def large_tiles():
    """The tiles and strips that large grids get, on grids small enough for racecheck."""
    for side in (500, 1024, 4096):
        with (
            patch("invsolve.kernels.cuda.relax.tile_shape", lambda *kind, n=side: tile_shape(*kind[:2], n, n)),
            patch("invsolve.kernels.cuda.relax.strip_shapes", lambda _, n=side: strip_shapes(n * n)),
        ):
            for shape in [(127, 131), (129, 130), (24, 1000), (31, 1001)]:
                weights = unit_weights(unit_grid(shape))
                for order in SOLVERS:
                    assert np.isfinite(relax(Sweeps(order, 29), weights, np.ones((1, *shape)), None)).all()
                yield side, shape


def cubic_passes():
    for shape in [(1, 1, 1), (1, 2, 3), (3, 3, 3), (2, 17, 9, 35), (3, 127, 129)]:
        for dtype in (np.float64, np.float32):
            for which, inputs in ((Pass.FORWARD, 2), (Pass.TANGENT, 4), (Pass.BACKWARD, 3)):
                assert np.isfinite(np.stack(cubic.run(which, *np.ones((inputs, *shape), dtype)))).all()
        yield (shape,)


WORKLOADS = {order: functools.partial(sweeps_and_solves, order) for order in SOLVERS}
WORKLOADS |= {"planes": planes}
WORKLOADS |= {"float32": single_precision, "graded": graded, "large-tiles": large_tiles, "cubic": cubic_passes}
