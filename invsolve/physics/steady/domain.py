"""A layout's masks, sides, fixed cells and leaks, as numbers in the one stencil."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.problem.grid import Grid
from invsolve.problem.layout import CLOSED, FIXED, FREE, Layout, interior, volumes
from invsolve.solvers.stencil import Stencil, discretise, lower, upper


def assemble(
    grid: Grid, layout: Layout, source: Array, kappa: Float[Array, "*grid"], vertical_ratio: float
) -> tuple[Stencil, Float[Array, "experiments *grid"]]:
    """The operator and the right-hand sides of the equation for u − level."""
    faces, leak, inflow = [], jnp.asarray(layout.leak), source * volumes(layout)
    for axis, face in enumerate(open_faces(grid, layout, kappa, vertical_ratio)):
        (kind_below, kind_above), (held_below, held_above) = (_across(a, axis) for a in (layout.kind, layout.held))
        inflow += lower(face * held_below, axis) + upper(face * held_above, axis)
        # A fixed neighbour is no unknown: to the operator, the face that leads to it is a leak.
        leak += lower(face * (kind_below == FIXED), axis) + upper(face * (kind_above == FIXED), axis)
        faces.append(face * ((kind_below != FIXED) & (kind_above != FIXED)))
    return Stencil(tuple(faces), leak), inflow + layout.inflow


def open_faces(grid: Grid, layout: Layout, kappa: Float[Array, "*grid"], vertical_ratio: float) -> list[Array]:
    """For each axis the conductances of its faces: zero unless they join an unknown to an active cell or a side."""
    faces, kappa = [], jnp.where(interior(layout.kind) == CLOSED, 1, kappa)
    for axis, face in enumerate(discretise(grid, kappa, layout.widths).faces):
        below, above = _across(layout.kind, axis)
        face *= (below != CLOSED) & (above != CLOSED) & ((below == FREE) | (above == FREE))
        faces.append(face * (vertical_ratio if grid.axes[axis] == "z" else 1))
    return faces


def grounded(layout: Layout, stencil: Stencil, inflow: Array) -> tuple[Stencil, Array]:
    """Where nothing fixes the level of u: with the sources balanced, one leak holds its cell at zero."""
    volume = jnp.asarray(volumes(layout))
    counted = jnp.cumsum(volume.ravel() > 0).reshape(volume.shape)
    middle = (counted == (counted.max() + 1) // 2) & (volume > 0)
    excess = inflow.sum(axis=range(1, inflow.ndim), keepdims=True) / volume.sum()
    return stencil._replace(leak=middle * lax.stop_gradient(stencil.diagonal())), inflow - excess * volume


def unit_sources(cells: Array | np.ndarray, weights: Array | np.ndarray, shape: tuple[int, ...]) -> Array:
    """A field for each probe."""
    sources = jnp.zeros((len(cells), math.prod(shape)))
    return sources.at[jnp.arange(len(cells))[:, None], cells].add(weights).reshape(-1, *shape)


def _across(padded: np.ndarray, axis: int) -> tuple[Array, Array]:
    """The entries below and above each face of one axis."""
    strip = padded[tuple(slice(None) if a == axis else slice(1, -1) for a in range(padded.ndim))]
    return lower(jnp.asarray(strip), axis), upper(jnp.asarray(strip), axis)
