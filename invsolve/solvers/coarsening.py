"""Coarser versions of a stencil, by merging pairs of neighbours that are narrow for their level."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels.multigrid import COARSEST_POINTS, Coarsening, Merging
from invsolve.problem.grid import Grid, stations, widths
from invsolve.solvers.stencil import Stencil, along

# Point relaxation smooths only along a cell's shortest axes, so wider cells wait until the finest have caught up.
_MAX_ASPECT = 1.5


class _Line(NamedTuple):
    """One axis of a level: where its two sides and its points lie, and how wide each point is.

    `spacing` starts as the finest width, and doubles with each turn that the axis takes.
    """

    stations: np.ndarray
    widths: np.ndarray
    spacing: float

    def merged(self, widest: float) -> tuple["_Line", Merging]:
        """From the low end on, two neighbours merge if together they are within `widest`."""
        count, firsts = len(self.widths), [0]
        if count == 1 or 2 * self.spacing > widest:
            return self, Merging(np.arange(count + 1), np.ones(count + 1))
        fits = [*(self.widths[:-1] + self.widths[1:] <= widest * (1 + 1e-9)).tolist(), False]  # edges are rounded
        while firsts[-1] < count:
            firsts.append(firsts[-1] + 1 + fits[firsts[-1]])
        starts = np.array(firsts)
        sums = np.add.reduceat(self.widths, starts[:-1])
        centres = np.add.reduceat(self.widths * self.stations[1:-1], starts[:-1]) / sums
        coarse = np.concatenate([self.stations[:1], centres, self.stations[-1:]])
        return _Line(coarse, sums, 2 * self.spacing), Merging(starts, np.diff(self.stations)[starts] / np.diff(coarse))


def plan_coarsening(grid: Grid, vertical_ratio: float) -> list[Coarsening]:
    """Ever coarser levels, down to one small enough to invert."""
    stretch = [vertical_ratio**-0.5 if axis == "z" else 1.0 for axis in grid.axes]  # makes κ isotropic
    axes = zip(stretch, stations(grid), widths(grid), grid.spacing, strict=True)
    lines, coarsenings = [_Line(by * at, by * each, by * h) for by, at, each, h in axes], []
    while math.prod(len(line.widths) for line in lines) > COARSEST_POINTS:
        widest = 2 * _MAX_ASPECT * min(line.spacing for line in lines if len(line.widths) > 1)
        merged = [line.merged(widest) for line in lines]
        lines, coarsening = [line for line, _ in merged], tuple(merging for _, merging in merged)
        if any(merging.stride != 1 for merging in coarsening):
            coarsenings.append(coarsening)
    return coarsenings


def coarsen(stencil: Stencil, coarsening: Coarsening) -> Stencil:
    """Faces side by side add up, and those inside a merged point drop out."""
    faces = []
    for axis, (face, merging) in enumerate(zip(stencil.faces, coarsening, strict=True)):
        if merging.stride == 2:
            ends = lax.slice_in_dim(face, 0, -1, 2, axis), lax.slice_in_dim(face, -1, None, axis=axis)
            face = jnp.concatenate(ends, axis)
        elif merging.stride == 0:
            face = _take(face, merging.starts, axis)
        face *= along(merging.weakening.astype(face.dtype), axis, face.ndim)
        for other, beside in enumerate(coarsening):
            face = face if other == axis else _sum_along(face, beside, other)
        faces.append(face)
    return Stencil(tuple(faces), None if stencil.leak is None else restrict(stencil.leak, coarsening))


def restrict(field: Array, coarsening: Coarsening) -> Array:
    for axis, merging in enumerate(coarsening):
        field = _sum_along(field, merging, axis)
    return field


def prolong(field: Array, coarsening: Coarsening) -> Array:
    """The transpose of `restrict`: each merged point takes the value of its pair."""
    for axis, merging in reversed(list(enumerate(coarsening))):
        if merging.stride == 2:
            field = lax.slice_in_dim(jnp.repeat(field, 2, axis), 0, int(merging.starts[-1]), axis=axis)
        elif merging.stride == 0:
            field = _take(field, merging.parents, axis)
    return field


def _sum_along(field: Array, merging: Merging, axis: int) -> Array:
    if merging.stride == 1:
        return field
    if merging.stride == 2:
        field = jnp.pad(field, [(0, count % 2 * (a == axis)) for a, count in enumerate(field.shape)])
        return lax.slice_in_dim(field, 0, None, 2, axis) + lax.slice_in_dim(field, 1, None, 2, axis)
    firsts, lasts = merging.starts[:-1], merging.starts[1:] - 1
    is_pair = along(lasts > firsts, axis, field.ndim)
    return _take(field, firsts, axis) + jnp.where(is_pair, _take(field, lasts, axis), 0)


def _take(field: Array, indices: np.ndarray, axis: int) -> Array:
    """Slower than strides, which serve where every pair is merged."""
    return jnp.take(field, indices.astype(np.int32), axis, mode="clip")
