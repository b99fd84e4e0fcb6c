"""HDF5 files of named arrays with dimension scales, which h5py, h5dump and xarray all read."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.hdf5_heaps import check_heaps, check_text_lengths
from invsolve.io.inputs import first_bytes
from invsolve.io.output import write_atomically

Dimensions = Mapping[str, tuple[str, ...]]

_SPARE_BYTES, _MOST_COMPRESSION = 2**30, 10
_LABEL_BYTES = 256  # roughly, while it is a Python object


def write_arrays(
    path: Path, arrays: Mapping[str, np.ndarray], dimensions: Dimensions, attributes: Mapping[str, object]
) -> None:
    """`dimensions` names, for each axis of an array, the array that holds its coordinates.

    Where there is no such array, the axis is numbered from 0 under that name. Arrays may hold text.
    """
    scales = _scales(arrays, dimensions)
    # Built in memory: the HDF5 library does not recover cleanly from a full disk.
    image = io.BytesIO()
    # The format of HDF5 1.8 is the oldest with checksums on its metadata.
    with h5py.File(image, "w", libver=("v108", "v108"), track_order=True) as file:
        file.attrs.update(attributes)
        for name, values in {**arrays, **scales}.items():
            stored = _storable(np.asarray(values))
            can_have_checksum = stored.ndim > 0 and stored.size > 0 and stored.dtype.kind != "O"
            file.create_dataset(name, data=stored, fletcher32=can_have_checksum)
        for name in scales:
            file[name].make_scale(name.rpartition("/")[2])
        for name in (name for name in dimensions if name not in scales):
            for axis, scale in zip(file[name].dims, dimensions[name], strict=True):
                axis.attach_scale(file[scale])
    write_atomically(path, image.getbuffer())


def _scales(arrays: Mapping[str, np.ndarray], dimensions: Dimensions) -> dict[str, np.ndarray]:
    scales: dict[str, np.ndarray] = {}
    for name, axes in dimensions.items():
        for axis, length in zip(axes, np.shape(arrays[name]), strict=True):
            scale = scales.setdefault(axis, arrays.get(axis, np.arange(length)))
            if np.shape(scale) != (length,):  # HDF5 would write it, and xarray refuse the whole file
                raise ValueError(f"{name} is {length} long on {axis}, which has the shape {np.shape(scale)}")
    return scales


def _storable(values: np.ndarray) -> np.ndarray:
    """Text as UTF-8 of any length, which xarray reads as strings. A NUL would end one."""
    if values.dtype.kind not in "USO":
        return values
    texts = [text.replace("\0", "\ufffd").encode(errors="replace") for text in as_text(values).ravel().tolist()]
    return np.array(texts, dtype=h5py.string_dtype()).reshape(values.shape)


def as_text(values: np.ndarray) -> np.ndarray:
    """HDF5 hands text back as bytes."""
    items = values.ravel().tolist()
    texts = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items]
    return np.array(texts, dtype=str).reshape(values.shape)


@contextmanager
def unlocked(path: Path) -> Iterator[h5py.File]:
    """Read through Python's own file: by name, HDF5 refuses one that another program or xarray has open."""
    check_heaps(path)
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file


@contextmanager
def opened(path: Path, remedy: str = "") -> Iterator[h5py.File]:
    """The file, for reading. Damage found on opening it or within the block is an InputError."""
    first_bytes(path)
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file: {remedy or 'give the .h5 file that invsolve wrote'}")
    try:
        with unlocked(path) as file:
            yield file
    except (InputError, InvsolveWarning, MemoryError):
        raise
    except Exception as error:  # h5py raises whatever its conversions trip on
        remedy = remedy or "copy it again, or repeat the run that wrote it"
        raise InputError(f"{path} is damaged or cut short: {remedy}") from error


def datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    names: list[str] = []
    file.visit(names.append)
    return {name: item for name in names if isinstance(item := file[name], h5py.Dataset)}


def read_arrays(path: Path, found: Mapping[str, h5py.Dataset]) -> dict[str, np.ndarray]:
    """Arrays that `write_arrays` wrote. It does not compress, so they cannot be much larger than their file."""
    declared = sum(map(_memory_for, found.values()))
    if declared > _SPARE_BYTES + _MOST_COMPRESSION * path.stat().st_size:
        raise InputError(
            f"{path} declares {declared / 2**30:,.1f} GiB of arrays, far more than its own size: "
            "if it was compressed afterwards, give the original"
        )
    for item in found.values():
        require_self_contained(path, item)
    return {name: _read(path, item) for name, item in found.items()}


def _memory_for(dataset: h5py.Dataset) -> int:
    """A chunk is unpacked whole, and may be larger than its array."""
    count = (dataset.size or 0) + math.prod(dataset.chunks or [0])
    return count * (_LABEL_BYTES if dataset.dtype.kind == "O" else dataset.dtype.itemsize)


def _read(path: Path, dataset: h5py.Dataset) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        if dataset.dtype.kind == "O" and (offset := dataset.id.get_offset()) is not None:
            check_text_lengths(path, offset, dataset.size)
        return as_text(np.asarray(dataset[()]))
    if dataset.dtype.kind not in "fiubc" or dataset.shape is None:
        raise TypeError("neither numbers nor text")
    return np.asarray(dataset[()])


def require_self_contained(path: Path, dataset: h5py.Dataset) -> None:
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{path} keeps its values in other files: save a copy that holds them itself")


def scales_of(dataset: h5py.Dataset) -> tuple[str, ...]:
    """The name of each axis's coordinates, "" where it has none. Nothing, if no axis has any."""
    # Not `dataset.dims`: the library's own calls for scales trust this attribute, and crash on a damaged file.
    scales = dataset.attrs.get("DIMENSION_LIST", ())
    return tuple(dataset.file[attached[0]].name.lstrip("/") if len(attached) else "" for attached in scales)
