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
from functools import partial
from typing import Any, BinaryIO, TypeVar

_Value = TypeVar("_Value")

_waiting: list[tuple[BinaryIO, BinaryIO]] = []  # the pipes for its call and for its answer


@contextlib.contextmanager
def standing_by(prepare: Callable[[], object]) -> Iterator[None]:
    """Forks, so enter it before any thread has started."""
    (hear, ask), (listen, answer) = os.pipe(), os.pipe()
    process = os.fork()
    for end in (hear, answer) if process else (ask, listen):
        os.close(end)
    if not process:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # without a traceback
        _serve(prepare, os.fdopen(hear, "rb"), os.fdopen(answer, "wb"))
        sys.exit()
    with os.fdopen(ask, "wb") as calls, os.fdopen(listen, "rb") as answers:
        _waiting.append((calls, answers))
        try:
            yield
        finally:
            answers.close()
            with contextlib.suppress(ProcessLookupError, ChildProcessError):  # gone already, if SIGCHLD is ignored
                if _waiting:
                    _waiting.clear()
                    os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def submit(function: Callable[..., _Value], *arguments: Any) -> Callable[[], _Value]:
    """Returns what waits for the value. With no answer from a standby, that makes the call, to raise or warn here."""
    here = partial(function, *arguments)
    if not _waiting:
        return here
    calls, answers = _waiting.pop()
    with contextlib.suppress(BrokenPipeError), calls:
        pickle.dump(here, calls, pickle.HIGHEST_PROTOCOL)

    def value() -> _Value:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(answers)
        return here()

    return value


def _serve(prepare: Callable[[], object], calls: BinaryIO, answers: BinaryIO) -> None:
    with contextlib.suppress(Exception), calls, answers, warnings.catch_warnings(record=True) as warned:
        prepare()
        value = pickle.load(calls)()
        if not warned:
            pickle.dump(value, answers)
