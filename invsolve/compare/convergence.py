"""Residual against time on −Δu = 1: plain sweeps beside multigrid with the same relaxation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.compare.timing import median_seconds
from invsolve.problem.grid import unit_grid
from invsolve.solvers.arrays import solve, sweep
from invsolve.solvers.stencil import discretise

_SWEEP_COUNTS = (10, 30, 100, 300, 1000, 3000, 10000)
_ITERATIONS = range(1, 40)
_LONGEST_SECONDS = 0.3


@dataclass(frozen=True)
class Curve:
    solver: str
    method: str
    n: int
    seconds: tuple[float, ...]
    residuals: tuple[float, ...]


def measure_convergence(solver: str, backend: str, n: int, dtype: str) -> list[Curve]:
    source = jnp.ones((n, n), dtype)
    stencil = jax.jit(partial(discretise, unit_grid((n, n))))(source)

    @jax.jit
    def residual(u: Array) -> Array:
        return jnp.linalg.norm(1 - stencil.apply(u)) / n

    def curve(method: str, run: Callable[[int], Array], efforts: Iterable[int], longest: float) -> Curve:
        points: list[tuple[float, float]] = []
        for effort in efforts:
            reached = float(residual(run(effort)))
            if points and (reached == points[-1][1] or points[-1][0] > longest):
                break
            points.append((median_seconds([partial(run, effort)])[0], reached))
        return Curve(solver, method, n, *zip(*points, strict=True))

    def sweeps(count: int) -> Array:
        return sweep(source, solver=solver, sweeps=count, backend=backend)

    def multigrid(iterations: int) -> Array:
        return solve(source, solver=solver, backend=backend, max_iterations=iterations).u

    return [
        curve("plain sweeps", sweeps, _SWEEP_COUNTS, _LONGEST_SECONDS),
        curve("multigrid", multigrid, _ITERATIONS, float("inf")),
    ]
