"""Wall-clock times of compiled programs, taken side by side."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from invsolve.errors import is_out_of_memory
from invsolve.solvers.backends import choose_backend

_ROUNDS = 5
_BURST_SECONDS = 0.02
_ENOUGH_SECONDS = 1.0


@dataclass(frozen=True)
class Measurement:
    """One row of the table. Where `skipped` gives a reason, there are no figures."""

    group: str  # the solver, or the device
    backend: str
    n: int
    forward_seconds: float | None = None
    gradient_seconds: float | None = None
    speedup: float | None = None  # of the gradient, over the plain program's
    compile_seconds: float | None = None
    gradient_bytes: int | None = None
    gradient_error: float | None = None  # relative, against a finite difference
    skipped: str = ""


class Prepared(NamedTuple):
    """Two programs that have run once."""

    forward: Callable[[], Any]
    gradient: Callable[[], Any]
    first_seconds: float  # of the gradient
    figures: Mapping[str, Any]  # for its Measurement


def backends_to_time(backend: str, device: jax.Device) -> list[str]:
    """The fastest comes last."""
    chosen = choose_backend(backend, device)
    return list(dict.fromkeys(["jax", chosen])) if backend == "auto" else [chosen]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    value = jax.block_until_ready(work())
    return time.perf_counter() - began, value


def median_seconds(programs: Sequence[Callable[[], Any]]) -> list[float]:
    """The programs must have run once already. They take turns, so a busy spell slows them all alike."""
    samples: list[list[float]] = [[] for _ in programs]
    for _ in range(_ROUNDS):
        for program, times in zip(programs, samples, strict=True):
            goal = min(sum(times) + _BURST_SECONDS, _ENOUGH_SECONDS)
            while sum(times) < goal:
                times.append(timed(program)[0])
    return [statistics.median(times) for times in samples]


def measure_series(
    group: str, backends: Sequence[str], sizes: Sequence[int], budget: float, prepare: Callable[[str, int], Prepared]
) -> Iterator[list[Measurement]]:
    """The rows for each size in turn. A backend stops once one of its gradients takes over `budget` seconds."""
    stopped: dict[str, str] = {}
    for n in sizes:
        ready = {}
        for backend in (name for name in backends if name not in stopped):
            try:
                ready[backend] = prepare(backend, n)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                stopped[backend] = f"out of memory at n = {n:,}"
        # A first run that is over the budget is too long to repeat, and too long for warming up to matter.
        seconds = {name: programs.first_seconds for name, programs in ready.items()}
        repeated = [name for name in ready if seconds[name] <= budget]
        seconds |= zip(repeated, median_seconds([ready[name].gradient for name in repeated]), strict=True)
        rows = {name: Measurement(group, name, n, skipped=reason) for name, reason in stopped.items()}
        for name, forward in zip(ready, median_seconds([each.forward for each in ready.values()]), strict=True):
            speedup = seconds["plain"] / seconds[name] if "plain" in seconds else None
            rows[name] = Measurement(group, name, n, forward, seconds[name], speedup, **ready[name].figures)
            if seconds[name] > budget:
                stopped[name] = f"over the {budget:g} s budget at n = {n:,}"
        yield [rows[name] for name in backends]
