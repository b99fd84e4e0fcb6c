"""Forward and gradient time of K sweeps against n, for each solver and backend and for plain JAX."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.compare import plain
from invsolve.compare.timing import Measurement, Prepared, measure_series, timed
from invsolve.solvers.arrays import sweep

_PLAIN = {"jacobi": plain.jacobi, "lexicographic": plain.lexicographic, "red-black": plain.red_black}


def measure_scaling(
    solver: str, backends: Sequence[str], sizes: Sequence[int], sweeps: int, dtype: str, budget: float, seed: int
) -> Iterator[list[Measurement]]:
    def prepare(backend: str, n: int) -> Prepared:
        run = partial(sweep, solver=solver, backend=backend) if backend != "plain" else _PLAIN[solver]
        return _prepare(partial(run, sweeps=sweeps), np.random.default_rng(seed).random((3, n, n), np.dtype(dtype)))

    return measure_series(solver, ["plain", *backends], sizes, budget, prepare)


def _prepare(run: Callable[[Array], Array], fields: np.ndarray) -> Prepared:
    """Compile, warm up and check one program."""
    theta, direction, other = map(jnp.asarray, fields)

    def misfit(theta: Array, observed: Array) -> Array:
        return jnp.sum((run(theta) - observed) ** 2)

    forward_compile, forward = timed(lambda: jax.jit(run).lower(theta).compile())
    gradient_compile, gradient = timed(lambda: jax.jit(jax.grad(misfit)).lower(theta, theta).compile())
    observed = jax.block_until_ready(forward(other / 2))
    first_seconds, found = timed(lambda: gradient(theta, observed))

    # The misfit is quadratic, so a central difference is exact however long its step.
    ahead, behind = (np.sum(np.square(forward(theta + step * direction) - observed, dtype=float)) for step in (1, -1))
    error = abs(np.vdot(np.asarray(found, float), fields[1]) / ((ahead - behind) / 2) - 1)
    memory = gradient.memory_analysis()
    figures = {
        "compile_seconds": forward_compile + gradient_compile,
        "gradient_bytes": memory.temp_size_in_bytes + memory.output_size_in_bytes,
        "gradient_error": float(error),
    }
    return Prepared(partial(forward, theta), partial(gradient, theta, observed), first_seconds, figures)
