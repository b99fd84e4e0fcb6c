"""ESRI ASCII: one 2D field, from north to south."""

import math

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.export.content import Content, layers
from invsolve.io.inputs import listed
from invsolve.problem.grid import edges, is_graded, lengths

_MOST_PIXELS = 2000  # along a side of a graded grid


def as_esri(content: Content) -> bytes:
    grid = content.grid
    if grid.nz not in (None, 1):
        raise InputError("an ESRI ASCII grid is 2D, and this result is 3D: export it to .nc, .vtk or .csv")
    values, (dy, dx) = _one_field(content).reshape(grid.shape[-2:]), grid.spacing[-2:]
    if is_graded(grid):
        dx = dy = max(min(dx, dy) / 2, max(lengths(grid)[-2:]) / _MOST_PIXELS)
        values = values[np.ix_(*(_cells_at_pixels(line, dx) for line in edges(grid)[-2:]))]
        warn(
            f"an ESRI ASCII grid has equal cells, so this graded grid is resampled to squares of {dx:.4g}: "
            ".csv, .nc and .vtk keep its own cells"
        )
    inset = 0.5 if grid.centering == "node" else 0.0  # the cell around a node stops short of the side
    header: dict[str, float] = {"ncols": values.shape[1], "nrows": values.shape[0]}
    header |= {"xllcorner": grid.x[0] + inset * dx, "yllcorner": grid.y[0] + inset * dy}
    if math.isclose(dx, dy, rel_tol=1e-9):
        header["cellsize"] = dx
    else:
        header |= {"dx": dx, "dy": dy}
        warn("the cells are not square, so the header has dx and dy: GDAL and QGIS read that, ArcGIS needs .nc")
    header["NODATA_value"] = no_data = _free_code(values)
    lines = [f"{key} {value!r}" for key, value in header.items()]
    lines += [" ".join(map(repr, row.tolist())) for row in np.where(np.isfinite(values), values, no_data)[::-1]]
    return "\n".join([*lines, ""]).encode()


def _cells_at_pixels(line: np.ndarray, size: float) -> np.ndarray:
    """Along one axis, the cell in which each pixel's centre lies."""
    count = max(round((line[-1] - line[0]) / size), 1)
    return np.searchsorted(line[1:-1], line[0] + size * (np.arange(count) + 0.5))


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
