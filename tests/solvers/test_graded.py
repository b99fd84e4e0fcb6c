"""Solves on cells of unequal widths, against direct solves."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from invsolve import solve, sweep
from invsolve.problem.grid import relative_volumes
from invsolve.problem.mesh import continued, padded
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil, discretise
from tests.hard_fields import KINDS, refined_solve, source_for
from tests.reference import relative_error
from tests.stencils import factorised_solve, finite_volumes, graded_cells, growing, matrix_sweeps, square_cells

WIDTHS = {
    "lopsided": (growing(5, 0, 14, 1.25, 0.5), growing(37, 9, 2, 1.4)),
    "padded": (growing(40, 14, 14), growing(61, 14, 14)),
    "three wells": (np.tile(growing(3, 9, 8), 2), np.tile(growing(2, 12, 11), 3)),
    "graded across": (np.ones(150), growing(1, 20, 20)),
    "3D": (growing(3, 0, 8, 1.5, 0.4), growing(4, 8, 3, 1.5), growing(7, 8, 8, 1.5)),
}
STATED = square_cells((24, 31))
MESH = padded(STATED, [(True, True), (True, False)], 1e5)
WELL = np.zeros(MESH.shape)
WELL[MESH.shape[0] // 2, -20] = 1
SHIFTS = np.geomspace(1e-14, 1e4, 7)


def rough(shape, rng, std=1.0):
    field = gaussian_filter(rng.normal(size=shape), 2)
    return np.exp(std * field / field.std())


def check_solve(name, rng, **options):
    grid = graded_cells(*WIDTHS[name])
    kappa, source = rough(grid.shape, rng), rng.normal(size=grid.shape)
    stencil, volumes = finite_volumes(WIDTHS[name], kappa)
    found = solve(source, kappa, grid=grid, **options)
    assert found.converged and not found.fallback and found.iterations <= 20
    assert relative_error(found.u, factorised_solve(stencil, source * volumes)) < 1e-7
    return found


@pytest.mark.parametrize("name", WIDTHS)
def test_a_graded_grid_takes_few_iterations(device, name, rng):
    check_solve(name, rng, backend="fused")


def test_a_lopsided_grid_in_plain_jax(device):
    plain, fused = (check_solve("lopsided", np.random.default_rng(0), backend=name) for name in ("jax", "fused"))
    assert plain.iterations == fused.iterations
    assert abs(plain.residual / fused.residual - 1) < 0.01  # so their coarse levels are the same


@pytest.mark.parametrize("solver", ["jacobi", "lexicographic"])
def test_the_other_smoothers(device, solver, rng):
    check_solve("padded", rng, backend="fused", solver=solver)


def test_sweeps(backend, rng):
    grid = graded_cells(*WIDTHS["lopsided"])
    kappa, source = rough(grid.shape, rng), rng.normal(size=grid.shape)
    stencil, volumes = finite_volumes(WIDTHS["lopsided"], kappa)
    found = sweep(source, kappa, grid=grid, sweeps=7, backend=backend)
    assert relative_error(found, matrix_sweeps(stencil, source * volumes, "red-black", 7)) < 1e-12


def shifted(kappa, shift):
    return discretise(MESH, kappa)._replace(leak=shift * relative_volumes(MESH).astype(kappa.dtype))


def check_shifts(backend, dtype, tol, allowed, rng):
    kappa = continued(MESH, rough(STATED.shape, rng, 1.5)).astype(dtype)
    solve_one = functools.partial(solve_stencil, MESH, source=WELL.astype(dtype), order="red-black", backend=backend)
    found = jax.jit(jax.vmap(lambda shift: solve_one(shifted(kappa, shift), tol=tol)))(SHIFTS.astype(dtype))
    assert found.converged.all() and not found.fallback.any()
    for u, shift in zip(found.u, SHIFTS, strict=True):
        expected = refined_solve(shifted(kappa.astype(float), shift), WELL)
        assert np.abs(u - expected).max() <= allowed * expected.max()


@pytest.mark.parametrize(("dtype", "tol", "allowed"), [(np.float64, 1e-11, 1e-11), (np.float32, None, 1e-5)])
def test_far_sides_with_any_shift(device, dtype, tol, allowed, rng):
    check_shifts("fused", dtype, tol, allowed, rng)


@pytest.mark.slow
def test_far_sides_and_3d_in_plain_jax(device, rng):
    check_shifts("jax", np.float64, 1e-11, 1e-11, rng)
    check_solve("3D", rng, backend="jax")


def test_neither_far_sides_nor_a_faint_leak_cost_iterations(device):
    stencil = shifted(np.ones(MESH.shape), 1e-14)
    assert solve_stencil(MESH, stencil, WELL, order="red-black", backend="fused").iterations <= 10


def test_a_rough_edge_continued_to_far_sides_costs_few_iterations(device, rng):
    for _ in range(5):
        stencil = shifted(continued(MESH, rough(STATED.shape, rng)), 1e-14)
        assert solve_stencil(MESH, stencil, WELL, order="red-black", backend="fused").iterations <= 20


def test_float32_is_not_trusted_along_an_endless_strip(device, rng):
    strip = padded(STATED, [(False, False), (True, True)], 1e5)
    well = np.zeros(strip.shape)
    well[5, strip.shape[1] // 2] = 1
    for std in (0.1, 0.3, 0.5, 0.7):  # too little contrast to raise a doubt
        across, along = discretise(strip, continued(strip, rough(STATED.shape, rng, std))).faces
        stencil = Stencil((across.at[0].set(0).at[-1].set(0), along), 1e-13 * relative_volumes(strip))
        single = jax.tree.map(lambda array: array.astype(np.float32), (stencil, well))
        found = solve_stencil(strip, *single, order="red-black", backend="fused")
        assert found.converged and relative_error(found.u, refined_solve(stencil, well)) < 3e-4


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "allowed"), [(np.float64, 1e-6), (np.float32, 1e-3)])
def test_hard_fields(device, dtype, allowed, rng):
    grid = graded_cells(*WIDTHS["three wells"])
    for number in range(100):
        kappa = (10.0 ** rng.integers(2, 11)) ** KINDS[number % 4](grid.shape, rng)
        (stencil, volumes), source = finite_volumes(WIDTHS["three wells"], kappa), source_for(grid.shape, rng)
        found = solve(source.astype(dtype), kappa.astype(dtype), grid=grid, backend="fused")
        u = refined_solve(stencil, source * volumes)
        assert found.converged and np.abs(found.u - u).max() <= allowed * np.abs(u).max(), number


def test_derivatives_with_far_sides(device, rng):
    """u changes with the shift by −A⁻¹ (volume × u)."""
    kappa, shift, sensor = continued(MESH, rough(STATED.shape, rng)), 1e-9, np.roll(WELL, 9, 0)

    def reading(shift):
        found = solve_stencil(MESH, shifted(kappa, shift), WELL, order="red-black", backend="fused", tol=1e-11)
        return jnp.vdot(sensor, found.u)

    u, adjoint = (refined_solve(shifted(kappa, shift), source) for source in (WELL, sensor))
    for derivative in (jax.grad, jax.jacfwd):
        found = jax.jit(derivative(reading))(shift)
        assert found == pytest.approx(-np.sum(adjoint * relative_volumes(MESH) * u), rel=1e-9)
