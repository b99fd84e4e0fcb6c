"""Residual against time on −Δu = 1: plain sweeps beside multigrid with the same relaxation."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.compare.timing import median_seconds
from invsolve.problem.grid import unit_grid
from invsolve.solvers.arrays import Solution, solve, sweep
from invsolve.solvers.stencil import discretise

_SWEEP_COUNTS = (10, 30, 100, 300, 1000, 3000, 10000)
_ITERATIONS = range(1, 40)
_LONGEST_SECONDS = 0.3


def measure_convergence(solver: str, backend: str, n: int, dtype: str) -> list[dict[str, Any]]:
    source = jnp.ones((n, n), dtype)
    stencil = jax.jit(partial(discretise, unit_grid((n, n))))(source)

    @jax.jit
    def residual(u: Array) -> Array:
        return jnp.linalg.norm(1 - stencil.apply(u)) / n

    def curve(method: str, run: Callable[[int], Array], efforts: Iterable[int], longest: float) -> dict[str, Any]:
        points: list[tuple[float, float]] = []
        for effort in efforts:
            reached = float(residual(run(effort)))
            if points and (reached == points[-1][1] or points[-1][0] > longest):
                break
            points.append((median_seconds([partial(run, effort)])[0], reached))
        return {"solver": solver, "method": method, "n": n, "points": points}

    def sweeps(count: int) -> Array:
        return sweep(source, solver=solver, sweeps=count, backend=backend)

    def multigrid(iterations: int) -> Solution:
        return solve(source, solver=solver, backend=backend, max_iterations=iterations)

    # A solve that is stopped just short of its end is finished by the fall-back, which is another method.
    limits = (limit for limit in _ITERATIONS if not multigrid(limit).fallback)
    return [
        curve("plain sweeps", sweeps, _SWEEP_COUNTS, _LONGEST_SECONDS),
        curve("multigrid", lambda limit: multigrid(limit).u, limits, float("inf")),
    ]
