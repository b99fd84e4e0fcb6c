"""The result of a fit, and its file."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io import hdf5

FORMAT_VERSION = 1
_RECORDS = ("summary", "settings", "versions", "input_hashes")  # root attributes that hold JSON


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """Everything in a result file. Get one from `fit` or `load_result`.

    `arrays` holds each dataset under its name in the file, such as "data/predicted", and `summary`
    is what `invsolve inspect --json` prints.
    """

    arrays: Mapping[str, np.ndarray]
    dimensions: hdf5.Dimensions
    summary: Mapping[str, Any]
    settings: Mapping[str, Any]
    versions: Mapping[str, str]
    input_hashes: Mapping[str, str]

    @property
    def theta(self) -> np.ndarray:
        """The estimate: f, or ln κ."""
        return self.arrays["theta"]

    @property
    def status(self) -> str:
        """Either "converged", or why the fit stopped short."""
        return self.summary["status"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the HDF5 file. If that fails, whatever was at `path` is left whole."""
        attributes = {"format_version": FORMAT_VERSION, "status": self.status, "seed": self.settings["seed"]}
        records = {name: json.dumps(dict(getattr(self, name)), allow_nan=False) for name in _RECORDS}
        hdf5.write_arrays(Path(path), self.arrays, self.dimensions, attributes | records)

    def __repr__(self) -> str:
        return f"<Result {self.status}: {', '.join(self.arrays)}>"


def load_result(path: str | os.PathLike[str]) -> Result:
    """Read a file written by `Result.save` or `invsolve fit`."""
    with hdf5.opened(Path(path)) as file:
        version = file.attrs.get("format_version")
        if isinstance(version, np.integer) and version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, newer than this invsolve reads: upgrade invsolve")
        try:
            records = {name: dict(json.loads(file.attrs[name])) for name in _RECORDS}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not an invsolve result: those are written by `invsolve fit`") from error
        found = hdf5.datasets(file)
        dimensions = {name: scales for name, dataset in found.items() if (scales := hdf5.scales_of(dataset))}
        return Result(
            arrays={name: np.asarray(item[()]) for name, item in found.items()},
            dimensions=dimensions,
            **records,
        )
