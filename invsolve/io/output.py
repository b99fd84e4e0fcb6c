"""Writing files so that a failure, at any moment, leaves what was there before."""

import contextlib
import errno
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from invsolve.errors import InputError
from invsolve.io.scratch import scratch_file

_LONGEST_NAME = 255  # bytes, on every common file system


def fresh_path(folder: str, stem: str, suffix: str) -> Path:
    """A name that sorts by time, and that two runs started at once will not share."""
    return Path(folder, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}{suffix}")


def figure_beside(result: Path) -> Path:
    """Only HDF5's own endings are dropped, or run.1 and run.2 would share a figure."""
    stem = result.stem if result.suffix.lower() in (".h5", ".hdf5") else result.name
    return result.parent / f"{stem}.png"


def check_writable(path: Path, inputs: Iterable[Path] = (), input_hashes: Collection[str] = ()) -> None:
    """Find out before the work, not after it, that its output cannot be written. Leaves nothing behind.

    It may be none of the `inputs`, nor have the SHA-256 of one.
    """
    try:
        target = path.resolve()
        is_input = target.is_file() and _is_among(target, inputs, input_hashes)
        if any(len(os.fsencode(part)) > _LONGEST_NAME for part in target.parts):
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        _refuse_protected(target)
        with scratch_file(next(parent for parent in target.parents if parent.exists()), b"\0"):
            pass  # an empty file would fit on a full disk
    except (OSError, ValueError, RuntimeError) as error:  # the last two: a NUL in the name, a loop of links
        raise InputError(
            f"cannot write {path}: {getattr(error, 'strerror', error)}; choose another name or folder"
        ) from error
    if is_input:
        raise InputError(f"{path} is also an input, which would be lost: choose another name")


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the earlier file or the new one, never a part. The earlier one's permissions are kept."""
    target = path.resolve()  # write through a symbolic link, not over it
    try:
        _refuse_protected(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_file(target.parent, content) as scratch:
            with contextlib.suppress(OSError):  # there is none, or the file system has no permissions
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}; what was there is unchanged"
        raise OSError(error.errno, message) from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_among(target: Path, inputs: Iterable[Path], hashes: Collection[str]) -> bool:
    if hashes and file_sha256(target) in hashes:
        return True
    # Not `Path.exists`, which fails on another user's folder: a result may come from anyone.
    return any(os.path.exists(source) and target.samefile(source) for source in inputs)  # noqa: PTH110


def _refuse_protected(target: Path) -> None:
    """Renaming needs only the folder's permission, and would replace these too."""
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "it is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "the file is read-only")
