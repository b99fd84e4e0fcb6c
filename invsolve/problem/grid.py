"""The rectangular grid on which fields live."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.problem.checks import (
    frozen_array,
    require_choice,
    require_count,
    require_finite,
    require_positive,
    require_shape,
)
from invsolve.problem.crs import checked_crs
from invsolve.problem.labelled import Labels, labels_by_name
from invsolve.problem.nodata import describe_cells, nodata_codes

_UNIT = (0.0, 1.0)
_EVEN = 1e-9  # of a width


@dataclass(frozen=True, kw_only=True)
class Grid:
    """`nx` × `ny` (× `nz`) points, evenly spaced on the box `x` × `y` (× `z`).

    With `centering="cell"` the points are the centres of equal cells, so a side lies half a spacing
    from the last one. With `"node"` they are interior nodes, and it lies a whole spacing away.
    `x_edges` in place of `nx` and `x` gives cells of any widths, and likewise along y and z.
    With nothing but `cell`, the finest width, a problem chooses the grid from its wells and sensors.
    Where `active` is zero or NaN a cell lies outside the domain, and nothing flows there.
    `crs`, such as "EPSG:25832", names the system that x and y are in, for exports to carry.
    Every tuple that a grid returns is in array order: (y, x) or (z, y, x).
    """

    nx: int | None = None
    ny: int | None = None
    nz: int | None = None
    x: tuple[float, float] = _UNIT
    y: tuple[float, float] = _UNIT
    z: tuple[float, float] = _UNIT
    x_edges: Sequence[float] | None = field(default=None, repr=False)
    y_edges: Sequence[float] | None = field(default=None, repr=False)
    z_edges: Sequence[float] | None = field(default=None, repr=False)
    cell: float | None = None
    centering: str = "cell"
    active: ArrayLike | None = field(default=None, compare=False, repr=False)
    crs: str | None = field(default=None, compare=False, repr=False)
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_choice("centering", self.centering, ("cell", "node"))
        object.__setattr__(self, "_labels", labels_by_name(active=self.active))
        if self.crs is not None:
            object.__setattr__(self, "crs", checked_crs(self.crs))
        for axis in "xyz":
            extent = getattr(self, axis)
            ends = tuple(require_finite(axis, end) for end in np.array(extent, object, ndmin=1).tolist())
            if len(ends) != 2 or ends[0] >= ends[1]:
                raise InputError(f"{axis} must be [low, high] with low < high, not {extent!r}")
            object.__setattr__(self, axis, ends)
            if getattr(self, f"{axis}_edges") is not None:
                self._take_edges(axis)
        if self.cell is not None:
            require_positive("cell", self.cell)
            if self.nx is not None and self.x_edges is None:
                raise InputError("cell is the finest width of a grid that is chosen for you: leave out it, or nx")
        if is_open(self):
            if self.active is not None or self.centering != "cell" or {self.x, self.y, self.z} != {_UNIT}:
                raise InputError("the grid needs nx and ny, or x_edges and y_edges; to have it chosen, give only cell")
            return
        for axis in self.axes:
            if getattr(self, f"n{axis}") is None:
                raise InputError(f"the grid needs n{axis}, the number of points along {axis}, or {axis}_edges")
            require_count(f"n{axis}", getattr(self, f"n{axis}"), 1)
            object.__setattr__(self, f"n{axis}", int(getattr(self, f"n{axis}")))
        if self.active is not None:
            object.__setattr__(self, "active", _mask(frozen_array("active", self.active, kinds="fiub"), self.shape))

    def _take_edges(self, axis: str) -> None:
        name = f"{axis}_edges"
        line = frozen_array(name, getattr(self, name))
        if line.ndim != 1 or len(line) < 2 or not np.isfinite(line).all():
            raise InputError(f"{name} must be a list of at least two finite numbers")
        if (wrong := np.diff(line) <= 0).any():
            place = int(wrong.argmax()) + 1
            raise InputError(
                f"{name} must increase, but edge {place + 1} is {line[place]:.10g}, after {line[place - 1]:.10g}: "
                "give the positions of the edges in order, not the cells' widths"
            )
        if self.centering != "cell":
            raise InputError(f'{name} are the edges of cells: leave centering = "node" out')
        count, ends = len(line) - 1, (float(line[0]), float(line[-1]))
        if getattr(self, f"n{axis}") not in (None, count) or getattr(self, axis) not in (_UNIT, ends):
            raise InputError(f"{name} stands in place of n{axis} and {axis}, and disagrees with them: leave those out")
        for key, value in ((name, tuple(line.tolist())), (f"n{axis}", count), (axis, ends)):
            object.__setattr__(self, key, value)

    def _shares_below(self, axis: int) -> np.ndarray:
        """Of each cell's width, that lies below its point."""
        return np.full(self.shape[axis], 0.5)

    @property
    def axes(self) -> tuple[str, ...]:
        return ("y", "x") if self.nz is None else ("z", "y", "x")

    @property
    def shape(self) -> tuple[int, ...]:
        if is_open(self):
            raise InputError("this grid is still to be chosen from wells: give it nx and ny, or take a Problem's grid")
        return tuple(getattr(self, f"n{axis}") for axis in self.axes)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Along an axis whose cells differ, the finest width."""
        gaps, along = 1 if self.centering == "node" else 0, zip(lengths(self), self.shape, _uneven(self), strict=True)
        return tuple(length / (n + gaps) if line is None else float(line.min()) for length, n, line in along)

    @property
    def coordinates(self) -> tuple[np.ndarray, ...]:
        if is_graded(self):
            return tuple(line[:-1] + below for line, (below, _) in zip(edges(self), reaches(self), strict=True))
        origins = (getattr(self, axis)[0] for axis in self.axes)
        return tuple(origin + line[1:-1] for origin, line in zip(origins, stations(self), strict=True))


def _mask(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    require_shape("active", values.shape, shape)
    mask = np.nan_to_num(values) != 0
    if not mask.any():
        raise InputError("active is zero or no-data everywhere: mark the cells inside the domain with 1")
    for code in nodata_codes(values, "material"):
        message = f"active, {describe_cells(values == code)}: {code:.7g} looks like a code for no data"
        if not 0 < code < 2**32:
            raise InputError(f"{message}; write 0 outside the domain")
        if code >= 9999 and (mask & (values != code)).any():  # a zone may be numbered 999; a picture's white is 65535
            warn(f"{message}, but counts as active; write 0 outside the domain")
    mask.flags.writeable = False
    return mask


def unit_grid(shape: tuple[int, ...]) -> Grid:
    """Interior nodes of the unit square or cube: the grid of arrays that come without one."""
    return Grid(nx=shape[-1], ny=shape[-2], nz=shape[0] if len(shape) == 3 else None, centering="node")


def resized(grid: Grid, shape: tuple[int, ...]) -> Grid:
    """The same box with other points, evenly spaced, and no mask."""
    counts: dict[str, Any] = {f"n{axis}": n for axis, n in zip(grid.axes, shape, strict=True)}
    return Grid(**counts, x=grid.x, y=grid.y, z=grid.z, centering=grid.centering)


def box(grid: Grid) -> Grid:
    """The grid moved to the origin, with no mask: all that the numerics need to know of it."""
    extents: dict[str, Any] = {axis: (0.0, length) for axis, length in zip(grid.axes, lengths(grid), strict=True)}
    for axis, line, uneven in zip(grid.axes, edges(grid), _uneven(grid), strict=True):
        extents[f"{axis}_edges"] = None if uneven is None else line - line[0]
    return replace(grid, active=None, cell=None, crs=None, **extents)


def is_open(grid: Grid) -> bool:
    """Whether it is still to be chosen."""
    return grid.nx is None and grid.ny is None and grid.nz is None


def is_chosen(grid: Grid) -> bool:
    return grid.cell is not None


def is_graded(grid: Grid) -> bool:
    return any(line is not None for line in _uneven(grid))


def _uneven(grid: Grid) -> list[np.ndarray | None]:
    """The widths along each axis, unless they are all alike but for the rounding of their edges."""

    def along(line: Sequence[float]) -> np.ndarray | None:
        sizes, rounding = np.diff(line), 4 * np.spacing(max(abs(line[0]), abs(line[-1])))
        return sizes if np.ptp(sizes) > _EVEN * sizes.min() + rounding else None

    return [line and along(line) for line in (getattr(grid, f"{axis}_edges") for axis in grid.axes)]


def widths(grid: Grid) -> tuple[np.ndarray, ...]:
    along = zip(grid.shape, grid.spacing, _uneven(grid), strict=True)
    return tuple(np.full(n, h) if line is None else line for n, h, line in along)


def relative_widths(grid: Grid) -> tuple[np.ndarray, ...]:
    """In spacings."""
    return tuple(line / h for line, h in zip(widths(grid), grid.spacing, strict=True))


def relative_volumes(grid: Grid) -> np.ndarray:
    """In units of `cell_volume`."""
    return functools.reduce(np.multiply.outer, relative_widths(grid))


def edges(grid: Grid) -> tuple[np.ndarray, ...]:
    """Of the cells along each axis. Those of nodes lie midway between them."""

    def along(axis: str, n: int, h: float) -> np.ndarray:
        given = getattr(grid, f"{axis}_edges")
        return np.array(given) if given else getattr(grid, axis)[0] + (np.arange(n + 1) + side_distance(grid) - 0.5) * h

    return tuple(map(along, grid.axes, grid.shape, grid.spacing))


def reaches(grid: Grid) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Along each axis, the distances from each point to its lower and its upper face, or to the side there."""
    pairs = []
    for axis, line in enumerate(widths(grid)):
        below = line * grid._shares_below(axis)
        above, strip = line - below, (side_distance(grid) - 0.5) * line[0]
        below[0], above[-1] = below[0] + strip, above[-1] + strip
        pairs.append((below, above))
    return tuple(pairs)


