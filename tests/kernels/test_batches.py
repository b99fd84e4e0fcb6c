"""A batch of stencils, each with several sources, at sizes on both sides of what one GPU block can solve."""

import jax
import numpy as np
import pytest

from invsolve.solvers.implicit import solve_stencil
from tests.reference import relative_error
from tests.stencils import all_sides, assemble, build, square_cells


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize(
    ("shape", "count"), [((19, 22), 300), ((9, 12, 11), 3), ((131, 150), 3), ((29, 37, 58), 3), ((23, 60, 35), 2)]
)
def test_each_member_solves_its_own_equation(device, solver, shape, count, rng):
    """The first κ is NaN, which must not reach the others."""
    grid, sides = square_cells(shape), all_sides(len(shape))[1:]
    kappas = [np.exp(rng.normal(size=shape) + 9 * rng.normal()) for _ in range(count)]
    stencils = [build(grid, kappa, open_sides=sides, leak=kappa * rng.random(shape)) for kappa in kappas]
    stacked, sources = jax.tree.map(lambda *each: np.stack(each), *stencils), rng.normal(size=(2, *shape))
    stacked.faces[0][0] = np.nan
    one = jax.vmap(lambda stencil, f: solve_stencil(grid, stencil, f, order=solver, backend="fused"), (None, 0))
    found = jax.device_get(jax.jit(jax.vmap(one, (0, None)))(stacked, sources))
    assert not found.converged[0].any() and found.converged[1:].all()
    assert not found.fallback[1:].any() and found.iterations[1:].max() <= 30
    for stencil, u in zip(stencils[1:], found.u[1:], strict=True):
        assert relative_error(assemble(stencil) @ u.reshape(2, -1).T, sources.reshape(2, -1).T) < 1e-8
