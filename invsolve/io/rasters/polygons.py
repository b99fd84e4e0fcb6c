"""Polygons as a field on a grid: a cell belongs to the polygon in which its centre lies, in every layer."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.rasters.geojson import Layer, numbered
from invsolve.io.rasters.properties import values_of
from invsolve.io.rasters.raster import Raster, may_be_degrees
from invsolve.problem.axes import degrees_warning
from invsolve.problem.crs import describe_crs, is_geographic
from invsolve.problem.footprint import host_bytes, require_room
from invsolve.problem.grid import Grid, active_cells, describe_cell, describe_extent, lengths, widths

_ROUNDING = 1e-6  # of a cell
_SPECK = 0.1  # of the grid, or of the distance from the origin: the size of a site in degrees
_UNSEEN = "a {} covers no {}cell's centre, so it has no effect; check where it lies, or make the cells finer"
_OVERLAP = "they overlap, so the cells that they share went to the smaller polygon"
_WITHIN = "a polygon lies within another, so it has no effect; if it is a hole, cut it out of the outer one"


def rasterised(layer: Layer, grid: Grid, key: str, name: str | None, usual_names: Sequence[str]) -> Raster:
    """`key` says what the field is for, and `name` which property gives its values."""
    require_room(grid.shape, 1, False, host_bytes(), "this machine")
    values, meaning = values_of(layer, key, name, usual_names)
    active = active_cells(grid).reshape(-1, *grid.shape[-2:]).max(axis=0)
    plan, doubts = _painted(layer, values, grid, active, key == "active")
    if np.isnan(plan[active]).all():
        cells = f"no {'active ' * (grid.active is not None)}cell's centre in the grid's {describe_extent(grid)}"
        raise InputError(f"{layer.path} spans {_extent(layer)}, and covers {cells}: {_remedy(layer, grid.crs)}")
    warn(*(f"{layer.path}, {numbered(numbers)}: {doubt}" for doubt, numbers in doubts.items()))
    field = np.array(np.broadcast_to(plan, grid.shape))
    if key == "active":
        warn(*_about_the_reach(layer, grid))
    elif (bare := active_cells(grid) & np.isnan(field)).any():
        field[bare] = _background(layer, grid, key, bare, values)
    if is_geographic(layer.crs) or _seems_in_degrees(layer, grid):
        warn(degrees_warning(layer.path))
    count = f"{len(layer.features):,} feature(s) over {np.count_nonzero(~np.isnan(plan)):,} cells"
    notes = ["GeoJSON", count + " of each layer" * bool(grid.nz), *meaning, _extent(layer), *layer.notes]
    return Raster(field, grid.coordinates, "; ".join(notes), crs=layer.crs)


def box_around(layer: Layer, cell: float, crs: str | None) -> dict[str, Any]:
    """The keys of a grid of squares. It is centred on the layer, whose extremes then lie in its outermost cells."""
    keys: dict[str, Any] = {}
    for axis, (low, high) in zip("yx", layer.bounds.tolist(), strict=True):
        if not 1 < (high - low) / cell < 1e9:
            remedy = _remedy(layer, crs) if may_be_degrees(*layer.bounds) else "give it in the same units"
            raise InputError(f"{layer.path} spans {_extent(layer)}, but cell is {cell:g}: {remedy}")
        count = math.ceil((high - low) / cell - _ROUNDING)
        spare = (count * cell - (high - low)) / 2
        keys |= {f"n{axis}": count, axis: (low - spare, high + spare)}
    return keys


def _painted(
    layer: Layer, values: np.ndarray, grid: Grid, active: np.ndarray, is_an_outline: bool
) -> tuple[np.ndarray, dict[str, list[int]]]:
    """The values in plan, and the features that each warning is about.

    The largest polygon is painted first, so that a lens shows on its background whatever the file's order.
    """
    import shapely

    plan, owners, doubts = np.full(active.shape, np.nan), np.zeros(active.shape, int), defaultdict(list)
    parts = [(part, f.number, value) for f, value in zip(layer.features, values, strict=True) for part in f.polygons]
    for polygon, number, value in sorted(parts, key=lambda part: -part[0].area):
        cells, is_inside = _cells(polygon, grid)
        rivals = owners[cells][is_inside & active[cells] & (plan[cells] != value)]
        if not active[cells].any():
            doubts[_UNSEEN.format("polygon", "active " * (not active.all()))].append(number)
        elif rivals.any():
            doubts[_OVERLAP] += [number, *np.unique(rivals[rivals > 0]).tolist()]
        elif is_an_outline and (plan[cells] == value).all():
            doubts[_WITHIN].append(number)
        if is_an_outline and not all(_cells(shapely.Polygon(ring), grid)[1].any() for ring in polygon.interiors):
            doubts[_UNSEEN.format("hole", "")].append(number)
        plan[cells], owners[cells] = value, number * is_inside
    return plan, doubts


def _cells(polygon: Any, grid: Grid) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The rows and columns of the centres in it or on its edge, and whether each is off the edge."""
    import shapely

    shapely.prepare(polygon)
    (y, x), (west, south, east, north) = grid.coordinates[-2:], polygon.bounds
    rows, columns = np.flatnonzero((south <= y) & (y <= north)), np.flatnonzero((west <= x) & (x <= east))
    j, i = np.nonzero(shapely.intersects_xy(polygon, x[columns], y[rows, None]))
    return (rows[j], columns[i]), shapely.contains_xy(polygon, x[columns[i]], y[rows[j]])


