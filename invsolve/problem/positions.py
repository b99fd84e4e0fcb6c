"""From the coordinates of points to the grid points around them."""

import itertools

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.grid import Grid, active_cells, describe_extent, side_distance
from invsolve.problem.rows import Rows

_SNAP = 1e-9  # spacings
_TRACE = 1e-100


def locate(grid: Grid, rows: Rows, suffix: str = "") -> np.ndarray:
    """Each row's position in spacings, with the first grid point at 0. Refuses any outside the domain."""
    if grid.nz is None and f"z{suffix}" in rows:
        raise InputError(
            f"{rows.origin} has a column z{suffix}, but the grid is 2D: give the grid nz and z, or drop it"
        )
    if missing := [axis + suffix for axis in grid.axes if axis + suffix not in rows]:
        raise InputError(f"{rows.origin} has no column {missing[0]}, which a {len(grid.axes)}D grid needs")
    points = np.column_stack([rows[axis + suffix] for axis in grid.axes])
    positions, outside = _in_spacings(grid, points)
    what = "reference point" if suffix else "point"
    if outside.any():
        where = ", ".join(f"{value:.10g}" for value in points[outside.argmax()][::-1])
        extent = describe_extent(grid)
        _, still_outside = _in_spacings(grid, points[:, [*range(len(grid.axes) - 2), -1, -2]])  # with x and y swapped
        remedy = "check the units and the origin, or enlarge the grid"
        if not still_outside.any():
            remedy = "x and y look swapped"
        rows.refuse(outside, f"the {what} ({where}) lies outside {extent}; {remedy}")
    inactive = ~active_cells(grid)[holding_cells(grid, positions)]
    rows.refuse(inactive, f"the {what} lies in an inactive cell; move it, or mend the mask")
    return positions


def coordinates_of(grid: Grid, positions: np.ndarray) -> dict[str, np.ndarray]:
    along = zip(grid.axes, grid.coordinates, grid.spacing, positions.T, strict=True)
    return dict(reversed([(axis, centres[0] + position * h) for axis, centres, h, position in along]))


def _in_spacings(grid: Grid, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions, and which lie outside the box."""
    extents, gap = np.array([getattr(grid, axis) for axis in grid.axes]), side_distance(grid)
    positions = (points - extents[:, 0]) / grid.spacing - gap
    # Rounding in map coordinates must not move a point across a face, or out of the box.
    slack = np.maximum(_SNAP * np.array(grid.shape), 8 * np.spacing(np.abs(extents).max(axis=1)) / grid.spacing)
    nearest = np.round(2 * positions) / 2
    positions = np.where(np.abs(positions - nearest) <= slack, nearest, positions)
    return positions, ((positions < -gap) | (positions > np.array(grid.shape) - 1 + gap)).any(axis=1)


def holding_cells(grid: Grid, positions: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cell that holds each point. One on a face is in the upper cell, unless only the lower is active."""
    last, active = np.array(grid.shape) - 1, active_cells(grid)
    upper = np.clip(np.floor(positions + 0.5), 0, last).astype(int)
    lower = np.clip(np.ceil(positions - 0.5), 0, last).astype(int)
    cells = upper.copy()
    for take_lower in itertools.product((False, True), repeat=len(last)):
        other = np.where(take_lower, lower, upper)
        better = ~active[*cells.T] & active[*other.T]
        cells[better] = other[better]
    return tuple(cells.T)


def cell_numbers(grid: Grid, positions: np.ndarray) -> np.ndarray:
    """The flat index of the cell that holds each point."""
    return np.ravel_multi_index(holding_cells(grid, positions), grid.shape)


def corners(grid: Grid, positions: np.ndarray, usable: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The 2ᵈ entries of a padded array around each point, and multilinear weights for those that are `usable`."""
    gap, index, weights = side_distance(grid), [], np.ones((len(positions), 2 ** len(grid.shape)))
    steps = np.array(list(itertools.product((0, 1), repeat=len(grid.shape)))).T
    for n, position, step in zip(grid.shape, positions.T, steps, strict=True):
        stations = np.concatenate([[-gap], np.arange(n), [n - 1 + gap]])
        below = np.clip(np.floor(position).astype(int) + 1, 0, n)
        fraction = (position - stations[below]) / (stations[below + 1] - stations[below])
        # On a closed side all the weight would be dropped: keep a trace on the last point, to be rescaled.
        fraction = np.where(below == 0, np.maximum(fraction, _TRACE), fraction)
        rest = np.where(below == n, np.maximum(1 - fraction, _TRACE), 1 - fraction)
        index.append(below[:, None] + step)
        weights *= np.where(step, fraction[:, None], rest[:, None])
    weights *= usable[*index]
    return tuple(index), weights / weights.sum(axis=1, keepdims=True)
