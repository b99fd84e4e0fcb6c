"""HDF5 files, with NetCDF-4 and MATLAB v7.3, which are kinds of them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from invsolve.errors import InputError
from invsolve.io import hdf5
from invsolve.io.inputs import require_modest_array
from invsolve.io.rasters.matlab import NUMERIC_CLASSES
from invsolve.io.rasters.variables import Variable, text_of, unusable_type, with_netcdf_fill

_ATTRIBUTES = (
    *("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max", "scale_factor", "add_offset"),
    *("_Unsigned", "axis", "standard_name", "units", "positive", "coordinates", "grid_mapping", "GeoTransform"),
    *("crs_wkt", "spatial_ref", "epsg_code"),
)
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


@contextmanager
def hdf5_variables(path: Path) -> Iterator[dict[str, Variable]]:
    with hdf5.unlocked(path) as file:
        found = hdf5.datasets(file)
        is_netcdf = "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in item.attrs for item in found.values())
        is_a_result = all(name in file.attrs for name in ("format_version", "settings", "input_hashes"))
        crs = json.loads(file.attrs["settings"]).get("crs") if is_a_result else None
        yield {
            name: _variable(path, dataset, is_netcdf, crs)
            for name, dataset in found.items()
            # MATLAB keeps the contents of cells under #refs#.
            if not name.startswith("#") and not text_of(dataset.attrs.get("NAME")).startswith(_BARE_DIMENSION)
        }


def _variable(path: Path, dataset: h5py.Dataset, is_netcdf: bool, crs: str | None) -> Variable:
    def read() -> np.ndarray:
        hdf5.require_self_contained(path, dataset)
        require_modest_array(path, dataset.chunks or ())
        try:
            return dataset[()]
        except OSError as error:
            filters = dataset.id.get_create_plist()
            if all(h5py.h5z.filter_avail(filters.get_filter(index)[0]) for index in range(filters.get_nfilters())):
                raise
            raise InputError(f"{path} is compressed with an HDF5 plug-in: save it with gzip (zlib)") from error

    shape, unusable = dataset.shape or (), unusable_type(dataset.dtype)
    if "MATLAB_class" in dataset.attrs:
        kind = text_of(dataset.attrs["MATLAB_class"])
        unusable = unusable if kind in NUMERIC_CLASSES else f"a MATLAB {kind} array"
        return Variable(shape[::-1], lambda: read().T, unusable)  # MATLAB stores columns first
    attributes = {name: dataset.attrs[name] for name in _ATTRIBUTES if name in dataset.attrs}
    attributes |= {"crs_wkt": crs} if crs else {}
    if is_netcdf:
        attributes = with_netcdf_fill(attributes, dataset.dtype)
    dimensions = hdf5.scales_of(dataset) or tuple(map(text_of, dataset.attrs.get("DIMENSION_LABELS", ())))
    return Variable(shape, read, unusable, dimensions, attributes)
