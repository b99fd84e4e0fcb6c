"""The grid that is solved on: the stated one, with growing cells beyond each `far` side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.grid import Grid, edges, lengths, widths

_FIRST_GROWTH, _QUICKENING, _MOST_GROWTH = 1.2, 1.15, 2.5  # a sudden change of growth would reflect


@dataclass(frozen=True, kw_only=True)
class Mesh(Grid):
    """`padding` counts the added cells below and above each axis."""

    padding: tuple[tuple[int, int], ...]

    def _shares_below(self, axis: int) -> np.ndarray:
        """Added points lie the geometric mean of their widths apart: centres would be 1% off at a growth of 1.5."""
        shares = 1 / (1 + np.exp(np.gradient(np.log(widths(self)[axis])) / 2)) if any(self.padding[axis]) else 0.5
        shares = np.array(np.broadcast_to(shares, self.shape[axis]))
        shares[window(self)[axis]] = 0.5
        return shares


def padded(grid: Grid, far: Sequence[tuple[bool, bool]], reach: float) -> Grid:
    """`far` marks the ends of each axis, and the padding goes on for `reach` times the grid's longest side."""
    if not np.any(far):
        return grid
    if grid.centering != "cell":
        raise InputError('a far side needs a grid of cells: leave centering = "node" out')
    keys: dict[str, Any] = {"padding": ()}
    for axis, line, sizes, ends in zip(grid.axes, edges(grid), widths(grid), far, strict=True):
        distances = (is_far * reach * max(lengths(grid)) for is_far in ends)
        below, above = (_growing(width, distance) for width, distance in zip(sizes[[0, -1]], distances, strict=True))
        keys[f"{axis}_edges"] = np.concatenate([line[0] - below[::-1], line, line[-1] + above])
        keys["padding"] += ((len(below), len(above)),)
    pads = keys["padding"]
    return Mesh(**keys, cell=grid.cell, active=None if grid.active is None else np.pad(grid.active, pads, "edge"))


def _growing(width: float, distance: float) -> np.ndarray:
    """How far each added edge lies from the side."""
    added, growth = [0.0], _FIRST_GROWTH
    while added[-1] < distance:
        width, growth = width * growth, min(growth * _QUICKENING, _MOST_GROWTH)
        added.append(added[-1] + width)
    return np.array(added[1:])


def padding(grid: Grid) -> tuple[tuple[int, int], ...]:
    return grid.padding if isinstance(grid, Mesh) else ((0, 0),) * len(grid.axes)


def first_stated(grid: Grid) -> np.ndarray:
    """The index on the mesh of the stated grid's first cell."""
    return np.array(padding(grid))[:, 0]


def window(grid: Grid) -> tuple[slice, ...]:
    """The stated cells."""
    return tuple(slice(below, n - above) for (below, above), n in zip(padding(grid), grid.shape, strict=True))


def stated(grid: Grid) -> Grid:
    if not isinstance(grid, Mesh):
        return grid
    along = zip(grid.axes, edges(grid), window(grid), strict=True)
    lines: dict[str, Any] = {f"{axis}_edges": line[part.start : part.stop + 1] for axis, line, part in along}
    return Grid(**lines, cell=grid.cell, active=None if grid.active is None else cropped(grid, grid.active))


def cropped(grid: Grid, field: Any) -> Any:
    """The stated part of a field, or of a stack of them. A single number stays as it is."""
    return field[..., *window(grid)] if np.ndim(field) else field


def continued(grid: Grid, field: Any) -> Any:
    """A field on the stated cells, in NumPy or JAX, with its edge values in the padding. A number stays as it is."""
    if not (isinstance(grid, Mesh) and np.ndim(field)):
        return field
    return field.__array_namespace__().pad(field, grid.padding, mode="edge")