def active_cells(grid: Grid) -> np.ndarray:
    return np.ones(grid.shape, bool) if grid.active is None else np.asarray(grid.active)


def describe_extent(grid: Grid) -> str:
    return ", ".join("{} = [{:.10g}, {:.10g}]".format(axis, *getattr(grid, axis)) for axis in grid.axes[::-1])


def describe_cell(grid: Grid, index: tuple[int, ...]) -> str:
    along = zip(grid.axes, grid.coordinates, index, strict=True)
    return ", ".join(reversed([f"{axis} = {centres[i]:.10g}" for axis, centres, i in along]))


def lengths(grid: Grid) -> tuple[float, ...]:
    return tuple(high - low for low, high in (getattr(grid, axis) for axis in grid.axes))


def cell_volume(grid: Grid) -> float:
    """On a graded grid it is only a unit of volume: that of a cell with the finest width along each axis."""
    return math.prod(grid.spacing)


def side_distance(grid: Grid) -> float:
    """From the last point to the side, in spacings."""
    return 1.0 if grid.centering == "node" else 0.5


def stations(grid: Grid) -> tuple[np.ndarray, ...]:
    """Along each axis, the distance from the low side to itself, to each point and to the high side."""
    if is_graded(grid):
        return tuple(np.cumsum([0.0, *(np.append(below, 0) + np.append(0, above))]) for below, above in reaches(grid))
    return tuple(
        np.concatenate([[0.0], (np.arange(n) + side_distance(grid)) * h, [length]])
        for n, h, length in zip(grid.shape, grid.spacing, lengths(grid), strict=True)
    )
