"""A grid's plan as the equal pixels of a GIS raster, from north to south."""

from typing import NamedTuple

import numpy as np

from invsolve.errors import warn
from invsolve.problem.grid import Grid, edges, lengths, widths

_MOST_PIXELS = 2000  # along a side of a graded grid


class Pixels(NamedTuple):
    cells: tuple[np.ndarray, ...]  # an index into a field's [y, x]
    west: float
    south: float
    dx: float
    dy: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells[0].size, self.cells[1].size


def pixels_of(grid: Grid, must_be_square: bool) -> Pixels:
    """The cells themselves, if they are equal. Otherwise each pixel shows the cell in which its centre lies.

    Such pixels are stretched to fill the grid exactly, unless they `must_be_square`.
    """
    lines, sizes, steps = edges(grid)[-2:], widths(grid)[-2:], grid.spacing[-2:]
    counts = grid.shape[-2:]
    if any(np.ptp(each) for each in sizes):
        size = max(min(steps) / 2, max(lengths(grid)[-2:]) / _MOST_PIXELS)
        counts = tuple(max(round(length / size), 1) for length in lengths(grid)[-2:])
        stretched = tuple(length / count for length, count in zip(lengths(grid)[-2:], counts, strict=True))
        lost = f", which miss some of its finest cells, of {min(steps):.4g}" * (size > min(steps))
        steps = (size, size) if must_be_square else stretched
        warn(
            f"this format has equal cells, so this graded grid is resampled to squares of {size:.4g}{lost}: "
            ".csv, .nc and .vtk keep its own cells"
        )
    rows, columns = (
        np.searchsorted(line[1:-1], line[0] + step * (np.arange(count) + 0.5))
        for line, step, count in zip(lines, steps, counts, strict=True)
    )
    return Pixels(np.ix_(rows[::-1], columns), float(lines[1][0]), float(lines[0][0]), steps[1], steps[0])
