"""The converged solve on what users' problems give: closed faces, masks, fixed cells and leaks."""

import jax
import numpy as np
import pytest

from invsolve import Grid
from invsolve.solvers.implicit import solve_stencil
from tests.reference import relative_error
from tests.stencils import all_sides, build, factorised_solve, unknowns

GRID = Grid(nx=61, ny=46, x=(0, 4), y=(0, 3))
Y, X = np.meshgrid(*GRID.coordinates, indexing="ij")
KAPPA = np.exp(np.sin(2 * X + 1) * np.cos(3 * Y))
RIVER = np.abs(Y - 1.5 - 0.5 * np.sin(2 * X)) < 0.07


def solved(stencil, source, backend, grid=GRID, **options):
    return solve_stencil(grid, stencil, source, order="red-black", backend=backend, **options)


def largest_error(outcome, stencil, source):
    expected = factorised_solve(stencil, source)
    return np.abs(outcome.u - expected)[unknowns(stencil)].max() / np.abs(expected).max()


def test_fixed_cells_in_a_closed_domain(backend):
    stencil = build(GRID, KAPPA, fixed=RIVER | (np.hypot(X - 1, Y - 0.5) < 0.3))
    source = 1.0 * unknowns(stencil)
    outcome = solved(stencil, source, backend)
    assert outcome.converged and outcome.iterations <= 15
    assert largest_error(outcome, stencil, source) < 1e-7


def test_a_strong_leak_that_fills_the_source_does_not_end_the_solve_early(backend):
    stencil = build(GRID, KAPPA, leak=1e11 * RIVER)
    source = 1 + stencil.leak * X
    outcome = solved(stencil, source, backend)
    assert outcome.converged and largest_error(outcome, stencil, source) < 1e-6


@pytest.mark.parametrize("strength", [1e-2, 1e2, 1e8])
def test_many_sources_on_a_disc_grounded_in_one_cell(backend, strength, rng):
    leak = np.zeros(GRID.shape)
    leak[20, 30] = strength
    stencil = build(GRID, KAPPA, active=np.hypot(X - 2, Y - 1.5) < 1.4, leak=leak)
    sources = np.zeros((7, *GRID.shape))
    for source in sources[1:]:  # the first stays zero, and so ends long before the rest
        source.flat[rng.choice(np.flatnonzero(unknowns(stencil)), 2, replace=False)] = 1, -1
    outcomes = jax.vmap(lambda source: solved(stencil, source, backend))(sources)
    assert outcomes.converged.all() and outcomes.iterations[0] == 0 and outcomes.iterations.max() <= 12
    expected = np.array([factorised_solve(stencil, source) for source in sources])
    assert relative_error(outcomes.u * unknowns(stencil), expected) < 1e-7


def test_channels_of_high_contrast(backend, cases):
    folder, grid = cases / "channels", Grid(nx=60, ny=220, x=(0, 365.76), y=(0, 670.56))
    stencil = build(grid, np.load(folder / "permeability.npy"), open_sides=[(0, 0), (0, -1)])
    source = np.zeros(grid.shape)
    source[0] = stencil.faces[0][0]
    outcome = solved(stencil, source, backend, grid)
    assert outcome.converged and outcome.iterations <= 50
    assert np.abs(outcome.u - np.load(folder / "direct_u.npy")).max() < 1e-6


@pytest.mark.parametrize(("width", "ratio", "most"), [(1, 1.0, 20), (20, 0.1, 40)])
def test_second_order_in_3d(device, width, ratio, most):
    def error(n):
        grid = Grid(nx=n, ny=n, nz=n, x=(0, width), y=(0, width))
        z, y, x = np.meshgrid(*grid.coordinates, indexing="ij")
        waves, rates = np.pi / np.array([1, width, width]), np.array([1.0, -1 / width, 0.5 / width])
        kappa = np.exp(rates[0] * z + rates[1] * y + rates[2] * x)
        u = np.sin(waves[0] * z) * np.sin(waves[1] * y) * np.sin(waves[2] * x)
        terms = zip((ratio, 1, 1), waves, rates, (z, y, x), strict=True)
        source = kappa * u * sum(share * k * (k - rate / np.tan(k * at)) for share, k, rate, at in terms)
        stencil = build(grid, kappa, open_sides=all_sides(3), vertical_ratio=ratio)
        outcome = solved(stencil, source, "fused", grid, vertical_ratio=ratio)
        assert outcome.converged and outcome.iterations <= most
        return relative_error(outcome.u, u)

    assert np.log2(error(32) / error(64)) == pytest.approx(2, abs=0.05)
