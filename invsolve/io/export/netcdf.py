"""NetCDF in its classic 64-bit form, which every NetCDF reader opens."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io.export.content import Content
from invsolve.io.export.grid_mapping import grid_mapping
from invsolve.problem.crs import is_geographic, parsed
from invsolve.problem.grid import edges, is_graded

_LARGEST_VARIABLE = 2**31 - 4  # bytes
_TABLES = {  # each one's prefix and dimension
    "readings": ("data", "reading"),
    "estimates": ("estimate", "estimate"),
    "electrodes": ("electrode", "electrode"),
    "samples": ("samples", "samples_reading"),
    "flows": ("flows", "flows_reading"),
}
_SURVEY_UNITS = {
    "m": ("x", "y", "z", "data_factor", "electrode_x", "electrode_y", "electrode_z", "electrode_along"),
    "ohm m": ("resistivity", "data_observed", "data_predicted", "data_sigma"),
    "S m-1": ("coefficient",),
}


def as_netcdf(content: Content) -> bytes:
    from scipy.io import netcdf_file

    grid, image = content.grid, io.BytesIO()
    with netcdf_file(image, "w", version=2) as file:
        file.Conventions = "CF-1.8"
        if content.title:
            file.title = content.title.encode(errors="replace")
        for number, (axis, centres) in enumerate(zip(grid.axes, grid.coordinates, strict=True)):
            scale = _add(file, axis, (axis,), centres)
            scale.axis = axis.upper()
            if content.survey and number == 0:
                scale.long_name, scale.positive = "elevation", "up"
            elif axis != "z":
                scale.standard_name = f"projection_{axis}_coordinate"  # GDAL places the raster by this
            if is_graded(grid):
                faces, scale.bounds = edges(grid)[number], f"{axis}_bounds"
                _add(file, f"{axis}_bounds", (axis, "bound"), np.column_stack([faces[:-1], faces[1:]]))
        for name, (values, leading, labels) in content.fields.items():
            if leading and leading not in file.variables:
                ticks = np.arange(len(labels)) if _counts(leading, labels) else np.array(labels)
                _add(file, leading, (leading,), ticks)
            _add(file, name, (leading, *grid.axes) if leading else grid.axes, values)._FillValue = np.float64(np.nan)
        for table, columns in content.tables.items():
            prefix, dimension = _TABLES[table]
            for name, values in columns.items():
                _add(file, f"{prefix}_{name}", (dimension,), values)
        for unit, names in _SURVEY_UNITS.items() if content.survey else ():
            for name in file.variables.keys() & names:
                file.variables[name].units = unit
        if content.crs:
            _add_grid_mapping(file, content.crs, content.fields)
        file.flush()
        return image.getvalue()


def _add_grid_mapping(file: Any, crs: str, fields: Iterable[str]) -> None:
    mapping, x, y = _add(file, "crs", (), np.array(0)), file.variables["x"], file.variables["y"]
    for name, value in grid_mapping(crs).items():
        setattr(mapping, name, value)
    for name in fields:
        file.variables[name].grid_mapping = "crs"
    if is_geographic(crs):
        x.standard_name, x.units, y.standard_name, y.units = "longitude", "degrees_east", "latitude", "degrees_north"
    else:
        unit, metres = parsed(crs).linear_units_factor
        x.units = y.units = "m" if metres == 1 else unit.replace(" ", "_")


def _counts(axis: str, labels: tuple[str, ...]) -> bool:
    return axis != "experiment" and labels == tuple(map(str, range(len(labels))))


def _add(file: Any, name: str, dimensions: tuple[str, ...], values: np.ndarray) -> Any:
    """Labels are the values of a text variable, never names, so any text is safe."""
    is_text = values.dtype.kind == "U"
    if is_text:
        encoded = np.char.encode(values, "utf-8", "replace")
        values, dimensions = encoded.view("S1").reshape(len(values), -1), (*dimensions, f"{name}_length")
    else:
        values = values.astype(float if values.dtype.kind == "f" else np.int32, copy=False)
    if values.nbytes > _LARGEST_VARIABLE:
        raise InputError(
            f"{name} is over the 2 GiB of a classic NetCDF variable: export a part, as --field {name}:LABEL"
        )
    for dimension, length in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, length)
    variable = file.createVariable(name, values.dtype, dimensions)
    variable.data[...] = values
    if is_text:
        variable._Encoding = "utf-8"
    return variable
