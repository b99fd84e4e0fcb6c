"""The share of each cell, and of each face, that lies under the ground."""

from typing import NamedTuple

import numpy as np

from invsolve.problem.grid import Grid, edges
from invsolve.problem.mesh import stated
from invsolve.problem.resistivity.spread import Spread

_SAMPLES = {2: 8, 3: 3}  # of the ground's height, along each side of a column of cells
_STEP = 0.1  # spacings, over which a slope is taken
_SLIVER = 0.02  # a smaller share of a cell carries no current worth its cost to the solver


class Shares(NamedTuple):
    faces: tuple[np.ndarray, ...]
    cells: np.ndarray


def shares_under(grid: Grid, spread: Spread) -> Shares:
    """Beyond the stated grid the ground stays at its height there."""
    (levels, *lines), inner, count = edges(grid), stated(grid), _SAMPLES[len(grid.axes)]
    within = [line[:-1, None] + np.diff(line)[:, None] * (np.arange(count) + 0.5) / count for line in lines]

    def heights(points: list[np.ndarray]) -> np.ndarray:
        """With one axis for the columns and one for the samples, along each horizontal axis."""
        ends = (getattr(inner, axis) for axis in grid.axes[1:])
        across = np.meshgrid(
            *(np.clip(each.ravel(), *end) for each, end in zip(points, ends, strict=True)), indexing="ij"
        )
        return spread.elevation(*across[::-1]).reshape([n for each in points for n in each.shape])

    def by_layer(heights: np.ndarray) -> np.ndarray:
        layers = zip(levels, np.diff(levels), strict=False)
        return np.array([_mean(np.clip((heights - low) / thickness, 0, 1)) for low, thickness in layers])

    ground = heights(within)
    on_faces = ([*within[:axis], line[:, None], *within[axis + 1 :]] for axis, line in enumerate(lines))
    faces = np.array([_mean(ground > level) for level in levels]), *(by_layer(heights(each)) for each in on_faces)
    cells = by_layer(ground)
    return Shares(tuple(np.where(face > 0, np.maximum(face, _SLIVER), 0) for face in faces), cells * (cells >= _SLIVER))


def contacts(grid: Grid, spread: Spread) -> np.ndarray:
    """Where each electrode that is used meets the cells: at least half a layer down, along the ground's normal.

    The potential is level that way. Straight down, each would slide along a slope by its own share of a cell.
    """
    places, levels = spread.places[spread.is_used].copy(), edges(grid)[0]
    layers = np.clip(np.searchsorted(levels, places[:, -1]) - 1, 0, len(levels) - 2)
    drop, across = np.maximum(np.diff(levels)[layers] / 2 - spread.depths[spread.is_used], 0), places[:, :-1].T.copy()
    for axis, step in enumerate(_STEP * spread.spacing * np.eye(len(across))[:, :, None]):
        places[:, axis] += (
            drop * (spread.elevation(*across + step) - spread.elevation(*across - step)) / (2 * step.sum())
        )
    places[:, -1] -= drop
    return np.clip(places, *np.array([getattr(grid, axis) for axis in grid.axes[::-1]]).T)


def _mean(samples: np.ndarray) -> np.ndarray:
    return samples.mean(axis=tuple(range(1, samples.ndim, 2)))
