"""What a fit's answer depends on, as named texts: a checkpoint serves only the fit that has the same."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

import invsolve
from invsolve.io.checkpoint import Inputs
from invsolve.problem.rows import Rows

# These change an answer only by rounding, if at all, so a fit may go on where another machine left it.
_NO_MATTER = ("backend", "device", "devices", "title")
_READ = ("data", "source", "factor")
_HASHED, _NOT_GIVEN = "sha256:", "not given"


def fingerprint(options: Any, **contents: Any) -> Inputs:
    """A file counts by what was read from it, which is among the `contents`, and not by its name."""
    given = {name: value for name, value in vars(options).items() if name not in _READ}
    return dict(_described("", {"invsolve": invsolve.__version__, "model": options.model, **given, **contents}))


def changes(old: Inputs, new: Inputs, files: Mapping[str, Path]) -> list[str]:
    """`files` has the file that each key of the problem was read from."""

    def change(name: str) -> str:
        before, now = old.get(name, _NOT_GIVEN), new.get(name, _NOT_GIVEN)
        if not (before.startswith(_HASHED) or now.startswith(_HASHED)):
            return f"{name} (was {before}, now {now})"
        file = files.get(name.rpartition(".")[2]) or files.get(name.partition(".")[0])
        return name if file is None else f"{name} ({file})"

    return [change(name) for name in {**new, **old} if old.get(name) != new.get(name)]


def digest(*arrays: Any) -> str:
    total = hashlib.sha256()
    for values in map(np.ascontiguousarray, arrays):
        total.update(str(values.shape).encode())
        total.update(values.tobytes())
    return _HASHED + total.hexdigest()


def _described(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Rows):
        yield name, digest(*(part for column in sorted(value) for part in (column, value[column])))
    elif is_dataclass(value):
        yield from _described(name, {key.name: getattr(value, key.name) for key in fields(value)})
    elif isinstance(value, dict):
        for key in value:
            if key not in _NO_MATTER and not key.startswith("_"):
                yield from _described(f"{name}.{key}".lstrip("."), value[key])
    elif isinstance(value, np.ndarray):
        yield name, digest(value) if value.ndim else str(value.item())
    elif value is not None:
        yield name, str(np.asarray(value).tolist())
