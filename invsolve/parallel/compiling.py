"""Compiling several programs at once. XLA takes a second or two over each, on one core."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from invsolve.parallel.sharding import shares


@contextmanager
def compiling() -> Iterator[Callable[..., None]]:
    """It gives `start(jitted, *arguments)`, where shapes may stand in for arrays. The block ends once all are ready.

    A later call with such arguments finds the program in JAX's cache. Across devices it would not, so nothing starts.
    """
    started: list[Future] = []

    def start(jitted: Any, *arguments: Any) -> None:
        if shares() == 1:
            started.append(pool.submit(jitted.lower(*arguments).compile))

    with ThreadPoolExecutor() as pool:
        yield start
    for each in started:
        each.result()
