"""A second process that makes slow imports on an idle core, and then stands by for the one call that needs them.

A thread would gain nothing, since an import holds Python's lock.
"""

import contextlib
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple


class _Standby(NamedTuple):
    process: int
    calls: BinaryIO


_waiting: list[_Standby] = []


@contextlib.contextmanager
def standing_by(prepare: Callable[[], object]) -> Iterator[None]:
    """Forks, so enter it before any thread has started."""
    theirs, ours = os.pipe()
    if not (process := os.fork()):
        os.close(ours)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # without a traceback
        sys.exit(_serve(prepare, theirs))
    os.close(theirs)
    _waiting.append(_Standby(process, os.fdopen(ours, "wb")))
    try:
        yield
    finally:
        if _waiting:
            os.kill(process, signal.SIGKILL)
            _has_succeeded(_waiting.pop())


def call(function: Callable[..., object], *arguments: Any) -> None:
    """For what it writes. Unless a process stands by and succeeds, it runs here, where it can raise and warn."""
    if _waiting:
        with contextlib.suppress(BrokenPipeError):
            pickle.dump((function, arguments), _waiting[0].calls, pickle.HIGHEST_PROTOCOL)
        if _has_succeeded(_waiting.pop()):
            return
    function(*arguments)


def _has_succeeded(standby: _Standby) -> bool:
    with contextlib.suppress(BrokenPipeError):
        standby.calls.close()
    with contextlib.suppress(ChildProcessError):  # whoever started this program had SIGCHLD ignored
        return os.waitpid(standby.process, 0)[1] == 0
    return False


def _serve(prepare: Callable[[], object], calls: int) -> int:
    """The exit status."""
    with contextlib.suppress(Exception), os.fdopen(calls, "rb") as stream:
        with warnings.catch_warnings(record=True) as warned:
            prepare()
            function, arguments = pickle.load(stream)
            function(*arguments)
        return 1 if warned else 0
    return 1
