"""Reading a 2D or 3D field from a file. The content decides the format, not the suffix."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import read_text
from invsolve.io.inputs import first_bytes, quoted, refusing_damage, require_modest_file, split_name
from invsolve.io.rasters.esri import is_esri, read_esri
from invsolve.io.rasters.geojson import is_json
from invsolve.io.rasters.hdf5_files import hdf5_variables
from invsolve.io.rasters.labelled import ORDER_IN_DOUBT, read_labelled
from invsolve.io.rasters.matlab import matlab_variables
from invsolve.io.rasters.netcdf import netcdf_variables
from invsolve.io.rasters.numpy_files import npy_variables, npz_variables
from invsolve.io.rasters.placement import is_even, lies_on, placed_on, with_axes
from invsolve.io.rasters.points import point_headers, read_points
from invsolve.io.rasters.raster import Raster, describe_extent
from invsolve.io.rasters.variables import Variable
from invsolve.io.text_grid import read_text_grid
from invsolve.problem.checks import describe_shape
from invsolve.problem.crs import require_same_crs
from invsolve.problem.grid import Grid, unit_grid
from invsolve.problem.options import FEWEST_POINTS

_FORMATS = ".npy, .npz, HDF5, NetCDF, MATLAB (v5 or later), CSV, ESRI ASCII or GeoTIFF, or polygons as GeoJSON"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OF_NAMED_ARRAYS = (  # by how the file begins
    (b"\x93NUMPY", "NumPy .npy", npy_variables),
    (b"PK\x03\x04", "NumPy .npz", npz_variables),
    ((b"CDF\x01", b"CDF\x02", b"CDF\x05"), "classic NetCDF", netcdf_variables),
    (b"MATLAB 5", "MATLAB v5", matlab_variables),
    (b"MATLAB 7", "MATLAB v7.3", hdf5_variables),
)


class FieldFile(NamedTuple):
    path: Path
    dataset: str | None

    @classmethod
    def named(cls, name: str | os.PathLike[str]) -> "FieldFile":
        """`FILE`, or `FILE:NAME` for one variable, band or column of it."""
        path, dataset = split_name(name)
        return cls(path, dataset and dataset.lstrip("/"))


def read_raster(file: FieldFile, usual_names: Sequence[str] = ()) -> Raster:
    """Of several variables, the one that `file` names, or the first of `usual_names`, or the only field."""
    return _read(file, usual_names, None)


def read_field_on(
    grid: Grid, file: FieldFile, usual_names: Sequence[str] = (), crs_origin: object = "the grid"
) -> Raster:
    """As `read_raster`, and refused unless it has the grid's shape and, if it has them, its extent and its CRS."""
    raster = _read(file, usual_names, grid.shape[-2:])
    require_same_crs(file.path, raster.crs, crs_origin, grid.crs)
    raster = placed_on(file.path, raster, grid)
    is_bare_cube = grid.nx == grid.ny == grid.nz and not describe_extent(raster.coordinates)
    if is_bare_cube and first_bytes(file.path).startswith(b"MATLAB"):  # whose users put the layers last
        warn(f"{file.path}: {ORDER_IN_DOUBT.format('z, y, x')}")
    return raster


def read_field(file: FieldFile, usual_names: Sequence[str]) -> np.ndarray:
    """A 2D field for the interior nodes of the unit square."""
    raster = with_axes(read_raster(file, usual_names), 2)
    shape = raster.values.shape
    if len(shape) != 2 or min(shape) < FEWEST_POINTS:
        raise InputError(
            f"{file.path} holds {describe_shape(shape)} values, but this needs a 2D grid with at least "
            f"{FEWEST_POINTS} rows (y) and {FEWEST_POINTS} columns (x): for anything else, write a problem file"
        )
    if not all(map(is_even, raster.coordinates)):
        raise InputError(f"{file.path} has unevenly spaced coordinates: resample it onto an even grid")
    if not lies_on(raster.coordinates, unit_grid(shape)):
        warn(
            f"{file.path} has {describe_extent(raster.coordinates)}, but is taken as the interior nodes of the "
            "unit square: to keep its coordinates, write a problem file"
        )
    return raster.values


@contextmanager
def named_arrays(path: Path) -> Iterator[tuple[str, Mapping[str, Variable]] | None]:
    """The name of the file's format and its arrays, if it is a file of named arrays."""
    start = first_bytes(path)
    require_modest_file(path)
    formats = [(form, opened) for magic, form, opened in _OF_NAMED_ARRAYS if start.startswith(magic)]
    if not formats and not h5py.is_hdf5(path):
        yield None
        return
    form, opened = formats[0] if formats else ("HDF5 or NetCDF-4", hdf5_variables)
    with refusing_damage(path, f"{form} file"), opened(path) as variables:
        yield form, variables


def _read(file: FieldFile, usual_names: Sequence[str], expected: tuple[int, ...] | None) -> Raster:
    with np.errstate(all="ignore"):  # what overflows is infinite, and the problem's own checks name it
        return _read_binary(file, usual_names) or _read_text(file, usual_names, expected)


def _read_binary(file: FieldFile, usual_names: Sequence[str]) -> Raster | None:
    if first_bytes(path := file.path).startswith(_TIFF):
        from invsolve.io.rasters.geotiff import read_geotiff  # GDAL is slow to load

        require_modest_file(path)
        return read_geotiff(path, file.dataset, usual_names)
    with named_arrays(path) as found:
        if found and "" in found[1]:
            _refuse_name(file)
        return found and read_labelled(path, *found, file.dataset, usual_names)


def _read_text(file: FieldFile, usual_names: Sequence[str], expected: tuple[int, ...] | None) -> Raster:
    if is_json(file.path):
        raise InputError(f"{file.path} is JSON, which gives only an outline, zones or a known field in a problem file")
    text = read_text(file.path, _FORMATS)
    if headers := point_headers(text):
        return read_points(text, headers, file.dataset, usual_names)
    _refuse_name(file)
    return read_esri(text) if is_esri(text) else read_text_grid(text, expected)


def _refuse_name(file: FieldFile) -> None:
    if file.dataset is not None:
        raise InputError(f"{file.path} holds one field with no name, so no {quoted(file.dataset)}: give the file alone")
