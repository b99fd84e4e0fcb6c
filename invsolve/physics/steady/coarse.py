"""Carrying a layout to a coarser grid over the same box, and fields back from it."""

import numpy as np

from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.layout import FIXED, FREE, SIDE, Layout, interior


def held_ends(equation: Poisson) -> list[tuple[bool, bool]]:
    """For each end of each axis, whether u is held anywhere on that side."""
    axes, layout = range(len(equation.method.grid.shape)), equation.layout
    if layout is None:
        return [(True, True) for _ in axes]
    held = np.asarray(layout.kind) == SIDE
    low, high = ([bool(interior(held.take(end, axis)).any()) for axis in axes] for end in (0, -1))
    return list(zip(low, high, strict=True))


def interpolation(fine: np.ndarray, coarse: np.ndarray, held: tuple[bool, bool]) -> np.ndarray:
    """The matrix of linear interpolation between two lines of stations: towards zero at a held side, else level."""
    hats = np.eye(len(coarse))[1:-1]
    hats[0, 0], hats[-1, -1] = np.logical_not(held)
    return np.column_stack([np.interp(fine[1:-1], coarse, hat) for hat in hats])


def coarsened(layout: Layout, shape: tuple[int, ...], volume_ratio: float) -> Layout:
    """A coarse cell is fixed if any of its cells is, and else active if any is."""
    starts = [np.arange(count) * n // count for count, n in zip(shape, layout.leak.shape, strict=True)]
    padded = [np.concatenate([[0], line + 1, [n + 1]]) for line, n in zip(starts, layout.leak.shape, strict=True)]
    kind = _merged(np.maximum, layout.kind, padded)
    holding = _merged(np.add, (layout.kind >= FIXED).astype(float), padded)
    held = _merged(np.add, layout.held, padded) / np.maximum(holding, 1)
    widths = tuple(np.concatenate([w[:1], np.ones(n - 2), w[-1:]]) for w, n in zip(layout.widths, shape, strict=True))
    free = interior(kind) == FREE
    leak, inflow = (_merged(np.add, flow, starts) * volume_ratio * free for flow in (layout.leak, layout.inflow))
    return Layout(kind, held, layout.level, widths, leak, inflow)


def _merged(how: np.ufunc, values: np.ndarray, starts: list[np.ndarray]) -> np.ndarray:
    """Reduces the runs of entries that begin at `starts`, along each of the last axes."""
    for axis, line in enumerate(starts):
        values = how.reduceat(np.asarray(values), line, axis - len(starts))
    return values