def _background(layer: Layer, grid: Grid, key: str, bare: np.ndarray, values: np.ndarray) -> float:
    """The value of the `bare` cells, which are active but in no polygon."""
    first = describe_cell(grid, tuple(np.argwhere(bare)[0]))
    found = f"{layer.path} leaves {np.count_nonzero(bare):,} active cell(s) in no polygon, the first at {first}"
    remedy = "extend the polygons, or draw a large one behind them"
    if key in ("coefficient", "storage"):
        raise InputError(f"{found}, and each needs a {key}: {remedy}")
    value = values.min() - 1 if key == "zones" and 0 in values else 0
    fate = f"they form a zone of their own, number {value:.0f}" if key == "zones" else f"the {key} is 0 there"
    warn(f"{found}, so {fate}; unless that is meant, {remedy}")
    return value


def _about_the_reach(layer: Layer, grid: Grid) -> Iterator[str]:
    sides = [
        f"{axis}{end}"
        for axis, ends, sizes in zip("yx", layer.bounds, widths(grid)[-2:], strict=True)
        for end, index, outward in (("min", 0, -1), ("max", -1, 1))
        if outward * (ends[index] - getattr(grid, axis)[index]) > sizes[index]
    ]
    if sides:
        yield (
            f"{layer.path} spans {_extent(layer)}, and reaches beyond the grid at {', '.join(sorted(sides))}: "
            "it is cut off there, and [boundary] applies; unless that is meant, enlarge the grid"
        )


def _seems_in_degrees(layer: Layer, grid: Grid) -> bool:
    """A file that names no CRS may hold any coordinates. Local ones fill the grid, and begin near the origin."""
    scale = max(np.abs(layer.bounds).min(axis=1).max(), min(lengths(grid)[-2:]))
    return not layer.crs and may_be_degrees(*layer.bounds) and np.ptp(layer.bounds, axis=1).max() < _SPECK * scale


def _remedy(layer: Layer, crs: str | None) -> str:
    """For a layer that does not fit a grid in this `crs`."""
    if layer.crs and (crs or not is_geographic(layer.crs)):
        return f"it is in {describe_crs(layer.crs)}, so give the grid's extent and cells in that system"
    if not may_be_degrees(*layer.bounds) or is_geographic(crs):
        return "give both the same origin and unit"
    target = f"the grid's {describe_crs(crs)}" if crs else "the site's projected coordinates"
    return (
        "if that is longitude and latitude, as GeoJSON is by default (EPSG:4326, WGS 84), "
        f"reproject it to {target}, with ogr2ogr -t_srs for example"
    )


def _extent(layer: Layer) -> str:
    return "x = [{2:.10g}, {3:.10g}], y = [{0:.10g}, {1:.10g}]".format(*layer.bounds.ravel())
