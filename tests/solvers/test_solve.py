import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import Grid, solve, sweep
from tests.reference import direct_solve, matrix, nodes, relative_error, slope


def smooth_kappa(n):
    y, x = nodes(n, n)
    return np.exp(2 * np.sin(5 * x + 1) * np.cos(4 * y))


@pytest.mark.parametrize("shape", [(1, 1), (23, 14), (5, 7, 6)])
def test_matches_a_direct_solve(backend, solver, shape, rng):
    source, kappa = rng.normal(size=shape), np.exp(rng.normal(size=shape))
    solution = solve(source, kappa, solver=solver, backend=backend, tol=1e-12)
    assert solution.converged and solution.backend == backend
    assert relative_error(solution.u, direct_solve(source, kappa)) < 1e-10


def test_cell_centred_grid_and_the_reported_residual(rng):
    source, kappa = rng.normal(size=(19, 40)), np.exp(rng.normal(size=(19, 40)))
    solution = solve(source, kappa, grid=Grid(nx=40, ny=19, x=(5e5, 5e5 + 300), y=(0, 70)), tol=1e-5)
    operator = matrix(kappa, lengths=(70.0, 300.0), centering="cell")
    residual = relative_error(operator @ np.ravel(solution.u), source.ravel())
    assert residual < 1e-5
    assert solution.residual == pytest.approx(residual, rel=1e-6)


@pytest.mark.parametrize("centering", ["node", "cell"])
def test_second_order_on_a_manufactured_solution(centering):
    def error(n):
        grid = Grid(nx=n, ny=n, centering=centering)
        y, x = np.meshgrid(*grid.coordinates, indexing="ij")
        kappa, u = np.exp(x + 2 * y), np.sin(np.pi * x) * np.sin(2 * np.pi * y)
        u_x = np.pi * np.cos(np.pi * x) * np.sin(2 * np.pi * y)
        u_y = 2 * np.pi * np.sin(np.pi * x) * np.cos(2 * np.pi * y)
        source = kappa * (5 * np.pi**2 * u - u_x - 2 * u_y)
        return relative_error(solve(source, kappa, grid=grid).u, u), grid.spacing[0]

    (coarse, big), (fine, small) = error(64), error(128)
    assert np.log(coarse / fine) / np.log(big / small) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("n", [100, 513])
def test_iterations_do_not_grow_with_the_grid(device, solver, n):
    solution = solve(np.ones((n, n)), smooth_kappa(n), solver=solver)
    assert solution.converged
    assert solution.iterations <= (25 if solver == "jacobi" else 12)


@pytest.mark.parametrize("shape", [(12, 700), (700, 1), (6, 40, 90)])
def test_stretched_cells_converge_quickly(shape, rng):
    solution = solve(rng.normal(size=shape))
    assert solution.converged and solution.iterations <= 15


def test_derivatives_in_both_fields(backend, rng):
    fields, direction = rng.normal(size=(2, 2, 11, 14))

    @jax.jit
    def misfit(fields):
        return jnp.sum(solve(fields[0], jnp.exp(fields[1]), backend=backend, tol=1e-13).u ** 2)

    found = np.vdot(jax.grad(misfit)(fields), direction)
    assert relative_error(found, slope(misfit, fields, direction)) < 1e-7


def test_forward_mode_second_derivatives_and_vmap(backend, rng):
    source, theta, direction = rng.normal(size=(3, 7, 9))

    def misfit(theta):
        return jnp.sum(solve(source, jnp.exp(theta), backend=backend, tol=1e-13).u ** 2)

    @jax.jit
    def derivatives(theta, direction):
        gradient = jax.grad(misfit)
        forward, over_reverse = (jax.jvp(function, (theta,), (direction,))[1] for function in (misfit, gradient))
        twice_reverse = jax.grad(lambda t: jnp.vdot(gradient(t), direction))(theta)
        return forward, over_reverse, twice_reverse, jax.vmap(gradient)(jnp.stack([theta, direction]))

    def expected(theta):
        return np.sum(direct_solve(source, np.exp(theta)) ** 2)

    forward, over_reverse, twice_reverse, both = derivatives(theta, direction)
    assert relative_error(forward, slope(expected, theta, direction)) < 1e-7
    gradient = jax.jit(jax.grad(misfit))
    curvature = slope(gradient, theta, direction)
    assert relative_error(over_reverse, curvature) < 1e-7
    assert relative_error(twice_reverse, curvature) < 1e-7
    assert relative_error(both, np.stack([gradient(theta), gradient(direction)])) < 1e-10


