"""Coarser versions of a stencil, by merging pairs of neighbours that are narrow for their level."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels.multigrid import COARSEST_POINTS, MOST_WEAKENING, Coarsening, Merging
from invsolve.problem.grid import Grid, is_graded, stations, widths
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

    def merged(self, widest: float, in_series: bool) -> tuple["_Line", Merging]:
        """From the low end on, two neighbours merge if together they are within `widest`."""
        count, firsts = len(self.widths), [0]
        if count == 1 or 2 * self.spacing > widest:
            return self, Merging(np.arange(count + 1), np.tile([0.0, 1.0, 0.0], (count + 1, 1)))
        fits = [*(self.widths[:-1] + self.widths[1:] <= widest * (1 + 1e-9)).tolist(), False]  # edges are rounded
        while firsts[-1] < count:
            firsts.append(firsts[-1] + 1 + fits[firsts[-1]])
        starts = np.array(firsts)
        sums = np.add.reduceat(self.widths, starts[:-1])
        centres = np.add.reduceat(self.widths * self.stations[1:-1], starts[:-1]) / sums
        coarse = np.concatenate([self.stations[:1], centres, self.stations[-1:]])
        return _Line(coarse, sums, 2 * self.spacing), Merging(starts, self._shares(starts, coarse, in_series))

    def _shares(self, starts: np.ndarray, coarse: np.ndarray, in_series: bool) -> np.ndarray:
        """How much of each fine gap lies between two coarse points. Unless `in_series`, the middle one stands for all.

        That spares even grids some work. Over the many levels of a graded one, its errors in κ would multiply.
        """
        gaps, pairs, shares = np.diff(self.stations), np.flatnonzero(np.diff(starts) == 2), np.zeros((len(starts), 3))
        shares[:, 1] = 1 if in_series else np.diff(coarse) / gaps[starts]
        if in_series:
            inner = starts[pairs] + 1
            shares[pairs, 2] = (coarse[pairs + 1] - self.stations[inner]) / gaps[inner]
            shares[pairs + 1, 0] = 1 - shares[pairs, 2]
        return shares


def plan_coarsening(grid: Grid, vertical_ratio: float) -> list[Coarsening]:
    """Ever coarser levels, down to one small enough to invert."""
    stretch = [vertical_ratio**-0.5 if axis == "z" else 1.0 for axis in grid.axes]  # makes κ isotropic
    axes = zip(stretch, stations(grid), widths(grid), grid.spacing, strict=True)
    lines, coarsenings = [_Line(by * at, by * each, by * h) for by, at, each, h in axes], []
    in_series = is_graded(grid)
    while math.prod(len(line.widths) for line in lines) > COARSEST_POINTS:
        widest = 2 * _MAX_ASPECT * min(line.spacing for line in lines if len(line.widths) > 1)
        merged = [line.merged(widest, in_series) for line in lines]
        lines, coarsening = [line for line, _ in merged], tuple(merging for _, merging in merged)
        if any(merging.stride != 1 for merging in coarsening):
            coarsenings.append(coarsening)
    return coarsenings


def coarsen(stencil: Stencil, coarsening: Coarsening) -> Stencil:
    """Faces side by side add up, and then the resistances of those one behind another."""
    faces = []
    for axis, (face, merging) in enumerate(zip(stencil.faces, coarsening, strict=True)):
        for other, beside in enumerate(coarsening):
            face = face if other == axis else _sum_along(face, beside, other)
        faces.append(_join(face, merging, axis))
    return Stencil(tuple(faces), None if stencil.leak is None else restrict(stencil.leak, coarsening))


def _join(face: Array, merging: Merging, axis: int) -> Array:
    shares = [along(line, axis, face.ndim) for line in merging.shares.T.astype(face.dtype)]
    if merging.stride == 1:
        return face
    if not merging.in_series:
        ends = lax.slice_in_dim(face, 0, -1, 2, axis), lax.slice_in_dim(face, -1, None, axis=axis)
        return jnp.concatenate(ends, axis) / shares[1]
    below, middle, above = (_take(face, merging.starts + step, axis) for step in (-1, 0, 1))
    beside = (jnp.where(each > 0, share * middle / each, 0) for share, each in ((shares[0], below), (shares[2], above)))
    return middle / jnp.minimum(sum(beside, shares[1]), MOST_WEAKENING)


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
