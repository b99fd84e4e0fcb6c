"""Wall-clock times of compiled programs, taken side by side."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

_ROUNDS = 5
_BURST_SECONDS = 0.02
_ENOUGH_SECONDS = 1.0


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
