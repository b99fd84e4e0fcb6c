"""ESRI ASCII: one 2D field, from north to south."""

import math
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.export.content import Content, layers
from invsolve.io.export.pixels import pixels_of
from invsolve.io.inputs import listed, side_car
from invsolve.problem.crs import describe_crs, esri_wkt, is_same_crs, understood


def as_esri(content: Content) -> bytes:
    grid = content.grid
    if grid.nz not in (None, 1):
        raise InputError("an ESRI ASCII grid is 2D, and this result is 3D: export it to .tif, .nc, .vtk or .csv")
    plan, pixels = _one_field(content).reshape(grid.shape[-2:]), pixels_of(grid, must_be_square=True)
    values, dx, dy = plan[pixels.cells], pixels.dx, pixels.dy
    header: dict[str, float] = {"ncols": values.shape[1], "nrows": values.shape[0]}
    header |= {"xllcorner": pixels.west, "yllcorner": pixels.south}
    if math.isclose(dx, dy, rel_tol=1e-9):
        header["cellsize"] = dx
    else:
        header |= {"dx": dx, "dy": dy}
        warn("the cells are not square, so the header has dx and dy: GDAL and QGIS read that, ArcGIS needs .nc")
    header["NODATA_value"] = no_data = _free_code(values)
    lines = [f"{key} {value!r}" for key, value in header.items()]
    lines += [" ".join(map(repr, row.tolist())) for row in np.where(np.isfinite(values), values, no_data)]
    return "\n".join([*lines, ""]).encode()


def projection_beside(path: Path, crs: str | None) -> dict[Path, bytes]:
    """The .prj file to write. One that is there already may be a shapefile's, so it is never replaced."""
    if (file := side_car(path, ".prj")) is None:
        return {path.with_suffix(".prj"): esri_wkt(crs).encode()} if crs else {}
    if crs is None:
        warn(f"this result has no CRS, but a GIS will give {path} that of {file}: remove it unless it is right")
    elif not ((stated := understood(file.read_text("utf-8-sig", "replace"))) and is_same_crs(stated, crs)):
        raise InputError(f"{file} is there already, and is not {describe_crs(crs)}: remove it, or choose another name")
    return {}


def _one_field(content: Content) -> np.ndarray:
    found = layers(content)
    name, field = next(iter(content.fields.items()))  # resistivity comes first, then theta, then u
    if len(field.labels) > 1:
        raise InputError(
            f"an ESRI ASCII grid holds one field, and {name} has one for each {field.axis}: "
            f"choose it with --field {name}:LABEL, from {listed(field.labels)}"
        )
    return found.get(name, field.values)


def _free_code(values: np.ndarray) -> int:
    """The customary -9999, unless a value comes close: GDAL compares them in float32."""
    code = -9999
    while np.isclose(values, code, rtol=1e-5).any():
        code = 10 * code - 9
    return code
