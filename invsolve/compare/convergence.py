"""Residual against time on −Δu = 1: plain sweeps beside multigrid with the same relaxation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.compare.timing import timed
from invsolve.problem.grid import unit_grid
from invsolve.solvers.arrays import sweep
from invsolve.solvers.conjugate_gradients import conjugate_gradients
from invsolve.solvers.implicit import DEFAULT_TOLERANCE
from invsolve.solvers.multigrid import build_hierarchy, smoother, v_cycle
from invsolve.solvers.stencil import Stencil, discretise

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
    source, grid, tol = jnp.ones((n, n), dtype), unit_grid((n, n)), DEFAULT_TOLERANCE[dtype]
    stencil, smoothing = jax.jit(partial(discretise, grid))(source), smoother(solver, 2)

    @jax.jit
    def residual(u: Array) -> Array:
        return jnp.linalg.norm(1 - stencil.apply(u)) / n

    @jax.jit
    def multigrid(operator: Stencil, f: Array, iterations: int) -> Array:
        precondition = partial(v_cycle, build_hierarchy(grid, operator, smoothing), smoothing, backend)
        return conjugate_gradients(operator, precondition, f, tol, iterations).u

    def curve(method: str, run: Callable[[int], Array], efforts: Iterable[int], longest: float) -> Curve:
        points: list[tuple[float, float]] = []
        for effort in efforts:
            reached = float(residual(run(effort)))
            if points and (reached == points[-1][1] or points[-1][0] > longest):
                break
            points.append((min(timed(partial(run, effort))[0] for _ in range(2)), reached))
        return Curve(solver, method, n, *zip(*points, strict=True))

    def sweeps(count: int) -> Array:
        return sweep(source, solver=solver, sweeps=count, backend=backend)

    return [
        curve("plain sweeps", sweeps, _SWEEP_COUNTS, _LONGEST_SECONDS),
        curve("multigrid", partial(multigrid, stencil, source), _ITERATIONS, float("inf")),
    ]
