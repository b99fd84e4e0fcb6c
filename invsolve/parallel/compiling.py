"""Compiling several programs at once. XLA takes a second or two over each, on one core."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax

from invsolve.parallel.devices import default_device
from invsolve.problem.cgroups import available_cores


class Compiler:
    """Its `with` block ends once all is ready. It serves one device: across several, JAX would not find the code."""

    def __enter__(self) -> "Compiler":
        self._pool, self._started = ThreadPoolExecutor(available_cores()), list[Future]()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        for each in self._started:
            each.result()

    def compile(self, jitted: Any, *arguments: Any) -> None:
        """For a later call with such arguments. Shapes may stand in for arrays."""
        self._started.append(self._pool.submit(jitted.lower(*arguments).compile))

    def call(self, function: Callable[[], object]) -> None:
        """For code that compiles as it goes."""
        device, has_x64 = default_device(), jax.dtypes.result_type(float).itemsize == 8

        def called() -> None:
            with jax.enable_x64(has_x64), jax.default_device(device):  # each thread has settings of its own
                function()

        self._started.append(self._pool.submit(called))
