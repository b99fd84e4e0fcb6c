"""HDF5 files of named arrays with dimension scales, which h5py, h5dump and xarray all read."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from invsolve.errors import InputError
from invsolve.io.output import write_atomically

Dimensions = Mapping[str, tuple[str, ...]]


def write_arrays(
    path: Path, arrays: Mapping[str, np.ndarray], dimensions: Dimensions, attributes: Mapping[str, object]
) -> None:
    """`dimensions` names, for each axis of an array, the array that holds its coordinates."""
    # Built in memory: the HDF5 library does not recover cleanly from a full disk.
    image = io.BytesIO()
    with h5py.File(image, "w", track_order=True) as file:
        file.attrs.update(attributes)
        for name, values in arrays.items():
            file.create_dataset(name, data=values)
        for scale in sorted({scale for scales in dimensions.values() for scale in scales}):
            file[scale].make_scale(scale.rpartition("/")[2])
        for name, scales in dimensions.items():
            for axis, scale in zip(file[name].dims, scales, strict=True):
                axis.attach_scale(file[scale])
    write_atomically(path, image.getbuffer())


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """The file, for reading. Damage found on opening it or within the block is an InputError."""
    require_readable(path)
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        problem = "is damaged or cut short" if h5py.is_hdf5(path) else "is not an HDF5 file"
        raise InputError(f"{path} {problem}") from error


def require_readable(path: Path) -> None:
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    found: dict[str, h5py.Dataset] = {}
    file.visititems(lambda name, item: found.update({name: item}) if isinstance(item, h5py.Dataset) else None)
    return found


def scales_of(dataset: h5py.Dataset) -> tuple[str, ...]:
    """The names of the coordinates of each axis, or nothing unless every axis has them."""
    if not dataset.ndim or not all(len(axis) for axis in dataset.dims):
        return ()
    return tuple(axis[0].name.lstrip("/") for axis in dataset.dims)
