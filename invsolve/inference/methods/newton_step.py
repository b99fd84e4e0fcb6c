"""One Gauss–Newton step: the minimiser of the cost with the readings linearised.

Preconditioned nonlinear conjugate gradients find it. For least squares under a Gaussian prior with a fresh
preconditioner that is one iteration, the direct step. More make up for an old or sampled preconditioner,
Huber's misfit, total variation and bounds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.objective import Objective, Point

_FLAT_ENOUGH = 1e-3  # of the first slope along a line
_MOST_TRIALS = 30


class Move(NamedTuple):
    """A change in the parameters, and what it changes with them."""

    parameters: Array
    dual: Array
    residuals: Array

    def along(self, direction: "Move", length: Array | float) -> "Move":
        return jax.tree.map(lambda here, change: here + length * change, self, direction)


class Step(NamedTuple):
    move: Move
    gain: Array  # in the linearised cost
    remaining: Array  # an estimate of the further gain that more iterations would bring
    iterations: Array


@jax.jit
def newton_step(
    objective: Objective,
    jacobian: AnyJacobian,
    curvature: AnyCurvature,
    point: Point,
    move: Move,
    share: float,
    floor: float,
    most_iterations: int,
    damping: Array | None,
) -> Step:
    """Improves `move` until what remains is under `share` of the gain, or under `floor`.

    `damping` is that of Levenberg and Marquardt: a stiffness with which each parameter is held at the point.
    """
    start = Move(point.parameters, point.dual, objective.residuals(point.response))

    def damped(parameters: Array) -> Array:
        return jnp.zeros(()) if damping is None else jnp.sum(damping * (parameters - point.parameters) ** 2) / 2

    def penalty(parameters: Array) -> Array:
        return objective.penalty(parameters) + damped(parameters)

    def value(move: Move) -> Array:
        here = start.along(move, jnp.ones(()))
        return objective.value(here.residuals, here.parameters, here.dual) + damped(here.parameters)

    def unfinished(state: Any) -> Array:
        step, *_ = state
        return (step.remaining > jnp.maximum(share * step.gain, floor)) & (step.iterations < most_iterations)

    def iterate(state: Any) -> Any:
        step, old_gradient, old_energy, direction = state
        here = start.along(step.move, jnp.ones(()))
        gradient = jacobian.transposed(objective.influence(here.residuals))
        gradient += jax.grad(penalty)(here.parameters) + objective.gaussian(here.dual)
        downhill, dual = curvature.solve(-gradient)
        energy = -jnp.vdot(gradient, downhill)
        memory = jnp.maximum((energy + jnp.vdot(old_gradient, downhill)) / old_energy, 0)  # Polak–Ribière
        direction = Move(downhill, dual, jacobian.apply(downhill)).along(direction, memory)
        move = step.move.along(direction, _line_minimum(lambda t: _slope(objective, penalty, here, direction, t)))
        gain = first - value(move)
        return Step(move, gain, jnp.abs(energy) / 2, step.iterations + 1), gradient, energy, direction

    nothing = jax.tree.map(jnp.zeros_like, move)
    first, infinite = value(nothing), jnp.full((), jnp.inf, start.dual.dtype)
    state = Step(move, first - value(move), infinite, jnp.int32(0)), nothing.dual, infinite, nothing
    return lax.while_loop(unfinished, iterate, state)[0]


def _slope(objective: Objective, penalty: Callable, here: Move, direction: Move, length: Array) -> Array:
    there = here.along(direction, length)
    others = jax.jvp(penalty, (there.parameters,), (direction.parameters,))[1]
    gaussian = jnp.vdot(objective.gaussian(there.dual), direction.parameters)
    return jnp.vdot(objective.influence(there.residuals), direction.residuals) + gaussian + others


def _line_minimum(slope: Callable[[Array], Array]) -> Array:
    """Where the slope of a convex function is zero: Newton's method, kept within a bracket."""

    def unfinished(state: Any) -> Array:
        *_, settled, trials = state
        return ~settled & (trials < _MOST_TRIALS)

    def trial(state: Any) -> Any:
        length, low, high, first, _, trials = state
        value, rate = jax.jvp(slope, (length,), (jnp.ones_like(length),))
        first = jnp.where(trials == 0, jnp.abs(value), first)
        low, high = jnp.where(value < 0, length, low), jnp.where(value < 0, high, length)
        newton = length - value / rate
        fallback = jnp.where(jnp.isfinite(high), (low + high) / 2, 2 * low + 1)
        settled = jnp.abs(value) <= _FLAT_ENOUGH * first
        following = jnp.where((newton > low) & (newton < high), newton, jnp.where(settled, length, fallback))
        return following, low, high, first, settled, trials + 1

    zero = jnp.zeros(())
    return lax.while_loop(unfinished, trial, (zero, zero, zero + jnp.inf, zero, False, 0))[0]
