"""From the coordinates of points to the grid points around them."""

import itertools
from collections.abc import Iterator

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.grid import Grid, active_cells, describe_extent, edges, lengths, reaches, side_distance, widths
from invsolve.problem.mesh import first_stated, stated
from invsolve.problem.rows import Rows

_SNAP = 1e-9  # spacings
_INSET = 1e-8  # spacings: a point that is moved to a cell's face must belong to that cell
_TRACE = 1e-100


def locate(grid: Grid, rows: Rows, suffix: str = "") -> np.ndarray:
    """Each row's position in cells, with the first grid point at 0 and its upper face at ½.

    One just outside the mask is taken into the nearest active cell. Any other outside the stated domain is refused.
    """
    first, grid = first_stated(grid), stated(grid)
    positions = _as_given(grid, rows, suffix)
    if (stray := ~active_cells(grid)[holding_cells(grid, positions)]).any():
        positions[stray] = _taken_inside(grid, rows.chosen(stray), positions[stray], _what(suffix))
    return positions + first


def about_the_rim(grid: Grid, rows: Rows) -> Iterator[str]:
    """The points that `locate` moves."""
    if grid.active is None:
        return
    paired = rows.chosen(~np.isnan(rows.get("x_ref", np.nan * rows["x"])))
    for chosen, suffix in ((rows, ""), (paired, "_ref")):
        if not len(chosen.lines):
            continue
        taken = locate(grid, chosen, suffix)
        distances = _distances(grid, taken, _as_given(grid, chosen, suffix))
        if (moved := distances > 0).any():
            yield (
                f"{chosen.place(moved)}: the {_what(suffix)} lies just outside the mask, and is moved by up to "
                f"{distances.max():.3g} into the nearest active cell, the first to {_describe(grid, taken[moved][0])}"
            )


def _what(suffix: str) -> str:
    return "reference point" if suffix else "point"


def _describe(grid: Grid, position: np.ndarray) -> str:
    return f"({', '.join(f'{values[0]:.10g}' for values in coordinates_of(grid, position[None].round(6)).values())})"


def _as_given(grid: Grid, rows: Rows, suffix: str) -> np.ndarray:
    if grid.nz is None and f"z{suffix}" in rows:
        raise InputError(
            f"{rows.origin} has a column z{suffix}, but the grid is 2D: give the grid nz and z, or drop it"
        )
    if missing := [axis + suffix for axis in grid.axes if axis + suffix not in rows]:
        raise InputError(f"{rows.origin} has no column {missing[0]}, which a {len(grid.axes)}D grid needs")
    points = np.column_stack([rows[axis + suffix] for axis in grid.axes])
    positions, outside = _in_spacings(grid, points)
    if outside.any():
        where = ", ".join(f"{value:.10g}" for value in points[outside.argmax()][::-1])
        extent = describe_extent(grid)
        _, still_outside = _in_spacings(grid, points[:, [*range(len(grid.axes) - 2), -1, -2]])  # with x and y swapped
        remedy = "check the units and the origin, or enlarge the grid"
        if not still_outside.any():
            remedy = "x and y look swapped"
        rows.refuse(outside, f"the {_what(suffix)} ({where}) lies outside {extent}; {remedy}")
    return positions


def _taken_inside(grid: Grid, rows: Rows, positions: np.ndarray, what: str) -> np.ndarray:
    """The nearest places in active cells, for points in inactive ones."""
    distinct, which = np.unique(positions, axis=0, return_inverse=True)
    homes, active, which = np.column_stack(holding_cells(grid, distinct)), active_cells(grid), which.ravel()
    taken, is_astride = np.full(distinct.shape, np.nan), np.zeros(len(distinct), bool)
    for number, (position, home) in enumerate(zip(distinct, homes, strict=True)):
        first = np.maximum(home - 2, 0)
        window = active[*map(slice, first, home + 3)]
        cells = np.argwhere(window)
        places = _within(first + cells, home, position)
        in_reach = (np.abs(places - position) <= 1 + 2 * _INSET).all(axis=1)
        if in_reach.any():
            distances = np.where(in_reach, _distances(grid, places, position), np.inf)
            taken[number], tied = places[distances.argmin()], cells[distances <= distances.min() * (1 + _SNAP)]
            is_astride[number] = len(tied) > 1 and _are_parted(window, tied)
    if (deep := np.isnan(taken[which, 0])).any():
        number, cells = which[deep.argmax()], np.argwhere(active)
        distances = _distances(grid, _within(cells, homes[number], distinct[number]), distinct[number])
        nearest = f"{distances.min():.4g} from the nearest active one, at {_describe(grid, cells[distances.argmin()])}"
        rows.refuse(deep, f"the {what} lies in an inactive cell, {nearest}; move it, or mend the mask")
    rows.refuse(is_astride[which], f"the {what} lies midway in a wall of inactive cells; move it to the side it is on")
    return taken[which]


