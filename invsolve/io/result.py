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
from invsolve.status import Status

FORMAT_VERSION = 1
_RECORDS = ("summary", "settings", "versions", "input_hashes")  # root attributes that hold JSON


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """Everything in a result file. Get one from `fit` or `load_result`.

    `arrays` holds each dataset under its name in the file, such as "data/predicted", and `summary`
    is what `invsolve inspect --json` prints. Labels, such as "experiment", are arrays of str.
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
        if "theta" not in self.arrays:
            remedy = (
                'see its summary["estimates"]' if "estimates" in self.summary else "fit a field of the poisson model"
            )
            raise InputError(f"this result holds no estimated field θ: {remedy}")
        return self.arrays["theta"]

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """An auxiliary model's fitted values, by name."""
        group = "parameters/"
        return {name.removeprefix(group): values for name, values in self.arrays.items() if name.startswith(group)}

    @property
    def status(self) -> Status:
        """Either "converged", or why the fit stopped short."""
        return Status(self.summary["status"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the HDF5 file. If that fails, whatever was at `path` is left whole."""
        attributes: dict[str, object] = {"format_version": FORMAT_VERSION, "status": self.status.value}
        if self.settings.get("seed") is not None:
            attributes["seed"] = self.settings["seed"]
        records = {name: json.dumps(dict(getattr(self, name)), allow_nan=False) for name in _RECORDS}
        hdf5.write_arrays(Path(path), self.arrays, self.dimensions, attributes | records)

    def __repr__(self) -> str:
        return f"<Result {self.status}: {', '.join(self.arrays)}>"


def load_result(path: str | os.PathLike[str]) -> Result:
    """Read a file written by `Result.save`, `invsolve fit` or `invsolve forward`."""
    path = Path(path)
    with hdf5.opened(path) as file:
        version = file.attrs.get("format_version")
        if isinstance(version, np.integer) and version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, newer than this invsolve reads: upgrade invsolve")
        if not isinstance(version, np.integer) or not all(name in file.attrs for name in _RECORDS):
            raise InputError(f"{path} is not an invsolve result: give a file that `invsolve fit` or `forward` wrote")
        records = {name: dict(json.loads(file.attrs[name])) for name in _RECORDS}
        Status(records["summary"]["status"])  # or the file is damaged
        found = hdf5.datasets(file)
        arrays = hdf5.read_arrays(path, found)
        dimensions = {name: scales for name, item in found.items() if (scales := hdf5.scales_of(item)) and all(scales)}
        for name, scales in dimensions.items():
            if [arrays[scale].shape for scale in scales] != [(length,) for length in arrays[name].shape]:
                raise ValueError(f"{name} does not fit its coordinates")
        return Result(arrays=arrays, dimensions=dimensions, **records)
