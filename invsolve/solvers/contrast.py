"""How strong a barrier a stencil may hold."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.problem.grid import Grid, is_graded, stations, widths
from invsolve.solvers.compartments import weakest_hold
from invsolve.solvers.primitive import run_if
from invsolve.solvers.stencil import Stencil, along, lower, upper

# Coarse levels follow a smooth κ, so its range counts for less. Float32 has fewer digits to spare.
_SMOOTH_DISCOUNT = {"float64": 300, "float32": 10}
# Cells that are no unknowns can form walls too. In float64 the residual and the rate of convergence show them.
_CONTRAST_OF_A_MASK = {"float64": 1, "float32": 1000}
# From this contrast on, a leak that seems too weak would cost more than a search for what holds u.
_WORTH_A_SEARCH = {"float64": 1e8, "float32": 1e5}


def contrast_of(grid: Grid, stencil: Stencil) -> tuple[Array, Array]:
    """The contrast and the anisotropy, to within 10%.

    One is the most that the strongest face of an axis exceeds an open face of that axis, or the leaks that hold
    the level of u. The other is the most that it exceeds the strongest of another axis.

    It works on the bits of each number, which read as an integer are nearly its scaled logarithm.
    XLA's CPU code reduces integers five times faster.
    """
    stencil = lax.optimization_barrier(stencil)  # or XLA reduces constants while it compiles
    dtype = stencil.faces[0].dtype
    doubling = 2.0 ** jnp.finfo(dtype).nmant
    spans, tops, is_cut, is_open = [], [], jnp.asarray(False), jnp.asarray(False)
    for axis, face in enumerate(stencil.faces):
        face = _as_if_even(grid, face, axis) if is_graded(grid) else face
        strongest, weakest, jump, is_masked = _extremes(lower(face, axis), upper(face, axis))
        span, jump = (bits.astype(dtype) / doubling for bits in (strongest - weakest, jump))
        spans.append(jnp.clip(2 * jump, span - math.log2(_SMOOTH_DISCOUNT[dtype.name]), span))
        spans.append(is_masked.astype(dtype) * math.log2(_CONTRAST_OF_A_MASK[dtype.name]))
        tops.append(strongest)
        is_cut |= (is_masked > 0) & (strongest > 0)
        is_open |= _has_open_side(face, axis)
    top = functools.reduce(jnp.maximum, tops)
    between_axes = functools.reduce(jnp.maximum, [jnp.where(each > 0, top - each, 0) for each in tops])
    contrast, anisotropy = (
        jnp.exp2(functools.reduce(jnp.maximum, spans)),
        jnp.exp2(between_axes.astype(dtype) / doubling),
    )
    if stencil.leak is None:
        return contrast, anisotropy

    # A grid in one piece is held by an open side, or else by its strongest leak. A compartment may have the weakest.
    strongest, weakest, *_ = _extremes(stencil.leak, stencil.leak)
    hold = jnp.where(is_cut, weakest, jnp.where(is_open, top, jnp.maximum(strongest, weakest)))
    bound = jnp.maximum(contrast, jnp.exp2((top - hold).astype(dtype) / doubling))

    def searched(bound: Array) -> Array:
        held, bound = lax.optimization_barrier((stencil, bound))  # or XLA may search ahead of the condition
        return jnp.clip(lax.bitcast_convert_type(top, dtype) / weakest_hold(held), contrast, bound)

    return run_if(bound > jnp.maximum(contrast, _WORTH_A_SEARCH[dtype.name] / anisotropy), searched, bound), anisotropy


def _has_open_side(face: Array, axis: int) -> Array:
    sides = lax.slice_in_dim(face, 0, None, face.shape[axis] - 1, axis)
    return jnp.any(sides > 0)


def _as_if_even(grid: Grid, face: Array, axis: int) -> Array:
    """The faces that the same κ would give between the finest cells. Coarsening follows the cells' shapes."""
    for other, (at, each, h) in enumerate(zip(stations(grid), widths(grid), grid.spacing, strict=True)):
        factors = np.diff(at) / h if other == axis else h / each
        face *= along(factors.astype(face.dtype), other, face.ndim)
    return face


def _extremes(*neighbours: Array) -> tuple[Array, ...]:
    """In bits: the greatest, the least but for zeros, the greatest difference, and whether both are ever zero."""
    integer = np.iinfo(f"int{8 * neighbours[0].dtype.itemsize}")
    zero, most = integer.dtype.type(0), integer.dtype.type(integer.max)
    bits = [lax.bitcast_convert_type(values, integer.dtype) for values in neighbours]
    stronger, weaker = lax.max(*bits), lax.min(*(jnp.where(each <= 0, most, each) for each in bits))

    def combine(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, ...]:
        return lax.max(left[0], right[0]), lax.min(left[1], right[1]), *map(lax.max, left[2:], right[2:])

    terms = stronger, weaker, stronger - weaker, (stronger == 0).astype(integer.dtype)
    return lax.reduce(terms, (zero, most, zero, zero), combine, range(stronger.ndim))