def test_the_hessian_in_the_source(rng):
    source = rng.normal(size=(3, 4))
    hessian = jax.jit(jax.hessian(lambda f: jnp.sum(solve(f).u ** 2) / 2))(source)
    inverse = np.linalg.inv(matrix(np.ones((3, 4))).toarray())
    assert relative_error(hessian.reshape(12, 12), inverse @ inverse) < 1e-7


def test_the_iteration_limit_is_reported_and_spoils_the_gradient(rng):
    source = rng.normal(size=(40, 40))
    solution = solve(source, max_iterations=2)
    assert not solution.converged and solution.iterations == 2 and 1e-8 < solution.residual < 1
    assert np.isnan(jax.grad(lambda f: solve(f, max_iterations=2).u.sum())(source)).all()


def test_an_adjoint_that_fails_alone_gives_nan():
    zeros = jnp.zeros((40, 40))
    assert solve(zeros, max_iterations=2).converged
    assert np.isnan(jax.grad(lambda f: solve(f, max_iterations=2).u.sum())(zeros)).all()


@pytest.mark.parametrize(("f_scale", "kappa_scale"), [(1e-13, 1.0), (1e-200, 1e-5), (1e150, 1e12)])
def test_units_do_not_matter(f_scale, kappa_scale, rng):
    source, kappa = rng.normal(size=(20, 20)), smooth_kappa(20)
    usual, scaled = solve(source, kappa), solve(f_scale * source, kappa_scale * kappa)
    assert scaled.converged and scaled.iterations == usual.iterations
    assert relative_error(np.asarray(scaled.u) * (kappa_scale / f_scale), usual.u) < 1e-12


def test_zero_gives_zero():
    zeros = jnp.zeros((20, 20))
    solution = solve(zeros)
    assert solution.converged and solution.residual == 0 and not solution.u.any()
    assert not jax.grad(lambda kappa: jnp.sum(solve(zeros, kappa).u ** 2))(zeros + 1).any()


def test_float32_converges_at_its_rounding_floor(backend):
    source, kappa = np.ones((300, 300), np.float32), smooth_kappa(300).astype(np.float32)
    solution = solve(source, kappa, backend=backend)
    assert solution.converged and solution.u.dtype == np.float32 and solution.residual > 1e-5
    assert relative_error(solution.u, solve(source.astype(float), kappa.astype(float)).u) < 1e-5


def test_bad_values_under_jit_do_not_converge():
    ones = jnp.ones((20, 20))
    assert not jax.jit(solve)(ones, ones.at[3, 3].set(-1)).converged
    assert not jax.jit(solve)(ones.at[3, 3].set(jnp.nan), ones).converged


def test_the_transpose_is_the_same_solve(backend, rng):
    weights, kappa = rng.normal(size=(23, 14)), np.exp(rng.normal(size=(23, 14)))

    def transposed(**options):
        return jax.linear_transpose(lambda f: solve(f, kappa, backend=backend, **options).u, weights)(weights)[0]

    assert relative_error(transposed(), direct_solve(weights, kappa)) < 1e-7
    assert np.isnan(transposed(max_iterations=1)).all()


@pytest.mark.parametrize(("function", "backend_name"), [(solve, "fused"), (solve, "jax"), (sweep, "jax")])
def test_float32_gradients_do_not_depend_on_the_units(device, function, backend_name, rng):
    theta, shape = rng.normal(size=(2, 9, 11)).astype(np.float32)

    @jax.jit
    def gradient(kappa, source):
        def loss(theta):
            found = function(source * shape, kappa * jnp.exp(theta), backend=backend_name)
            return jnp.mean((getattr(found, "u", found) * (kappa / source)) ** 2)

        return jax.grad(loss)(theta)

    for kappa, source in np.float32([(1e-24, 1e-20), (1e22, 1e25)]):
        assert relative_error(gradient(kappa, source), gradient(np.float32(1), np.float32(1))) < 1e-4
