"""The method of `solvers.conjugate_gradients`, for a batch of stencils, each with its sources."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import launch, parts, require_indexable
from invsolve.kernels.cuda.multigrid import small
from invsolve.kernels.cuda.multigrid.cycle import build_hierarchy, v_cycle
from invsolve.kernels.cuda.multigrid.levels import Level
from invsolve.kernels.multigrid import Coarsening, Stopping, is_negligible
from invsolve.kernels.sweeps import Sweeps


class _State(NamedTuple):
    """Four fields, then one number for each member."""

    solution: Array
    residual: Array
    cycle_source: Array
    direction: Array
    cycle_scale: Array
    energy: Array
    norm: Array
    last_step: Array
    iterations: Array
    unfinished: Array


def solve(
    smoothing: Sweeps,
    coarsenings: Sequence[Coarsening],
    faces: Sequence[Array],
    leak: Array | None,
    sources: Array,
    stopping: Stopping,
) -> Sequence[Array]:
    """u, iterations, residual and last step. All arrays have the stencils along their first axis."""
    exact, members = Level(faces, leak), sources.shape[:2]
    require_indexable(exact.shape)
    if smoothing.order == "red-black" and small.fits(exact.shape, coarsenings):
        return small.solve_small(smoothing.count, coarsenings, exact, sources, stopping)
    stopping = Stopping(*(jnp.repeat(limit, members[1]) for limit in stopping))
    results = _solve_large(smoothing, coarsenings, exact, lax.collapse(sources, 0, 2), stopping)
    return [result.reshape(*members, *result.shape[1:]) for result in results]


def _solve_large(
    smoothing: Sweeps, coarsenings: Sequence[Coarsening], exact: Level, sources: Array, stopping: Stopping
) -> Sequence[Array]:
    """The sources and their limits have one axis of members.

    The V-cycle sees the stencil over `stencil_unit` and the residual times `cycle_scale`, so that
    float32 holds them whatever the units and however far the residual has fallen.
    """
    dtype, axes = sources.dtype, tuple(range(1, sources.ndim))
    # Without the barriers XLA reduces a constant array while it compiles, which takes seconds.
    faces, sources = lax.optimization_barrier(exact.faces), lax.optimization_barrier(sources)
    stencil_unit = _unless_zero(functools.reduce(jnp.maximum, (face.max(axes, keepdims=True) for face in faces)))
    rounded = jax.tree.map(lambda values: (values * (1 / stencil_unit)).astype(np.float32), exact)
    hierarchy = build_hierarchy(rounded, coarsenings, smoothing)
    stencil_unit = jnp.repeat(stencil_unit.ravel(), len(sources) // exact.stencils)

    units = _unless_zero(jnp.max(jnp.abs(sources), axes))
    residual = sources / jnp.expand_dims(units, axes)
    norm = jnp.sqrt(jnp.sum(residual * residual, axes))
    size = _unless_zero(norm)

    def iterate(state: _State) -> _State:
        smoothed, product = v_cycle(hierarchy, smoothing, state.cycle_source)
        energy = product.astype(dtype) / state.cycle_scale
        direction = smoothed + jnp.expand_dims((energy / state.energy).astype(np.float32), axes) * state.direction
        direction = jnp.where(jnp.expand_dims(state.unfinished, axes), direction, 0)  # the rest stay where they are
        (curvatures,) = _pass("curvature", dtype, rounded, [direction], [], sums=1)
        step = jnp.where(state.unfinished, energy / curvatures.sum((0, 2)).astype(dtype) / stencil_unit, 0)
        cycle_scale, fields = 1 / state.norm, [state.solution, state.residual, state.cycle_source]
        u, residual, cycle_source, sums = _pass("advance", dtype, exact, [direction, step, cycle_scale], fields, sums=3)
        norm, iterations = jnp.sqrt(sums[0].sum(1)), state.iterations + state.unfinished.astype(np.int32)
        last_step = jnp.where(state.unfinished, sums[1].max(1) / sums[2].max(1), state.last_step)
        going = state.unfinished & stopping.unfinished(norm / size, last_step, iterations)
        return _State(u, residual, cycle_source, direction, cycle_scale, energy, norm, last_step, iterations, going)

    ones, none = jnp.ones_like(norm), jnp.zeros_like(norm, np.int32)
    fields = jnp.zeros_like(sources), residual, residual.astype(np.float32), jnp.zeros_like(sources, np.float32)
    start = _State(*fields, ones, ones, norm, np.inf * ones, none, stopping.unfinished(norm / size, np.inf, none))
    state = lax.while_loop(lambda state: state.unfinished.any(), iterate, start)

    outputs = [jax.ShapeDtypeStruct(sources.shape, dtype)]
    u, sums = _pass("verify", dtype, exact, [sources, state.solution, units], outputs, sums=1)
    last_step = jnp.where(is_negligible(state.norm / size), 0, state.last_step)
    return u, state.iterations, jnp.sqrt(sums[0].sum(1)) / size, last_step


def _unless_zero(size: Array) -> Array:
    return jnp.where(size == 0, 1, size)


def _pass(name: str, dtype: np.dtype, level: Level, inputs: list[Array], outputs: list, sums: int) -> Sequence[Array]:
    """A kernel of vectors.cu. After its outputs come its sums, indexed [which, member, block]."""
    kernel = compiler.kernel("multigrid/vectors", name, level.macros | {"REAL": compiler.c_type(dtype)})
    batch, blocks = len(inputs[0]), parts(level.shape)
    outputs = [*outputs, jax.ShapeDtypeStruct((sums, batch, blocks), level.faces[0].dtype)]
    return launch(kernel, [*level.arguments, *inputs], outputs, level.numbers(batch), batch * blocks)
