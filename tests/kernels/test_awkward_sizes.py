"""Every kernel at sizes that cut its vectors and tiles."""

import jax
import numpy as np
import pytest

from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.problem.grid import unit_grid
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil, unit_weights
from invsolve.solvers.sweep_primitive import relax
from tests.reference import relative_error
from tests.stencils import AWKWARD_SHAPES, all_sides, assemble, build, matrix_sweeps, square_cells, unknowns


@pytest.mark.parametrize("shape", [*AWKWARD_SHAPES, (43, 64)], ids=str)  # the last has rows of whole vectors
@pytest.mark.parametrize("uniform", [True, False])
def test_sweeps_in_both_directions(device, solver, shape, uniform, rng):
    sources, grid = rng.normal(size=(2, *shape)), unit_grid(shape)
    stencil = build(grid, np.exp(rng.normal(size=shape)), open_sides=all_sides(len(shape)))
    weights = Weights(1 / assemble(stencil).diagonal().reshape(shape), stencil.faces)
    if uniform:
        weights = unit_weights(grid)
        stencil = Stencil(tuple(map(np.full_like, stencil.faces, weights.faces)))

    @jax.jit
    @jax.vmap
    def both_ways(source):
        return [relax(Sweeps(solver, 19, reverse), weights, source, backend="fused") for reverse in (False, True)]

    for reverse, found in enumerate(both_ways(sources)):
        assert relative_error(found, [matrix_sweeps(stencil, f, solver, 19, reverse) for f in sources]) < 1e-12


@pytest.mark.parametrize("shape", AWKWARD_SHAPES, ids=str)
def test_solves(device, solver, shape, rng):
    grid, fixed = square_cells(shape), rng.random(shape) < 0.01 * (shape[0] % 4 == 1)
    stencil = build(grid, np.exp(rng.normal(size=shape)), open_sides=all_sides(len(shape))[1:], fixed=fixed)
    sources = rng.normal(size=(2, *shape)) * unknowns(stencil)
    solve = jax.vmap(lambda stencil, f: solve_stencil(grid, stencil, f, order=solver, backend="fused"), (None, 0))
    outcomes = jax.jit(solve)(stencil, sources)
    assert np.all(outcomes.converged) and np.max(outcomes.iterations) <= 30
    for u, source in zip(np.asarray(outcomes.u), sources, strict=True):
        assert relative_error(assemble(stencil) @ u.ravel(), source.ravel()) < 1e-8
