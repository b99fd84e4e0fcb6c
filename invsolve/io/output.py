"""Writing files so that a failure, at any moment, leaves what was there before."""

import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path

from invsolve.errors import InputError


def fresh_path(folder: str, stem: str, suffix: str) -> Path:
    """A name that sorts by time, and that two runs started at once will not share."""
    return Path(folder, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}{suffix}")


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Find out before the work, not after it, that its output cannot be written."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is a folder or a device; give a file's name")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is also an input, which would be lost: choose another name")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        probe = _scratch_in(folder)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    path = path.resolve()  # write through a symbolic link, not over it
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_in(path.parent)
    try:
        with scratch.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _scratch_in(folder: Path) -> Path:
    return folder / f".invsolve-{secrets.token_hex(6)}.part"