def _within(cells: np.ndarray, home: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The place in each cell that is nearest to a position in the cell `home`."""
    return np.where(cells == home, position, np.clip(position, cells - 0.5 + _INSET, cells + 0.5 - _INSET))


def _are_parted(active: np.ndarray, cells: np.ndarray) -> bool:
    from scipy import ndimage  # slow to import

    return len(set(ndimage.label(active)[0][*cells.T])) > 1


def coordinates_of(grid: Grid, positions: np.ndarray) -> dict[str, np.ndarray]:
    along = zip(grid.axes, edges(stated(grid)), offsets(grid, positions).T, strict=True)
    digits = 12 - int(np.log10(max(lengths(stated(grid)))))  # so that 0 does not come back as 4e-15
    return dict(reversed([(axis, np.round(line[0] + offset, digits) + 0.0) for axis, line, offset in along]))


def offsets(grid: Grid, positions: np.ndarray) -> np.ndarray:
    """Distances along each axis from the first stated cell's lower edge, which keep the digits of map coordinates."""
    columns = []
    for sizes, first, position in zip(widths(stated(grid)), first_stated(grid), positions.T, strict=True):
        cell = np.clip(np.floor(position - first + 0.5).astype(int), 0, len(sizes) - 1)
        columns.append(np.append(0, np.cumsum(sizes))[cell] + (position - first + 0.5 - cell) * sizes[cell])
    return np.column_stack(columns)


def _distances(grid: Grid, positions: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(offsets(grid, positions) - offsets(grid, np.atleast_2d(others)), axis=1)


def _in_spacings(grid: Grid, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions, and which lie outside the box."""
    extents, gap = np.array([getattr(grid, axis) for axis in grid.axes]), side_distance(grid)
    columns = []
    for line, sizes, along in zip(edges(grid), widths(grid), points.T, strict=True):
        cell = np.clip(np.searchsorted(line, along) - 1, 0, len(sizes) - 1)
        columns.append(cell - 0.5 + (along - line[cell]) / sizes[cell])
    positions = np.column_stack(columns)
    # Rounding in map coordinates must not move a point across a face, or out of the box.
    slack = np.maximum(_SNAP * np.array(grid.shape), 8 * np.spacing(np.abs(extents).max(axis=1)) / grid.spacing)
    nearest = np.round(2 * positions) / 2
    positions = np.where(np.abs(positions - nearest) <= slack, nearest, positions)
    return positions, ((positions < -gap) | (positions > np.array(grid.shape) - 1 + gap)).any(axis=1)


def holding_cells(grid: Grid, positions: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cell that holds each point. One on a face is in the upper cell, unless only the lower is active."""
    return _holding(active_cells(grid), positions)


def _holding(active: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, ...]:
    last = np.array(active.shape) - 1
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


def brackets(grid: Grid, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each axis, the entry of a padded line below each point, and how far the point is on the way to the next."""
    for (down, up), sizes, position in zip(reaches(grid), widths(grid), positions.T, strict=True):
        below = np.clip(np.floor(position).astype(int) + 1, 0, len(sizes))
        cell = np.clip(np.floor(position + 0.5).astype(int), 0, len(sizes) - 1)
        way = (position - cell) * (sizes[cell] / (np.append(0, up) + np.append(down, 0))[below])
        yield below, np.where(below > cell, way, 1 + way)


def corners(grid: Grid, positions: np.ndarray, usable: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The 2ᵈ entries of a padded array around each point, and multilinear weights for the `usable` ones on its side."""
    index, weights = [], np.ones((len(positions), 2 ** len(grid.shape)))
    steps = np.array(list(itertools.product((0, 1), repeat=len(grid.shape)))).T
    for n, (below, fraction), step in zip(grid.shape, brackets(grid, positions), steps, strict=True):
        # On a closed side all the weight would be dropped: keep a trace on the last point, to be rescaled.
        fraction = np.where(below == 0, np.maximum(fraction, _TRACE), fraction)
        rest = np.where(below == n, np.maximum(1 - fraction, _TRACE), 1 - fraction)
        index.append(below[:, None] + step)
        weights *= np.where(step, fraction[:, None], rest[:, None])
    own = _holding(usable[(slice(1, -1),) * usable.ndim], positions)
    steps_to_own = [cell + 1 - entries[:, 0] for cell, entries in zip(own, index, strict=True)]
    weights *= _joined(usable[*index], np.ravel_multi_index(steps_to_own, (2,) * usable.ndim))
    return tuple(index), weights / weights.sum(axis=1, keepdims=True)


def _joined(usable: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The corners that each point's `own` one reaches straight through faces. The others lie beyond a wall.

    A corner's number has one bit for each axis, so `own ^ offset` is the corner that differs along the offset's axes.
    """
    points, joined = np.arange(len(own)), usable.copy()
    for offset in range(1, usable.shape[1]):
        nearer = [own ^ offset ^ bit for bit in (1, 2, 4) if offset & bit]
        joined[points, own ^ offset] &= joined[points, nearer].any(axis=0)
    return joined
