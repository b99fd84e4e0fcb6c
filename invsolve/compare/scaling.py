"""Forward and gradient time of K sweeps against n, for each solver and backend and for plain JAX."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.compare import plain
from invsolve.compare.timing import median_seconds, timed
from invsolve.errors import is_out_of_memory
from invsolve.solvers.arrays import sweep

_PLAIN = {"jacobi": plain.jacobi, "lexicographic": plain.lexicographic, "red-black": plain.red_black}


@dataclass(frozen=True)
class Measurement:
    """One row of the table. Where `skipped` gives a reason, there are no figures."""

    solver: str
    backend: str
    n: int
    forward_seconds: float | None = None
    gradient_seconds: float | None = None
    speedup: float | None = None  # of the gradient, over the plain program's
    compile_seconds: float | None = None
    gradient_bytes: int | None = None
    gradient_error: float | None = None  # relative, against a finite difference
    skipped: str = ""


class _Prepared(NamedTuple):
    row: Measurement
    forward: Callable[[], Any]
    gradient: Callable[[], Any]


def measure_scaling(
    solver: str,
    backends: Sequence[str],
    sizes: Sequence[int],
    sweeps: int,
    dtype: str,
    budget: float,
    seed: int,
) -> Iterator[list[Measurement]]:
    """The rows for each size in turn. A series stops once one of its gradients takes over `budget` seconds."""
    stopped: dict[str, str] = {}
    for n in sizes:
        fields = np.random.default_rng(seed).random((3, n, n), np.dtype(dtype))
        ready = {}
        for backend in (name for name in ("plain", *backends) if name not in stopped):
            run = partial(sweep, solver=solver, backend=backend) if backend != "plain" else _PLAIN[solver]
            try:
                ready[backend] = _prepare(Measurement(solver, backend, n), partial(run, sweeps=sweeps), fields)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                stopped[backend] = f"out of memory at n = {n}"
        rows = {row.backend: row for row in _time_side_by_side(list(ready.values()), budget)}
        yield [rows.get(name) or Measurement(solver, name, n, skipped=stopped[name]) for name in ("plain", *backends)]
        for row in rows.values():
            if (row.gradient_seconds or 0) > budget:
                stopped[row.backend] = f"over the {budget:g} s budget at n = {n}"


def _prepare(row: Measurement, run: Callable[[Array], Array], fields: np.ndarray) -> _Prepared:
    """Compile, warm up and check one program. The row keeps the time of its first gradient."""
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
    row = replace(
        row,
        gradient_seconds=first_seconds,
        compile_seconds=forward_compile + gradient_compile,
        gradient_bytes=memory.temp_size_in_bytes + memory.output_size_in_bytes,
        gradient_error=float(error),
    )
    return _Prepared(row, partial(forward, theta), partial(gradient, theta, observed))


def _time_side_by_side(programs: list[_Prepared], budget: float) -> list[Measurement]:
    # A first run that is over the budget is too long to repeat, and too long for warming up to matter.
    seconds = {program.row.backend: program.row.gradient_seconds or 0.0 for program in programs}
    repeated = {program.row.backend: program.gradient for program in programs if seconds[program.row.backend] <= budget}
    seconds |= zip(repeated, median_seconds(list(repeated.values())), strict=True)
    forward_seconds = median_seconds([program.forward for program in programs])
    return [
        replace(
            row,
            forward_seconds=forward,
            gradient_seconds=seconds[row.backend],
            speedup=seconds["plain"] / seconds[row.backend] if "plain" in seconds else None,
        )
        for (row, _, _), forward in zip(programs, forward_seconds, strict=True)
    ]
