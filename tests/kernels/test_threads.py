"""Answers depend neither on how many cores share a call, nor on other calls."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import solve, sweep
from tests.stencils import graded_cells, growing


@pytest.fixture
def fresh_plans():
    yield
    jax.clear_caches()


def sweep_and_solve(solver, source, kappa):
    options = {"solver": solver, "backend": "fused"}
    return np.asarray([sweep(source, sweeps=60, **options), solve(source, kappa, **options).u])


def test_the_cpu_answer_does_not_depend_on_the_cores(solver, rng, monkeypatch, fresh_plans):
    source, theta = jax.device_put(rng.normal(size=(2, 300, 260)), jax.devices("cpu")[0])

    def run(cores):
        monkeypatch.setattr("invsolve.kernels.cpu.schedule.available_cores", lambda: cores)
        jax.clear_caches()
        graded = solve(source, grid=graded_cells(growing(280, 11, 9), growing(245, 6, 9)), solver=solver).u
        return [*sweep_and_solve(solver, source, jnp.exp(theta)), graded]

    alone = run(1)
    for cores in (3, 16):
        np.testing.assert_array_equal(run(cores), alone)


@pytest.mark.parametrize(("shape", "kappas", "sharing"), [((37, 50), 13, 3), ((21, 30, 33), 2, 1)])
def test_a_batch_gives_each_members_own_answer(shape, kappas, sharing, rng, monkeypatch, fresh_plans):
    """The first κ is NaN, which must not reach those that use its workspace next."""
    kappa = np.exp(rng.normal(size=(kappas, *shape)) + 5 * rng.normal(size=(kappas, *[1] * len(shape))))
    kappa[0] = np.nan
    kappa, sources = jax.device_put((kappa, rng.normal(size=(sharing, *shape))), jax.devices("cpu")[0])

    def run(source, kappa):
        return solve(source, kappa, backend="fused").u

    alone = np.array([[run(source, each) for source in sources] for each in kappa[1:]])
    for cores in (1, 5):
        monkeypatch.setattr("invsolve.kernels.cpu.schedule.available_cores", lambda cores=cores: cores)
        jax.clear_caches()
        np.testing.assert_array_equal(jax.vmap(jax.vmap(run, (0, None)), (None, 0))(sources, kappa)[1:], alone)


def test_calls_from_several_threads(device, solver, rng):
    """The first calls come from the threads, so they also compile side by side."""
    pairs = [(jnp.asarray(source), jnp.exp(theta)) for source, theta in rng.normal(size=(8, 2, 200, 200))]
    pairs = jax.device_put(pairs, jax.devices(device)[0])
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pair: sweep_and_solve(solver, *pair), pairs))
    np.testing.assert_array_equal(together, [sweep_and_solve(solver, *pair) for pair in pairs])
