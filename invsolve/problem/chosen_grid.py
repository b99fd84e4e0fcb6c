"""A grid chosen from the wells and sensors: fine cells around each, and growing ones between and beyond."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.grid import Grid
from invsolve.problem.rows import Rows

_CELLS_BETWEEN = 4  # a well and its nearest neighbour
_EVEN_CELLS, _GROWTH = 4, 0.2  # on each side of a point, and beyond them
_MARGIN, _LEAST_MARGIN = 0.5, 6  # of the survey's extent, and in cells
_CELL_OF_A_LONE_WELL = 20  # radii
_MOST_CELLS = {2: 80**2, 3: 28**3}  # unless the user states the finest width
_DIGITS = 3  # of an edge, beyond the first of the finest width
_FINEST = 1e-6  # of the survey's extent


def choose_grid(tables: Iterable[Rows], wells: Rows | None, cell: float | None) -> Grid:
    """`cell` is the finest width, if the user gave one."""
    tables = list(tables)
    axes = "xyz" if any("z" in rows for rows in tables) else "xy"
    places = np.unique(np.concatenate([_places(rows, axes, end) for rows in tables for end in ("", "_ref")]), axis=0)
    extent, most = float(np.ptp(places, axis=0).max()), math.inf if cell else _MOST_CELLS[len(axes)]
    if cell and cell < _FINEST * extent:
        raise InputError(f"cell is {cell:g}, but the wells and sensors span {extent:g}: give it in the same units")
    cell = cell or _rounded(max(_usual_cell(places, wells, axes), _FINEST * extent))
    while True:
        lines = [_line(np.unique(along), cell, max(_MARGIN * extent, _LEAST_MARGIN * cell)) for along in places.T]
        if math.prod(len(line) - 1 for line in lines) <= most:
            keys: dict[str, Any] = {f"{axis}_edges": line for axis, line in zip(axes, lines, strict=True)}
            return Grid(**keys, cell=cell)
        cell = _rounded(1.25 * cell)


def _places(rows: Rows, axes: str, suffix: str) -> np.ndarray:
    """A column that is missing is refused when the rows are located."""
    if any(axis + suffix not in rows for axis in axes):
        return np.zeros((0, len(axes)))
    places = np.column_stack([rows[axis + suffix] for axis in axes])
    return places[~np.isnan(places).any(axis=1)]


def _usual_cell(places: np.ndarray, wells: Rows | None, axes: str) -> float:
    radius = float(np.nan_to_num(wells.get("radius", 0.0)).max()) if wells else 0.0
    centres = np.unique(_places(wells, axes, ""), axis=0) if wells else places
    distances = (np.linalg.norm(places - centre, axis=1) for centre in centres)
    nearest = min((each.min(where=each > radius, initial=math.inf) for each in distances), default=math.inf)
    return nearest / _CELLS_BETWEEN if math.isfinite(nearest) else _CELL_OF_A_LONE_WELL * radius or 1.0


def _rounded(width: float) -> float:
    return float(f"{width:.2g}")


def _line(points: np.ndarray, cell: float, margin: float) -> np.ndarray:
    """Edges, with the lowest point at a cell's centre."""

    def width_at(place: float) -> float:
        return cell + _GROWTH * max(np.abs(points - place).min() - _EVEN_CELLS * cell, 0)

    def marched(direction: int, end: float) -> list[float]:
        line = [points[0] + direction * cell / 2]
        while direction * (end - line[-1]) > 0:
            width = width_at(line[-1])
            line.append(line[-1] + direction * min(width, width_at(line[-1] + direction * width)))
        return line

    line = [*reversed(marched(-1, points[0] - margin)), *marched(1, points[-1] + margin)]
    return np.round(line, _DIGITS - math.floor(math.log10(cell)))
