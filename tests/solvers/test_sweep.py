from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import Grid, InputError, sweep
from tests.reference import looped_sweeps, relative_error, slope

PUBLISHED = Path(__file__).parents[1] / "cases" / "sweeps"


@pytest.mark.parametrize(
    ("order", "norm", "loss"),
    [("lexicographic", "6.409859e-04", 0.1058603737419), ("red-black", "6.366981e-04", 0.1058437547047)],
)
def test_published_gradient_norms(backend, order, norm, loss):
    theta, observed = np.load(PUBLISHED / "theta.npy"), np.load(PUBLISHED / "uobs.npy")

    def misfit(theta):
        return jnp.sum((sweep(theta, solver=order, sweeps=20, backend=backend) - observed) ** 2)

    value, gradient = jax.value_and_grad(misfit)(theta)
    assert f"{np.linalg.norm(gradient):.6e}" == norm
    assert value == pytest.approx(loss, abs=1e-13)


@pytest.mark.parametrize("shape", [(1, 1), (17, 34), (4, 3, 9)])
@pytest.mark.parametrize("variable", [False, True])
def test_matches_a_plain_loop(backend, solver, shape, variable, rng):
    source = rng.normal(size=shape)
    kappa = np.exp(rng.normal(size=shape)) if variable else None
    u = sweep(source, kappa, solver=solver, sweeps=35, backend=backend)
    assert relative_error(u, looped_sweeps(source, kappa, solver, 35)) < 1e-12


def test_cell_centred_grid_with_unequal_spacing(backend, solver, rng):
    source, grid = rng.normal(size=(6, 11)), Grid(nx=11, ny=6, x=(5.0, 8.0), y=(-1.0, 1.0))
    u = sweep(source, 2.5, grid=grid, solver=solver, sweeps=7, backend=backend)
    expected = looped_sweeps(source, np.full((6, 11), 2.5), solver, 7, lengths=(2.0, 3.0), centering="cell")
    assert relative_error(u, expected) < 1e-12


@pytest.mark.parametrize("variable", [False, True])
def test_float32_stays_float32(backend, solver, variable, rng):
    source = rng.normal(size=(9, 37)).astype(np.float32)
    kappa = np.exp(rng.normal(size=source.shape)).astype(np.float32) if variable else None
    with jax.numpy_dtype_promotion("strict"):
        u = sweep(source, kappa, solver=solver, sweeps=6, backend=backend)
    assert u.dtype == np.float32
    assert relative_error(u, looped_sweeps(source, kappa, solver, 6)) < 1e-5


@pytest.mark.parametrize(("shape", "variable"), [((13, 20), False), ((4, 5, 11), True)])
def test_derivatives_in_the_source(backend, solver, shape, variable, rng):
    source, direction, target = rng.normal(size=(3, *shape))
    kappa = np.exp(rng.normal(size=shape)) if variable else None

    @jax.jit
    def misfit(f):
        return jnp.sum(jnp.sin(100 * sweep(f, kappa, solver=solver, sweeps=9, backend=backend) - target))

    @jax.jit
    def derivatives(f):
        (_, gradient), (forward, curvature) = jax.jvp(jax.value_and_grad(misfit), (f,), (direction,))
        return gradient, forward, curvature

    (gradient, forward, curvature), expected = derivatives(source), slope(misfit, source, direction)
    assert relative_error(np.vdot(gradient, direction), expected) < 1e-7
    assert relative_error(forward, expected) < 1e-7
    assert relative_error(curvature, slope(lambda f: np.asarray(derivatives(f)[0]), source, direction)) < 1e-7


@pytest.mark.parametrize(("order", "chosen"), [("jacobi", "jax"), ("lexicographic", "auto"), ("red-black", "auto")])
def test_derivative_in_the_coefficient(device, order, chosen, rng):
    source, theta, direction = rng.normal(size=(3, 7, 10))

    @jax.jit
    def misfit(theta):
        return jnp.sum(sweep(source, jnp.exp(theta), solver=order, sweeps=23, backend=chosen) ** 2)

    found = np.vdot(jax.grad(misfit)(theta), direction)
    assert relative_error(found, slope(misfit, theta, direction)) < 1e-7


def test_fused_refuses_the_derivative_in_the_coefficient():
    with pytest.raises(InputError, match="cannot differentiate plain sweeps in κ"):
        jax.grad(lambda kappa: sweep(jnp.ones((4, 4)), kappa, backend="fused").sum())(jnp.ones((4, 4)))


def test_nested_vmap_over_sources_and_coefficients(backend, solver, rng):
    sources, kappas = rng.normal(size=(5, 3, 8)), np.exp(rng.normal(size=(2, 5, 8)))
    run = partial(sweep, solver=solver, sweeps=5, backend=backend)
    found = jax.vmap(jax.vmap(run, (1, None)), (None, 0))(sources, kappas)
    expected = [[looped_sweeps(sources[:, i], kappa, solver, 5) for i in range(3)] for kappa in kappas]
    assert relative_error(found, np.array(expected)) < 1e-12


def test_hessian_is_that_of_the_linear_map(backend, solver):
    columns = np.array([looped_sweeps(unit.reshape(3, 4), None, solver, 5).ravel() for unit in np.eye(12)])
    hessian = jax.hessian(lambda f: jnp.sum(sweep(f, solver=solver, sweeps=5, backend=backend) ** 2) / 2)
    assert relative_error(hessian(jnp.ones((3, 4))).reshape(12, 12), columns @ columns.T) < 1e-12


def test_gradient_memory_does_not_grow_with_the_sweeps(backend, solver):
    def memory(count):
        gradient = jax.grad(lambda f: jnp.sum(sweep(f, solver=solver, sweeps=count, backend=backend) ** 2))
        return jax.jit(gradient).lower(jnp.ones((200, 200))).compile().memory_analysis().temp_size_in_bytes

    assert memory(1280) <= 1.01 * memory(128)


def test_no_sweeps_give_zero_and_disable_jit_works():
    assert not sweep(jnp.ones((3, 3)), sweeps=0).any()
    with jax.disable_jit():
        assert sweep(jnp.ones((1, 1)), sweeps=1)[0, 0] == 1 / 16


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.ones(4),), {}, "2D or 3D"),
        ((np.ones((0, 3)),), {}, "2D or 3D"),
        ((np.ones((3, 3), complex),), {}, "float64 or float32"),
        ((np.ones((3, 3)), np.ones((3, 4))), {}, "coefficient is 3 × 4 but source is 3 × 3"),
        ((np.ones((3, 3)), np.zeros((3, 3))), {}, "positive"),
        ((np.ones((3, 3)),), {"grid": Grid(nx=4, ny=3)}, "the grid is 3 × 4"),
        ((np.ones((3, 3)),), {"solver": "sor"}, "solver must be one of"),
        ((np.ones((3, 3)),), {"backend": "cuda"}, "backend must be one of"),
        ((np.ones((3, 3)),), {"sweeps": -1}, "sweeps must be"),
    ],
)
def test_bad_arguments(arguments, options, message):
    with pytest.raises(InputError, match=message):
        sweep(*arguments, **options)


def test_float64_is_refused_while_jax_would_round_it():
    with jax.enable_x64(False):
        with pytest.raises(InputError, match="jax_enable_x64"):
            sweep(np.ones((3, 3)))
        assert sweep(np.ones((3, 3), np.float32)).dtype == np.float32
