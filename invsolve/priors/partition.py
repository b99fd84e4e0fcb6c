"""Which parameter gives each cell its value: its own, or that of its block, its zone or the nearest stated cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from invsolve.problem.grid import Grid, active_cells, box, edges, is_graded, resized
from invsolve.problem.mesh import continued, stated, window

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Partition:
    """Of a field of the shape `cells` among parameters of the shape `shape`.

    `owners` is empty if each cell has its own. Otherwise it has the cells' indices along each axis of the parameters.
    They are bytes so that they can be hashed, as a constant of compiled code must.
    """

    shape: Shape
    cells: Shape
    owners: tuple[bytes, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, owners: Sequence[np.ndarray], cells: Shape) -> Self:
        shape = tuple(int(each.max()) + 1 for each in owners)
        return cls(shape, cells, () if shape == cells else tuple(each.astype(np.int32).tobytes() for each in owners))

    def expanded(self, parameters: Any) -> Any:
        """The field. It works in NumPy and in JAX, and keeps leading axes."""
        leading = parameters.shape[: parameters.ndim - len(self.shape)]
        for axis, packed in enumerate(self.owners, len(leading)):
            owners = np.frombuffer(packed, np.int32)
            run = int(np.count_nonzero(owners == 0))
            if np.array_equal(owners, np.arange(len(owners)) // run):  # the transpose of `take` is a slow scatter
                parameters = parameters.repeat(run, axis)[(slice(None),) * axis + (slice(len(owners)),)]
            else:
                parameters = parameters.take(owners, axis)
        return parameters.reshape(leading + self.cells)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """The sum over each parameter's cells."""
        if not self.owners:
            return np.asarray(values, float).reshape(self.shape)
        size = math.prod(self.shape)
        owners = self.expanded(np.arange(size).reshape(self.shape))
        return np.bincount(owners.ravel(), np.ravel(values), size).reshape(self.shape)


def into_blocks(mesh: Grid, counts: Shape) -> tuple[Partition, Grid]:
    """Blocks of the stated grid, with the padding joined to the outermost. Also the grid whose cells they are."""
    grid = box(stated(mesh))
    starts = [_block_starts(grid, axis, count) for axis, count in enumerate(counts)]
    owners = [
        np.searchsorted(first[1:], np.arange(n) - inner.start, "right")
        for first, n, inner in zip(starts, mesh.shape, window(mesh), strict=True)
    ]
    if is_graded(grid):
        lines = zip(grid.axes, edges(grid), starts, strict=True)
        sides: dict[str, Any] = {f"{axis}_edges": line[[*first, -1]] for axis, line, first in lines}
        return Partition.of(owners, mesh.shape), Grid(**sides)
    return Partition.of(owners, mesh.shape), replace(resized(grid, counts), centering="cell")


def in_pairs(mesh: Grid) -> tuple[Partition, Grid]:
    """Of cells along x, in the padding too. Also the grid whose cells they are."""
    *others, count = mesh.shape
    lines: dict[str, Any] = {f"{axis}_edges": line for axis, line in zip(mesh.axes, edges(mesh), strict=True)}
    lines["x_edges"] = lines["x_edges"][[*range(0, count, 2), count]]
    return Partition.of([*map(np.arange, others), np.arange(count) // 2], mesh.shape), Grid(**lines)


def _block_starts(grid: Grid, axis: int, count: int) -> np.ndarray:
    """Each block's first cell. The blocks are as equal in width as they can be while none is empty."""
    cells, order = grid.shape[axis], np.arange(count)
    if not is_graded(grid):
        return np.searchsorted((2 * np.arange(cells) + 1) * count // (2 * cells), order)
    low, high = getattr(grid, grid.axes[axis])
    starts = np.searchsorted(grid.coordinates[axis], low + (high - low) * order / count)
    return np.minimum(np.maximum.accumulate(starts - order), cells - count) + order


def into_zones(mesh: Grid, zones: np.ndarray) -> tuple[Partition, tuple[int, ...]]:
    """Also the numbers of the zones that have an active cell. The cells of any other join the first."""
    numbers = np.unique(zones[active_cells(stated(mesh))])
    owners = np.searchsorted(numbers, np.where(np.isin(zones, numbers), zones, numbers[0]))
    return Partition.of([np.asarray(continued(mesh, owners))], mesh.shape), tuple(map(int, numbers))
