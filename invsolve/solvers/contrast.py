"""How strong a barrier a stencil may hold."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.problem.grid import Grid, is_graded, stations, widths
from invsolve.solvers.compartments import is_cut, total_hold, weakest_hold
from invsolve.solvers.primitive import run_if
from invsolve.solvers.stencil import Stencil, lower, upper

# Coarse levels follow a smooth κ, so its range counts for less. Float32 has fewer digits to spare.
_SMOOTH_DISCOUNT = {"float64": 300, "float32": 10}
# Cells that are no unknowns can form walls too. In float64 the residual and the rate of convergence show them.
_CONTRAST_OF_A_MASK = {"float64": 1, "float32": 1000}
# A weak leak is looked into once the iterations that it would cost outweigh a sum, or a search for compartments.
_WORTH_A_SUM, _WORTH_A_SEARCH = 50, 1e5


def contrast_of(grid: Grid, stencil: Stencil) -> tuple[Array, Array]:
    """The contrast and the anisotropy, to within 10%.

    One is the most that the strongest face of an axis exceeds an open face of that axis, or what holds
    the level of u. The other is the most that it exceeds the strongest of another axis.

    It works on the bits of each number, which read as an integer are nearly its scaled logarithm.
    XLA's CPU code reduces integers five times faster.
    """
    faces, leak = stencil = lax.optimization_barrier(stencil)  # or XLA reduces constants while it compiles
    dtype = faces[0].dtype
    doubling = 2.0 ** jnp.finfo(dtype).nmant
    spans, tops = [], []
    for axis, face in enumerate(faces):
        face = _as_if_even(grid, face, axis) if is_graded(grid) else face
        strongest, weakest, jump, is_masked = _extremes(lower(face, axis), upper(face, axis))
        span, jump = (bits.astype(dtype) / doubling for bits in (strongest - weakest, jump))
        spans.append(jnp.clip(2 * jump, span - math.log2(_SMOOTH_DISCOUNT[dtype.name]), span))
        spans.append(is_masked.astype(dtype) * math.log2(_CONTRAST_OF_A_MASK[dtype.name]))
        tops.append(strongest)
    top = functools.reduce(jnp.maximum, tops)
    contrast = jnp.exp2(functools.reduce(jnp.maximum, spans))
    if leak is not None:
        over_leak = jnp.exp2((top - _extremes(leak, leak)[1]).astype(dtype) / doubling)
        contrast = _with_leaks(contrast, over_leak, lax.bitcast_convert_type(top, dtype), stencil)
    between_axes = functools.reduce(jnp.maximum, [jnp.where(each > 0, top - each, 0) for each in tops])
    return contrast, jnp.exp2(between_axes.astype(dtype) / doubling)


def _as_if_even(grid: Grid, face: Array, axis: int) -> Array:
    """The faces that the same κ would give between the finest cells. Coarsening follows the cells' shapes."""
    for other, (at, each, h) in enumerate(zip(stations(grid), widths(grid), grid.spacing, strict=True)):
        factors = np.diff(at) / h if other == axis else h / each
        face *= np.expand_dims(factors, tuple(a for a in range(face.ndim) if a != other)).astype(face.dtype)
    return face


def _with_leaks(contrast: Array, over_leak: Array, top: Array, stencil: Stencil) -> Array:
    """The weakest leak may be all that holds a compartment. If that would matter, find what does hold each."""
    bound = jnp.maximum(contrast, over_leak)

    def unless_cut(_: object) -> tuple[Array, Array]:
        cut = is_cut(stencil)
        return jnp.where(cut, bound, jnp.clip(top / total_hold(stencil), contrast, bound)), cut & (bound > contrast)

    found, cut = run_if(bound > jnp.maximum(contrast, _WORTH_A_SUM), unless_cut, (bound, bound < 0))
    return run_if(
        cut & (bound > _WORTH_A_SEARCH), lambda _: jnp.clip(top / weakest_hold(stencil), contrast, bound), found
    )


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
