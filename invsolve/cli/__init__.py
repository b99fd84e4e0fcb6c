"""The `invsolve` command. NumPy is imported only once the process is set up, and JAX once the options are read."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from invsolve.cli.runtime import leave_the_gpu_alone, prepare_threads
from invsolve.parallel.choice import before_taking_the_cpu
from invsolve.parallel.standby import standing_by
from invsolve.problem.cgroups import available_cores

_END_WITH_A_FIGURE = {"fit", "forward", "sample"}


def run() -> None:
    """The console script."""
    status = 1
    atexit.register(lambda: _exit(status))  # the first to be registered is the last to run
    gc.set_threshold(500_000)  # collecting among the libraries' long-lived objects would cost over a second
    prepare_threads()  # for the second process too
    before_taking_the_cpu.append(leave_the_gpu_alone)
    draws_aside = _END_WITH_A_FIGURE.intersection(sys.argv[1:2]) and sys.platform == "linux" and available_cores() > 1
    try:
        with standing_by(_prepare_figure) if draws_aside else nullcontext():
            sys.exit(main())
    except SystemExit as ending:
        status = int(ending.code or 0)
        if not _has_more_than_memory_to_free():
            atexit.register(_exit, status)
        raise
    except KeyboardInterrupt:  # during the imports, or the wait for the second process
        status = 128 + signal.SIGINT
        raise


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    prepare_threads()
    from invsolve.cli.commands import execute

    return execute(arguments)


def _prepare_figure() -> None:
    from invsolve.outputs import prepare_figure

    prepare_figure()


def _has_more_than_memory_to_free() -> bool:
    """In their exit handlers, Matplotlib removes any temporary folder, and JAX takes leave of other processes."""
    return "matplotlib" in sys.modules or ("jax" in sys.modules and sys.modules["jax"].distributed.is_initialized())


def _exit(status: int) -> None:
    """Without freeing each module in turn, which takes as long as a small fit's solves."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)
