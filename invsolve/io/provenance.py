"""Which files a result was computed from, so that it can name them and no later output replaces one.

Results are passed on to others, so they name no folder of the user's machine.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from invsolve.io.output import check_writable, file_sha256
from invsolve.io.result import Result
from invsolve.problem.problem import InputFile


def just_read(path: Path, description: str = "") -> InputFile:
    """Call it at once: later the file may have been edited, or the current folder changed."""
    digest = file_sha256(path) if path.is_file() else None  # a pipe cannot be read twice
    return InputFile(path, description, path.absolute(), digest)


def input_settings(inputs: Mapping[str, InputFile]) -> dict[str, Any]:
    return {
        "inputs": {key: file.place.name for key, file in inputs.items()},
        "input_places": {key: _place_hash(file.place) for key, file in inputs.items()},
    }


def without_folders(value: Any, files: Iterable[Path]) -> Any:
    """JSON in which each of these files, and any beside it, goes by its name instead of its absolute path."""
    folders = {f"{file.parent}{os.sep}" for file in files if file.is_absolute()}
    pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, sorted(folders, key=len, reverse=True)))})")

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shortened(item) for key, item in value.items()}
        if isinstance(value, list):
            return [shortened(item) for item in value]
        return pattern.sub("", value) if isinstance(value, str) else value

    return shortened(value) if folders else value


def check_output_of(result: Result, path: Path, also_read: Iterable[Path] = ()) -> None:
    """An input is known by its place if it has been edited since, and by its content if it has been moved."""
    places = list(filter(Path.is_absolute, map(Path, result.settings.get("inputs", {}).values())))  # of older results
    with contextlib.suppress(ValueError):  # a NUL in the name, which is refused below
        if _place_hash(path) in result.settings.get("input_places", {}).values():
            places.append(path)
    check_writable(path, [*also_read, *places], result.input_hashes.values())


def _place_hash(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()
