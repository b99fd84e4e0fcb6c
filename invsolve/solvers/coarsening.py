"""Coarser versions of a stencil, by merging pairs of points. An odd last one stays single."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels.multigrid import COARSEST_POINTS, Coarsening
from invsolve.problem.grid import Grid, stations
from invsolve.solvers.stencil import Stencil

# Point relaxation smooths only along the finest axes, so the others wait until these have caught up.
_MAX_ASPECT = 1.5


class _Line(NamedTuple):
    """One axis of a level: where its two sides and its points lie, and how wide each point is."""

    stations: np.ndarray
    widths: np.ndarray

    def merged(self) -> tuple["_Line", np.ndarray]:
        """The coarser line, and how much each of its faces weakens as its two centres move apart."""
        pairs = np.arange(0, len(self.widths), 2)
        widths = np.add.reduceat(self.widths, pairs)
        centres = np.add.reduceat(self.widths * self.stations[1:-1], pairs) / widths
        coarse = np.concatenate([self.stations[:1], centres, self.stations[-1:]])
        return _Line(coarse, widths), np.diff(self.stations)[np.append(pairs, len(self.widths))] / np.diff(coarse)


def plan_coarsening(grid: Grid, vertical_ratio: float) -> list[Coarsening]:
    """Ever coarser levels, down to one small enough to invert."""
    lines = [_Line(at, np.full(len(at) - 2, h)) for at, h in zip(stations(grid), grid.spacing, strict=True)]
    stretch = [vertical_ratio**-0.5 if axis == "z" else 1.0 for axis in grid.axes]  # makes κ isotropic
    shape, coarsenings = grid.shape, []
    while math.prod(shape) > COARSEST_POINTS:
        spacing = {axis: stretch[axis] * line.widths[0] for axis, line in enumerate(lines) if len(line.widths) > 1}
        weakening = [np.ones(count + 1) for count in shape]
        for axis in (axis for axis, h in spacing.items() if h <= _MAX_ASPECT * min(spacing.values())):
            lines[axis], weakening[axis] = lines[axis].merged()
        shape = tuple(len(line.widths) for line in lines)
        coarsenings.append(Coarsening(shape, tuple(weakening)))
    return coarsenings


def coarsen(stencil: Stencil, coarsening: Coarsening) -> Stencil:
    """Faces side by side add up, and those inside a merged point drop out."""
    faces = []
    for axis, (face, factors) in enumerate(zip(stencil.faces, coarsening.weakening, strict=True)):
        count, shape = stencil.shape[axis], list(coarsening.shape)
        if shape[axis] < count:
            ends = lax.slice_in_dim(face, 0, count, 2, axis), lax.slice_in_dim(face, count, None, axis=axis)
            others = tuple(other for other in range(face.ndim) if other != axis)
            face = jnp.concatenate(ends, axis) * np.expand_dims(factors, others).astype(face.dtype)
        shape[axis] += 1
        faces.append(restrict(face, tuple(shape)))
    return Stencil(tuple(faces), None if stencil.leak is None else restrict(stencil.leak, coarsening.shape))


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
