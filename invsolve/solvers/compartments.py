"""What holds the level of u: the leaks and the faces to the sides, summed over each part that closed faces cut off."""

import functools
import math

import jax.numpy as jnp
from jax import Array, lax

from invsolve.solvers.stencil import Stencil, lower, upper


def is_cut(stencil: Stencil) -> Array:
    """Whether any face between two points is closed."""
    inner = (upper(lower(face, axis), axis) for axis, face in enumerate(stencil.faces) if face.shape[axis] > 2)
    return functools.reduce(jnp.logical_or, (jnp.any(face == 0) for face in inner), jnp.asarray(False))


def total_hold(stencil: Stencil) -> Array:
    return _holds(stencil).sum()


def weakest_hold(stencil: Stencil) -> Array:
    holds = _holds(stencil).ravel()
    sums = jnp.zeros_like(holds).at[_compartments(stencil)].add(holds)
    return jnp.where(sums > 0, sums, jnp.inf).min()


def _holds(stencil: Stencil) -> Array:
    return stencil.apply(jnp.ones(stencil.shape, stencil.faces[0].dtype))


def _compartments(stencil: Stencil) -> Array:
    """For each point, the first that it is joined to. In a round, a label spreads along whole open runs of each axis."""
    numbers = jnp.arange(math.prod(stencil.shape), dtype=jnp.int32).reshape(stencil.shape)
    runs = []
    for axis, face in enumerate(stencil.faces):
        is_first = (lower(face, axis) == 0) | (lax.broadcasted_iota(jnp.int32, stencil.shape, axis) == 0)
        runs.append(lax.cummax(jnp.where(is_first, numbers, 0), axis).ravel())

    def spread(state: tuple[Array, Array]) -> tuple[Array, Array]:
        labels = before = state[0]
        for firsts in runs:
            labels = labels.at[firsts].min(labels)[firsts]
        return labels, jnp.any(labels != before)

    start = functools.reduce(jnp.minimum, runs)
    return lax.while_loop(lambda state: state[1], spread, (start, start[0] == 0))[0]
