"""Preconditioned conjugate gradients."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from invsolve.kernels.multigrid import Stopping, is_negligible

_Operator = Callable[[Array], Array]


class Iterate(NamedTuple):
    """`residual` is relative, and computed afresh. `last_step` is relative to u's peak."""

    u: Float[Array, "*grid"]
    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    last_step: Float[Array, ""]


class _State(NamedTuple):
    u: Array
    residual: Array
    direction: Array
    energy: Array
    last_step: Array
    iterations: Array


def conjugate_gradients(apply: _Operator, precondition: _Operator, source: Array, stopping: Stopping) -> Iterate:
    source = lax.optimization_barrier(source)  # or XLA reduces a constant one while it compiles, which takes seconds
    # At unit size no product under- or overflows, whatever the units of the source.
    largest = jnp.max(jnp.abs(source))
    scale = jnp.where(largest == 0, 1, largest)
    source = source / scale
    size = jnp.where(largest == 0, 1, _norm(source))

    def unfinished(state: _State) -> Array:
        return stopping.unfinished(_norm(state.residual) / size, state.last_step, state.iterations)

    def iterate(state: _State) -> _State:
        smoothed = precondition(state.residual)
        energy = jnp.sum(state.residual * smoothed)
        direction = lax.optimization_barrier(smoothed + energy / state.energy * state.direction)
        image = apply(direction)
        step = energy / jnp.sum(direction * image)
        u = state.u + step * direction
        last_step = jnp.abs(step) * jnp.max(jnp.abs(direction)) / jnp.max(jnp.abs(u))
        return _State(u, state.residual - step * image, direction, energy, last_step, state.iterations + 1)

    zeros = jnp.zeros_like(source)
    start = _State(zeros, source, zeros, jnp.ones_like(size), jnp.full_like(size, jnp.inf), jnp.int32(0))
    state = lax.while_loop(unfinished, iterate, start)

    # The recurrence's residual falls for ever. The true one stops at what rounding u leaves behind.
    residual = _norm(source - apply(state.u)) / size
    last_step = jnp.where(is_negligible(_norm(state.residual) / size), 0, state.last_step)
    return Iterate(state.u * scale, state.iterations, residual, last_step)


def _norm(field: Array) -> Array:
    return jnp.sqrt(jnp.sum(field * field))
