"""The scratch file that a write goes through, and clearing up after a run that was killed in mid-write.

A writer holds a lock on its file, which the system releases however the process ends.
"""

import contextlib
import os
import platform
import secrets
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PREFIX, _SUFFIX = ".invsolve-", ".part"
_OWN_PREFIX = f"{_PREFIX}{zlib.crc32(os.fsencode(platform.node())):08x}-"
_SECONDS_TO_KEEP = 24 * 3600  # where a lock may not be seen: from another machine, or on a file system that has none


@contextlib.contextmanager
def scratch_file(folder: Path, content: bytes | memoryview) -> Iterator[Path]:
    """A new file with this content on disk. It is gone after the block, unless that renames it."""
    remove_abandoned(folder)
    with contextlib.ExitStack() as undo:
        while True:
            path = folder / f"{_OWN_PREFIX}{secrets.token_hex(6)}{_SUFFIX}"
            undo.callback(discard, path)
            with path.open("xb") as file:
                with contextlib.suppress(OSError):
                    _lock(file)
                    undo.callback(os.close, os.dup(file.fileno()))  # keeps the lock once the file is closed
                if path.exists():  # or another run took it for abandoned, just before it was locked
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                    break
        yield path


def remove_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for path in filter(os.path.isfile, folder.glob(f"{_PREFIX}*{_SUFFIX}")):
            is_old = False
            try:
                is_old = time.time() - path.stat().st_mtime > _SECONDS_TO_KEEP
                with path.open("rb") as file:
                    _lock(file)
                    if is_old or path.name.startswith(_OWN_PREFIX):
                        discard(path)
            except OSError as error:
                if is_old and not isinstance(error, BlockingIOError | PermissionError):  # there are no locks here
                    discard(path)


def discard(path: Path) -> None:
    with contextlib.suppress(OSError):  # must not hide the failure that led here
        path.unlink()


def _lock(file: BinaryIO) -> None:
    """A writer waits for its lock. A reader gets BlockingIOError while a writer has one."""
    if sys.platform == "win32":
        raise OSError("there is no flock")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH | fcntl.LOCK_NB)
