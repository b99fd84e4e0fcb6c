"""A symmetric multigrid V-cycle in plain JAX, to precondition conjugate gradients."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from invsolve.kernels.multigrid import Coarsening
from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.solvers.coarsening import coarsen, prolong, restrict
from invsolve.solvers.relaxation import relax
from invsolve.solvers.stencil import Stencil


class Hierarchy(NamedTuple):
    levels: tuple[tuple[Stencil, Weights, Coarsening], ...]
    coarsest_inverse: Array  # its shape is that of the coarsest grid, twice


def smoother(order: str, ndim: int) -> Sweeps:
    """Two sweeps. Undamped Jacobi leaves the checkerboard mode alone; this damping smooths best."""
    return Sweeps(order, 2, damping=2 * ndim / (2 * ndim + 1) if order == "jacobi" else 1.0)


def build_hierarchy(stencil: Stencil, coarsenings: Sequence[Coarsening], smoothing: Sweeps) -> Hierarchy:
    *finer, coarsest = itertools.accumulate(coarsenings, coarsen, initial=stencil)
    size = math.prod(coarsest.shape)
    identity = jnp.eye(size, dtype=stencil.faces[0].dtype)
    matrix = jax.vmap(coarsest.apply)(identity.reshape(size, *coarsest.shape)).reshape(size, size)
    matrix += jnp.diag(jnp.diag(matrix) == 0).astype(matrix.dtype)  # points that are no unknowns
    inverse = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(matrix), identity)
    levels = tuple(zip(finer, (level.weights(smoothing.damping) for level in finer), coarsenings, strict=True))
    return Hierarchy(levels, inverse.reshape(coarsest.shape * 2))


def v_cycle(hierarchy: Hierarchy, smoothing: Sweeps, source: Float[Array, "*grid"]) -> Float[Array, "*grid"]:
    """An approximation to A⁻¹ source. Smoothing in opposite orders before and after keeps it symmetric."""
    levels, inverse = hierarchy
    if not levels:
        return jnp.tensordot(inverse, source, source.ndim, precision=lax.Precision.HIGHEST)
    (stencil, weights, coarsening), coarser = levels[0], Hierarchy(levels[1:], inverse)
    u = relax(smoothing, weights, source, None)
    correction = v_cycle(coarser, smoothing, restrict(source - stencil.apply(u), coarsening))
    return relax(smoothing.transposed(), weights, source, u + prolong(correction, coarsening))
