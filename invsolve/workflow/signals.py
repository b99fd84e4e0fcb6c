"""Holding back Ctrl-C and SIGTERM until a fit has saved its work."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_ECHO_SECONDS = 1.0  # `timeout` and job schedulers send one signal both to a process and to its group


@contextlib.contextmanager
def signals_held(quiet: bool) -> Iterator[list[int]]:
    """Yields a list, which gets the first signal. A second one raises KeyboardInterrupt at once.

    Afterwards the earlier handler gets the signal, unless it would only raise KeyboardInterrupt and lose the result.
    """
    received: list[int] = []
    when = 0.0

    def hold(number: int, _frame: Any) -> None:
        nonlocal when
        if received and time.monotonic() > when + _ECHO_SECONDS:
            raise KeyboardInterrupt
        if not received:
            received.append(number)
            when = time.monotonic()
            with contextlib.suppress(OSError):  # not `print`, which this may have cut into
                os.write(2, b"" if quiet else b"\nstopping after this step; interrupt again to stop at once\n")

    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    # None is a handler from outside Python, which could not be put back.
    with handled_by(hold, [number for number, handler in earlier.items() if handler not in (signal.SIG_IGN, None)]):
        yield received
    if received and earlier[signal.Signals(received[0])] is not signal.default_int_handler:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def handled_by(handler: Any, numbers: list[signal.Signals]) -> Iterator[None]:
    """Does nothing off the main thread, where Python allows no handlers."""
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                undo.callback(signal.signal, number, signal.signal(number, handler))
        yield
