"""Which files a result was computed from, so that it can name them and no later output replaces one."""

from collections.abc import Iterable
from pathlib import Path

from invsolve.io.output import check_writable, file_sha256
from invsolve.io.result import Result
from invsolve.problem.problem import InputFile


def just_read(path: Path, description: str = "") -> InputFile:
    """Call it at once: later the file may have been edited, or the current folder changed."""
    digest = file_sha256(path) if path.is_file() else None  # a pipe cannot be read twice
    return InputFile(path, description, path.absolute(), digest)


def check_output_of(result: Result, path: Path, also_read: Iterable[Path] = ()) -> None:
    """An input is known by its place if it has been edited since, and by its content if it has been moved."""
    places = map(Path, result.settings.get("inputs", {}).values())
    check_writable(path, [*also_read, *places], result.input_hashes.values())
