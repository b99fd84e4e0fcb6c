"""Preconditioned conjugate gradients on a stencil, with an honest verdict."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from invsolve.kernels.multigrid import NEGLIGIBLE, SETTLED, Stopping
from invsolve.solvers.stencil import Stencil


class Outcome(NamedTuple):
    u: Float[Array, "*grid"]
    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    converged: Bool[Array, ""]


class _State(NamedTuple):
    u: Array
    residual: Array
    direction: Array
    energy: Array
    settled: Array
    iterations: Array


def conjugate_gradients(
    stencil: Stencil, precondition: Callable[[Array], Array], source: Array, stopping: Stopping
) -> Outcome:
    tol, max_iterations = stopping
    source = lax.optimization_barrier(source)  # or XLA reduces a constant one while it compiles, which takes seconds
    # At unit size no product under- or overflows, whatever the units of the source.
    largest = jnp.max(jnp.abs(source))
    scale = jnp.where(largest == 0, 1, largest)
    source = source / scale
    size = jnp.where(largest == 0, 1, _norm(source))

    def unfinished(state: _State) -> Array:
        goal = jnp.where(state.settled, tol, NEGLIGIBLE * tol)
        return (_norm(state.residual) > goal * size) & (state.iterations < max_iterations)

    def iterate(state: _State) -> _State:
        smoothed = precondition(state.residual)
        energy = jnp.sum(state.residual * smoothed)
        direction = lax.optimization_barrier(smoothed + energy / state.energy * state.direction)
        image = stencil.apply(direction)
        step = energy / jnp.sum(direction * image)
        u = state.u + step * direction
        settled = step * jnp.max(jnp.abs(direction)) <= SETTLED * tol * jnp.max(jnp.abs(u))
        return _State(u, state.residual - step * image, direction, energy, settled, state.iterations + 1)

    zeros = jnp.zeros_like(source)
    start = _State(zeros, source, zeros, jnp.ones_like(size), jnp.bool_(False), jnp.int32(0))
    state = lax.while_loop(unfinished, iterate, start)

    # The recurrence's residual falls for ever. The true one stops at what rounding u leaves behind.
    residual = _norm(source - stencil.apply(state.u)) / size
    floor = 2 * jnp.finfo(source.dtype).eps * _norm(stencil.diagonal() * state.u) / size
    converged = (_norm(state.residual) <= tol * size) & (residual <= tol + floor)
    return Outcome(state.u * scale, state.iterations, residual, converged)


def _norm(field: Array) -> Array:
    return jnp.sqrt(jnp.sum(field * field))
