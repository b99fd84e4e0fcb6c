"""The V-cycle of `solvers.multigrid`, in float32, for a batch of sources."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import LANES, TileShape, launch
from invsolve.kernels.cuda.multigrid import levels
from invsolve.kernels.cuda.multigrid.levels import Level, floats
from invsolve.kernels.cuda.relax import relax
from invsolve.kernels.multigrid import Coarsening
from invsolve.kernels.sweeps import Sweeps, Weights

_TILE = TileShape(rows=4, columns=2, warps=8, blocks_per_sm=4)  # the fastest of those tried on an H200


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

    def correction(coarse_source: Array) -> Array:
        return v_cycle(Hierarchy(coarser, gains[1:], coarsenings[1:], inverse), smoothing, coarse_source)[0]

    if not coarser:
        u = levels.solve_coarsest(level, inverse, source)
    elif smoothing.order == "red-black" and [merging.stride for merging in coarsenings[0]] == [2, 2]:
        outputs = [floats(*source.shape), floats(len(source), *coarser[0].shape)]
        u, coarse_source = _leg("descend", level, smoothing, [source], outputs)
        outputs = [floats(*source.shape), floats(len(source), _count_tiles(level, smoothing))]
        u, products = _leg("ascend", level, smoothing, [source, u, correction(coarse_source)], outputs)
        return u, products.sum(1)
    else:
        weights = Weights(gains[0], tuple(level.faces))
        u = relax(smoothing, weights, source, None)
        coarse_source = levels.restrict_residual(level, coarsenings[0], source, u)
        u = levels.add_correction(level, coarsenings[0], u, correction(coarse_source))
        u = relax(smoothing.transposed(), weights, source, u)
    return u, jnp.sum((source * u).reshape(len(u), -1), 1)


def _count_tiles(level: Level, smoothing: Sweeps) -> int:
    halo = 2 * smoothing.count
    return math.prod(-(-count // (size - 2 * halo)) for count, size in zip(level.shape, _TILE.extent, strict=True))


def _leg(name: str, level: Level, smoothing: Sweeps, fields: list[Array], outputs: Sequence) -> Sequence[Array]:
    macros = level.macros | _TILE.macros(level.shape[1]) | {"REAL": "float", "SWEEPS": smoothing.count}
    kernel, batch = compiler.kernel("multigrid/tiles", name, macros), len(fields[0])
    inputs, blocks = [*level.arguments[1:], *fields], batch * _count_tiles(level, smoothing)
    return launch(kernel, inputs, outputs, [*level.shape, batch], blocks, _TILE.warps * LANES)
