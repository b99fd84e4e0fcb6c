"""How strong a barrier a stencil may hold."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.solvers.stencil import Stencil, lower, upper

# Coarse levels follow a smooth κ, so its range counts for less. Float32 has fewer digits to spare.
_SMOOTH_DISCOUNT = {"float64": 300, "float32": 10}


def contrast_of(stencil: Stencil) -> Array:
    """The most that the strongest face of an axis exceeds an open face of that axis, or a leak; to within 10%.

    It works on the bits of each number, which read as an integer are nearly its scaled logarithm.
    XLA's CPU code reduces integers five times faster.
    """
    faces, leak = lax.optimization_barrier(stencil)  # or XLA reduces constants while it compiles
    dtype = faces[0].dtype
    doubling = 2.0 ** jnp.finfo(dtype).nmant
    spans, tops = [], []
    for axis, face in enumerate(faces):
        strongest, weakest, jump = _extremes(lower(face, axis), upper(face, axis))
        span, jump = (bits.astype(dtype) / doubling for bits in (strongest - weakest, jump))
        spans.append(jnp.clip(2 * jump, span - math.log2(_SMOOTH_DISCOUNT[dtype.name]), span))
        tops.append(strongest)
    if leak is not None:
        spans.append((functools.reduce(jnp.maximum, tops) - _extremes(leak, leak)[1]).astype(dtype) / doubling)
    return jnp.exp2(functools.reduce(jnp.maximum, spans))


def _extremes(*neighbours: Array) -> tuple[Array, Array, Array]:
    """In bits: the greatest, the least but for zeros, and the greatest difference between two neighbours."""
    integer = np.iinfo(f"int{8 * neighbours[0].dtype.itemsize}")
    zero, most = integer.dtype.type(0), integer.dtype.type(integer.max)
    bits = [lax.bitcast_convert_type(values, integer.dtype) for values in neighbours]
    stronger, weaker = lax.max(*bits), lax.min(*(jnp.where(each <= 0, most, each) for each in bits))

    def combine(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, ...]:
        return lax.max(left[0], right[0]), lax.min(left[1], right[1]), lax.max(left[2], right[2])

    return lax.reduce((stronger, weaker, stronger - weaker), (zero, most, zero), combine, range(stronger.ndim))
