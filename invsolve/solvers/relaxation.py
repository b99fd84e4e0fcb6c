"""Jacobi, red-black and lexicographic sweeps in plain JAX: the specification of the native kernels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.solvers.stencil import lower, neighbours, upper

_SWEEPS_PER_WAVEFRONT = 32  # bounds the memory of lexicographic sweeps
_CHECKPOINTS = 10


def relax(
    sweeps: Sweeps, weights: Weights, source: Float[Array, "*grid"], start: Float[Array, "*grid"] | None
) -> Float[Array, "*grid"]:
    u = jnp.zeros_like(source) if start is None else start
    method = {"jacobi": _jacobi, "red-black": _red_black, "lexicographic": _lexicographic}[sweeps.order]
    return method(sweeps, weights, source, u)


def relax_with_checkpoints(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    """The same from zero, for reverse mode in the weights: its memory grows as log(count)."""

    def repeat(count: int, step: Callable[[Array], Array], u: Array) -> Array:
        step = jax.checkpoint(step)
        if count > _CHECKPOINTS:
            u = repeat(count // _CHECKPOINTS, partial(repeat, _CHECKPOINTS, step), u)
            count %= _CHECKPOINTS
        return lax.fori_loop(0, count, lambda _, u: step(u), u) if count else u

    return repeat(sweeps.count, partial(relax, replace(sweeps, count=1), weights, source), jnp.zeros_like(source))


def _relaxed(weights: Weights, source: Array, u: Array) -> Array:
    total = source
    for axis, (face, (before, after)) in enumerate(zip(weights.faces, neighbours(u), strict=True)):
        total += lower(face, axis) * before + upper(face, axis) * after
    return weights.gain * total


def _jacobi(sweeps: Sweeps, weights: Weights, source: Array, u: Array) -> Array:
    def sweep(_: int, u: Array) -> Array:
        new = _relaxed(weights, source, u)
        return lax.optimization_barrier(new if sweeps.damping == 1 else new + (1 - sweeps.damping) * u)

    # Two sweeps an iteration let XLA swap two buffers where it would otherwise copy one.
    return lax.fori_loop(0, sweeps.count, sweep, u, unroll=2)


def _red_black(sweeps: Sweeps, weights: Weights, source: Array, u: Array) -> Array:
    def sweep(_: int, u: Array) -> Array:
        colour = sum(jnp.indices(u.shape, jnp.int32, sparse=True)) & 1
        for turn in (1, 0) if sweeps.reverse else (0, 1):
            # Without the barrier XLA fuses the half-sweeps, and computes the first one five times over.
            u = lax.optimization_barrier(jnp.where(colour == turn, _relaxed(weights, source, u), u))
        return u

    return lax.fori_loop(0, sweeps.count, sweep, u)


def _lexicographic(sweeps: Sweeps, weights: Weights, source: Array, u: Array) -> Array:
    """Points whose indices have the same sum do not depend on each other, so go front by front."""
    if sweeps.reverse:
        flipped = jax.tree.map(lambda a: a if isinstance(a, float) else jnp.flip(a), (weights, source, u))
        return jnp.flip(_lexicographic(sweeps.transposed(), *flipped))

    shape = u.shape
    front, *across = jnp.indices((sum(shape) - len(shape) + 1, *shape[1:]), jnp.int32, sparse=True)
    first_index = front - sum(across)
    on_grid = (first_index >= 0) & (first_index < shape[0])

    def by_front(field: Any) -> Any:
        if isinstance(field, float):
            return field
        return jnp.where(on_grid, jnp.take_along_axis(field, first_index, axis=0, mode="clip"), 0)

    gain = by_front(jnp.broadcast_to(jnp.asarray(weights.gain, u.dtype), shape))
    faces = [(by_front(lower(face, axis)), by_front(upper(face, axis))) for axis, face in enumerate(weights.faces)]
    advance = partial(_wavefront, (by_front(source), gain, faces))
    passes, remainder = divmod(sweeps.count, _SWEEPS_PER_WAVEFRONT)
    fronts = by_front(u)
    if passes:
        fronts = lax.fori_loop(0, passes, lambda _, fronts: advance(_SWEEPS_PER_WAVEFRONT, fronts), fronts)
    if remainder:
        fronts = advance(remainder, fronts)
    return jnp.take_along_axis(fronts, sum(jnp.indices(shape, jnp.int32, sparse=True)), axis=0, mode="clip")


def _wavefront(equation: Any, count: int, fronts: Array) -> Array:
    """`count` sweeps at once: at step t, sweep k updates front t − 2k, with the very values of a plain loop."""
    lag = 2 * jnp.arange(count, dtype=jnp.int32)

    def step(latest: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        t, untouched = current
        source, gain, faces = jax.tree.map(
            lambda a: a if isinstance(a, float) else jnp.take(a, t - lag, axis=0, mode="clip"), equation
        )
        # Behind a point lies what its own sweep has just written, and ahead what the sweep before has.
        behind, ahead = latest, jnp.concatenate([untouched[None], latest[:-1]])
        total = source + faces[0][0] * behind + faces[0][1] * ahead
        for axis, (low, high) in enumerate(faces[1:], start=1):
            total += low * neighbours(behind)[axis][0] + high * neighbours(ahead)[axis][1]
        under_way = (t >= lag) & (t - lag < len(fronts))
        latest = jnp.where(jnp.expand_dims(under_way, range(1, total.ndim)), gain * total, 0)
        return latest, latest[-1]

    delay = 2 * (count - 1)
    steps = jnp.arange(len(fronts) + delay, dtype=jnp.int32)
    incoming = jnp.pad(fronts[1:], [(0, delay + 1)] + [(0, 0)] * (fronts.ndim - 1))
    return lax.scan(step, jnp.zeros((count, *fronts.shape[1:]), fronts.dtype), (steps, incoming))[1][delay:]
