"""The rectangular grid on which fields live."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.problem.checks import frozen_array, require_choice, require_count, require_finite, require_shape
from invsolve.problem.labelled import Labels, labels_by_name
from invsolve.problem.nodata import describe_cells, nodata_codes


@dataclass(frozen=True, kw_only=True)
class Grid:
    """`nx` × `ny` (× `nz`) points, evenly spaced on the box `x` × `y` (× `z`).

    With `centering="cell"` the points are the centres of equal cells, so a side lies half a spacing
    from the last one. With `"node"` they are interior nodes, and it lies a whole spacing away.
    Where `active` is zero or NaN a cell lies outside the domain, and nothing flows there.
    Every tuple that a grid returns is in array order: (y, x) or (z, y, x).
    """

    nx: int
    ny: int
    nz: int | None = None
    x: tuple[float, float] = (0.0, 1.0)
    y: tuple[float, float] = (0.0, 1.0)
    z: tuple[float, float] = (0.0, 1.0)
    centering: str = "cell"
    active: ArrayLike | None = field(default=None, compare=False, repr=False)
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_choice("centering", self.centering, ("cell", "node"))
        for axis in self.axes:
            require_count(f"n{axis}", getattr(self, f"n{axis}"), 1)
            object.__setattr__(self, f"n{axis}", int(getattr(self, f"n{axis}")))
        for axis in "xyz":
            extent = getattr(self, axis)
            ends = tuple(require_finite(axis, end) for end in np.array(extent, object, ndmin=1).tolist())
            if len(ends) != 2 or ends[0] >= ends[1]:
                raise InputError(f"{axis} must be [low, high] with low < high, not {extent!r}")
            object.__setattr__(self, axis, ends)
        object.__setattr__(self, "_labels", labels_by_name(active=self.active))
        if self.active is not None:
            object.__setattr__(self, "active", _mask(frozen_array("active", self.active, kinds="fiub"), self.shape))

    @property
    def axes(self) -> tuple[str, ...]:
        return ("y", "x") if self.nz is None else ("z", "y", "x")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(getattr(self, f"n{axis}") for axis in self.axes)

    @property
    def spacing(self) -> tuple[float, ...]:
        gaps = 1 if self.centering == "node" else 0
        return tuple(length / (n + gaps) for length, n in zip(lengths(self), self.shape, strict=True))

    @property
    def coordinates(self) -> tuple[np.ndarray, ...]:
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
    """The same box with other points, and no mask."""
    return replace(grid, nx=shape[-1], ny=shape[-2], nz=shape[0] if len(shape) == 3 else None, active=None)


def box(grid: Grid) -> Grid:
    """The grid moved to the origin, with no mask: all that the numerics need to know of it."""
    extents: dict[str, Any] = {axis: (0.0, length) for axis, length in zip(grid.axes, lengths(grid), strict=True)}
    return replace(grid, active=None, **extents)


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
    return math.prod(grid.spacing)


def side_distance(grid: Grid) -> float:
    """From the last point to the side, in spacings."""
    return 1.0 if grid.centering == "node" else 0.5


def stations(grid: Grid) -> tuple[np.ndarray, ...]:
    """Along each axis, the distance from the low side to itself, to each point and to the high side."""
    return tuple(
        np.concatenate([[0.0], (np.arange(n) + side_distance(grid)) * h, [length]])
        for n, h, length in zip(grid.shape, grid.spacing, lengths(grid), strict=True)
    )
