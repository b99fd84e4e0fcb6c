"""The native kernels against the jax backend, at sizes that need many tiles and threads."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import sweep
from invsolve.kernels.sweeps import Sweeps
from invsolve.problem.grid import unit_grid
from invsolve.solvers.stencil import discretise, unit_weights
from invsolve.solvers.sweep_primitive import relax
from tests.reference import relative_error


@pytest.mark.parametrize(
    ("shape", "count"),
    [((129, 1000), 21), ((301, 127), 70), ((3, 515), 5), ((400, 2), 2), ((34, 19, 45), 11)],
)
@pytest.mark.parametrize("uniform", [True, False])
def test_fused_agrees_with_jax(device, solver, shape, count, uniform, rng):
    """Forward from zero, and backward from a start, on a batch of two."""
    sources, starts = rng.normal(size=(2, 2, *shape))
    grid, damping = unit_grid(shape), 0.8 if solver == "jacobi" and not uniform else 1.0
    kappa = jnp.exp(rng.normal(size=shape))
    forward = Sweeps(solver, count, damping=damping)

    def run(backend, source, start):
        weights = unit_weights(grid) if uniform else discretise(grid, kappa).weights(damping)
        return jnp.stack(
            [
                relax(forward, weights, source, backend=backend),
                relax(forward.transposed(), weights, source, backend=backend),
                relax(forward.transposed(), weights, source, 1e-5 * start, backend=backend),
            ]
        )

    batched = jax.jit(jax.vmap(run, (None, 0, 0)), static_argnums=0)
    assert relative_error(batched("fused", sources, starts), batched("jax", sources, starts)) < 1e-13


@pytest.mark.parametrize("cores", [2, 3, 16])
def test_the_cpu_answer_does_not_depend_on_the_cores(solver, cores, rng, monkeypatch):
    source = jax.device_put(rng.normal(size=(300, 260)), jax.devices("cpu")[0])
    weights = unit_weights(unit_grid(source.shape))

    def run(count):
        monkeypatch.setattr("invsolve.kernels.cpu.schedule.available_cores", lambda: count)
        jax.clear_caches()
        return jax.jit(lambda f: relax(Sweeps(solver, 60), weights, f, backend="fused"))(source)

    np.testing.assert_array_equal(run(cores), run(1))


def test_calls_from_several_threads(device, solver, rng):
    sources = [jnp.asarray(source) for source in rng.normal(size=(8, 200, 200))]

    def run(source):
        return np.asarray(sweep(source, solver=solver, backend="fused"))

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, sources))
    np.testing.assert_array_equal(together, [run(source) for source in sources])
