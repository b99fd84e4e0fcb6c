"""Coarser versions of a stencil, by merging pairs of points. An odd last one stays single."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.problem.grid import Grid, stations
from invsolve.solvers.stencil import Stencil

_COARSEST_POINTS = 80
# Point relaxation smooths only along the finest axes, so the others wait until these have caught up.
_MAX_ASPECT = 1.5


class _Line(NamedTuple):
    """One axis of a level: where its two sides and its points lie, and how wide each point is."""

    stations: np.ndarray
    widths: np.ndarray

    def merged(self) -> "_Line":
        pairs = np.arange(0, len(self.widths), 2)
        widths = np.add.reduceat(self.widths, pairs)
        centres = np.add.reduceat(self.widths * self.stations[1:-1], pairs) / widths
        return _Line(np.concatenate([self.stations[:1], centres, self.stations[-1:]]), widths)


def coarse_stencils(grid: Grid, stencil: Stencil, vertical_ratio: float = 1.0) -> list[Stencil]:
    """`stencil` and ever coarser ones, down to one small enough to invert."""
    lines = [_Line(at, np.full(len(at) - 2, h)) for at, h in zip(stations(grid), grid.spacing, strict=True)]
    stretch = [vertical_ratio**-0.5 if axis == "z" else 1.0 for axis in grid.axes]  # makes κ isotropic
    levels = [stencil]
    while math.prod(stencil.shape) > _COARSEST_POINTS:
        spacing = {axis: stretch[axis] * line.widths[0] for axis, line in enumerate(lines) if len(line.widths) > 1}
        for axis in (axis for axis, h in spacing.items() if h <= _MAX_ASPECT * min(spacing.values())):
            stencil, lines[axis] = _merge_along(stencil, axis, lines[axis]), lines[axis].merged()
        levels.append(stencil)
    return levels


def _merge_along(stencil: Stencil, axis: int, line: _Line) -> Stencil:
    """Faces side by side add up. One that is crossed weakens as its two centres move apart."""
    count = len(line.widths)
    kept = np.append(np.arange(0, count, 2), count)
    stretch = np.diff(line.merged().stations) / np.diff(line.stations)[kept]
    faces = [_sum_pairs(face, axis) for face in stencil.faces]
    crossed = stencil.faces[axis]
    ends = lax.slice_in_dim(crossed, 0, count, 2, axis), lax.slice_in_dim(crossed, count, None, axis=axis)
    stretch = np.expand_dims(stretch, [a for a in range(crossed.ndim) if a != axis]).astype(crossed.dtype)
    faces[axis] = jnp.concatenate(ends, axis) / stretch
    return Stencil(tuple(faces), None if stencil.leak is None else _sum_pairs(stencil.leak, axis))


def restrict(field: Array, shape: tuple[int, ...]) -> Array:
    for axis, count in enumerate(shape):
        if count < field.shape[axis]:
            field = _sum_pairs(field, axis)
    return field


def prolong(field: Array, shape: tuple[int, ...]) -> Array:
    """The transpose of `restrict`: each merged point takes the value of its pair."""
    for axis, count in reversed(list(enumerate(shape))):
        if count > field.shape[axis]:
            field = lax.slice_in_dim(jnp.repeat(field, 2, axis), 0, count, axis=axis)
    return field


def _sum_pairs(field: Array, axis: int) -> Array:
    field = jnp.pad(field, [(0, count % 2 * (a == axis)) for a, count in enumerate(field.shape)])
    return lax.slice_in_dim(field, 0, None, 2, axis) + lax.slice_in_dim(field, 1, None, 2, axis)
