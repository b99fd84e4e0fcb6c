"""What holds for every stencil, on seeded random shapes, spacings, masks, sides and leaks."""

from typing import NamedTuple

import jax
import numpy as np
import pytest
import scipy.ndimage

from invsolve import Grid
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil
from tests.reference import relative_error
from tests.stencils import all_sides, assemble, build, factorised_solve, unknowns


class Case(NamedTuple):
    grid: Grid
    stencil: Stencil
    order: str
    sources: np.ndarray

    def solve(self, source, backend="fused", stencil=None):
        stencil = self.stencil if stencil is None else stencil
        return solve_stencil(self.grid, stencil, source, order=self.order, backend=backend, tol=1e-12)

    def u(self, source, backend="fused"):
        outcome = self.solve(source, backend)
        assert outcome.converged
        return np.asarray(outcome.u) * unknowns(self.stencil)

    @property
    def grounding(self):
        """Each point's conductance to the sides, the fixed cells and its leak."""
        return assemble(self.stencil).sum(1).reshape(self.grid.shape)


def random_case(seed):
    rng, ndim = np.random.default_rng(seed), 2 + seed % 2
    shape = rng.integers(2, 70 if ndim == 2 else 18, ndim)
    extents = {axis: (0, n * rng.uniform(0.3, 3)) for axis, n in zip("xyz", shape[::-1], strict=False)}
    grid = Grid(**{f"n{axis}": n for axis, n in zip("xyz", shape[::-1], strict=False)}, **extents)
    islands, _ = scipy.ndimage.label(rng.random(shape) > rng.uniform(0, 0.3))
    active = islands == np.bincount(islands[islands > 0]).argmax()
    leak, fixed = 10.0 ** rng.uniform(-2, 4, shape) * (rng.random(shape) < 0.01), rng.random(shape) < 0.01
    leak.flat[active.argmax()] = 1
    sides = [side for side in all_sides(ndim) if rng.random() < 0.3]
    stencil = build(grid, np.exp(rng.normal(size=shape)), open_sides=sides, active=active, fixed=fixed, leak=leak)
    order = ("red-black", "jacobi", "lexicographic")[seed % 3]
    return Case(grid, stencil, order, rng.normal(size=(2, *shape)) * unknowns(stencil))


@pytest.fixture(params=range(12))
def case(request, device):
    return random_case(request.param)


def test_the_solve_is_the_direct_one_and_symmetric(case):
    f, g = case.sources
    assert relative_error(case.u(f), factorised_solve(case.stencil, f)) < 1e-9
    assert np.vdot(g, case.u(f)) == pytest.approx(np.vdot(f, case.u(g)), rel=1e-8)


def test_what_is_put_in_flows_out(case):
    source = np.abs(case.sources[0])
    assert np.vdot(case.grounding, case.u(source)) == pytest.approx(source.sum(), rel=1e-9)


def test_u_lies_between_the_levels_that_ground_it(case, rng):
    u = case.u(case.grounding * rng.uniform(2, 3, case.grid.shape))[unknowns(case.stencil)]
    assert 2 - 1e-9 <= u.min() <= u.max() <= 3 + 1e-9


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.slow
def test_the_operator_is_symmetric_and_the_backends_agree(device, seed):
    case = random_case(seed)
    (f, g), apply = case.sources, jax.jit(Stencil.apply)
    assert np.vdot(g, apply(case.stencil, f)) == pytest.approx(np.vdot(f, apply(case.stencil, g)), rel=1e-11)
    assert relative_error(case.u(f), case.u(f, "jax")) < 1e-9


@pytest.mark.parametrize("seed", [3, 4, 6])
def test_reverse_mode_is_the_adjoint_of_forward_mode(device, seed, rng):
    case = random_case(seed)
    inputs, weights = (case.stencil, case.sources[0]), case.sources[1]
    tangents = jax.tree.map(lambda values: values * rng.normal(size=values.shape), inputs)

    @jax.jit
    def both_modes(inputs, tangents):
        _, forward = jax.linearize(lambda stencil, f: case.solve(f, stencil=stencil).u, *inputs)
        return forward(*tangents), jax.linear_transpose(forward, *inputs)(weights)

    pushed, pulled = both_modes(inputs, tangents)
    expected = sum(jax.tree.leaves(jax.tree.map(np.vdot, pulled, tangents)))
    assert np.vdot(weights, pushed) == pytest.approx(expected, rel=1e-8)
