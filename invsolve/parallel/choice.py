"""Which kind of device ends a run sooner. This does not import JAX."""

from collections.abc import Callable

# The work, as `problem/workload.py` counts it, at which a GPU repays its start. More cores hardly move it.
BREAK_EVEN = 1.8e7

before_taking_the_cpu: list[Callable[[], None]] = []  # for a program that owns its process, and so JAX's settings
