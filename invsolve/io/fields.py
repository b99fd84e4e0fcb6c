"""Reading a 2D field from a .npy, HDF5 or CSV file. The content decides which, not the suffix."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from invsolve.errors import InputError
from invsolve.io import hdf5
from invsolve.io.text_grid import read_text_grid
from invsolve.problem.checks import describe_shape
from invsolve.problem.options import FEWEST_POINTS

_NO_DATA_CODES = (-99999.0, -9999.0, -999.0, 9999.0)


class FieldFile(NamedTuple):
    path: Path
    dataset: str | None

    @classmethod
    def named(cls, name: str | os.PathLike[str]) -> "FieldFile":
        """`FILE`, or `FILE:DATASET` for one dataset of an HDF5 file."""
        path, colon, dataset = os.fspath(name).rpartition(":")
        if colon and not os.path.exists(name) and os.path.isfile(path):  # noqa: PTH110, PTH113 (these never raise)
            return cls(Path(path), dataset.lstrip("/"))
        return cls(Path(name), None)

    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def read_field(file: FieldFile, usual_names: Sequence[str]) -> np.ndarray:
    """Float64, indexed [y, x], NaN for gaps. In HDF5, the first of `usual_names` or else the only 2D dataset."""
    path = file.path
    hdf5.require_readable(path)
    if h5py.is_hdf5(path):
        values = _read_hdf5(file, usual_names)
    elif file.dataset is not None:
        raise InputError(f"{path} is not an HDF5 file, so it has no dataset {file.dataset!r}")
    else:
        with path.open("rb") as stream:
            is_npy = stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
        values = _read_npy(path) if is_npy else read_text_grid(path)
    _refuse_no_data_codes(path, values)
    return values


def _checked(path: Path, stored: np.ndarray | h5py.Dataset) -> np.ndarray:
    if stored.dtype.kind not in "fiu":
        raise InputError(f"{path} must hold real numbers, not {stored.dtype}")
    if stored.ndim != 2 or min(stored.shape) < FEWEST_POINTS:
        raise InputError(
            f"{path} holds {describe_shape(stored.shape or ())} values, but a field is a 2D grid "
            f"with at least {FEWEST_POINTS} rows (y) and {FEWEST_POINTS} columns (x)"
        )
    return np.array(stored, dtype=float, order="C")


def _read_npy(path: Path) -> np.ndarray:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header raises whatever NumPy's parser trips on
        raise InputError(f"{path} is cut short, damaged, or not a plain array of numbers") from error
    return _checked(path, stored)


def _read_hdf5(source: FieldFile, usual_names: Sequence[str]) -> np.ndarray:
    path = source.path
    with hdf5.opened(path) as file:
        found = hdf5.datasets(file)
        grids = [name for name, dataset in found.items() if dataset.ndim == 2]
        candidates = [name for name in usual_names if name in found][:1] or grids or list(found)
        if source.dataset is not None:
            candidates = [source.dataset] if source.dataset in found else []
        if len(candidates) != 1:
            listed = ", ".join(grids or found) or "none"
            raise InputError(f"name the dataset to read as {path}:NAME (the file has: {listed})")
        dataset = found[candidates[0]]
        values = _checked(path, dataset)
        # NetCDF-4 files are HDF5, and mark gaps and packed values in attributes.
        for marker in ("_FillValue", "missing_value"):
            values[np.isin(values, dataset.attrs.get(marker, []))] = np.nan
        values = values * dataset.attrs.get("scale_factor", 1.0) + dataset.attrs.get("add_offset", 0.0)
        return _ascending(values, [found[name] for name in hdf5.scales_of(dataset)], "MATLAB_class" in dataset.attrs)


def _ascending(values: np.ndarray, scales: list[h5py.Dataset], column_major: bool) -> np.ndarray:
    """In the order [y, x], both ascending, as far as the file says what its order is."""
    for axis, scale in enumerate(scales):
        if scale.dtype.kind in "fiu" and scale[0] > scale[-1]:
            values = np.flip(values, axis)
    x_first = [scale.name.rpartition("/")[2].lower() for scale in scales] == ["x", "y"]
    return values.T if x_first or column_major else values


def _refuse_no_data_codes(path: Path, values: np.ndarray) -> None:
    for code in _NO_DATA_CODES:
        others = np.abs(values[(values != code) & np.isfinite(values)])
        if (values == code).any() and others.size and others.max() < abs(code) / 2:
            raise InputError(f"{path} holds {code:g}, which looks like a code for no data: write NaN for gaps")
