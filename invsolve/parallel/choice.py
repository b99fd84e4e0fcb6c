"""Which kind of device ends a run sooner. This does not import JAX."""

import math
from collections.abc import Callable

from invsolve.problem.cgroups import available_cores

_BREAK_EVEN = 1e7  # the work, as `problem/workload.py` counts it, that one core does while a GPU starts

before_taking_the_cpu: list[Callable[[], None]] = []  # for a program that owns its process, and so JAX's settings


def is_small(work: float) -> bool:
    """Whether the CPU would be done first. Small arrays keep only some of many cores busy."""
    return work < _BREAK_EVEN * math.sqrt(available_cores())
