"""The V-cycle of `solvers.multigrid`, in float32, for a batch of sources."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from invsolve.kernels.cuda.multigrid import legs, levels
from invsolve.kernels.cuda.multigrid.levels import Level
from invsolve.kernels.cuda.relax import relax
from invsolve.kernels.multigrid import Coarsening
from invsolve.kernels.sweeps import Sweeps, Weights


class Hierarchy(NamedTuple):
    """All levels but the last have gains. XLA drops those that no kernel reads."""

    levels: Sequence[Level]
    gains: Sequence[Array]
    coarsenings: Sequence[Coarsening]
    coarsest_inverse: Array


def build_hierarchy(finest: Level, coarsenings: Sequence[Coarsening], smoothing: Sweeps) -> Hierarchy:
    *finer, coarsest = itertools.accumulate(coarsenings, levels.coarsen, initial=finest)
    gains = [levels.find_gains(level, smoothing.damping) for level in finer]
    return Hierarchy([*finer, coarsest], gains, coarsenings, levels.invert(coarsest))


def v_cycle(hierarchy: Hierarchy, smoothing: Sweeps, source: Array) -> tuple[Array, Array]:
    """An approximation to A⁻¹ source, and for each member its product with the source."""
    (level, *coarser), gains, coarsenings, inverse = hierarchy

    def correct(coarse_source: Array) -> Array:
        return v_cycle(Hierarchy(coarser, gains[1:], coarsenings[1:], inverse), smoothing, coarse_source)[0]

    if not coarser:
        u = levels.solve_coarsest(level, inverse, source)
    elif smoothing == Sweeps("red-black", legs.SWEEPS) and (both_legs := legs.suited_to(coarsenings[0])):
        u, products = both_legs(level, coarsenings[0], source, correct)
        return u, products.sum(1)
    else:
        weights = Weights(gains[0], tuple(level.faces))
        u = relax(smoothing, weights, source, None)
        coarse_source = levels.restrict_residual(level, coarsenings[0], source, u)
        u = levels.add_correction(level, coarsenings[0], u, correct(coarse_source))
        u = relax(smoothing.transposed(), weights, source, u)
    return u, jnp.sum((source * u).reshape(len(u), -1), 1)
