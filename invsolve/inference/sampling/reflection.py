"""Leapfrog steps that bounce off the bounds, as an integrator for BlackJAX.

The bounds are planes in the chains' coordinates. A reflection keeps volume and can be reversed, so the sampler draws
from the truncated density exactly (Neal, "MCMC using Hamiltonian dynamics"; Afshar and Domke, "Reflection,
refraction, and Hamiltonian Monte Carlo").
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from blackjax.mcmc.integrators import IntegratorState
from jax import Array

from invsolve.inference.sampling.target import Target

_MOST_BOUNCES = 1000  # in one step, beyond one for each parameter


def reflecting_leapfrog(target: Target, log_density: Callable, kinetic_energy: Callable) -> Callable:
    def step(state: IntegratorState, size: Array) -> IntegratorState:
        way = jnp.sign(size)  # trajectories grow backwards too
        momentum = state.momentum + size / 2 * state.logdensity_grad
        position, momentum = drift(target, jax.grad(kinetic_energy), state.position, way * momentum, way * size)
        value, gradient = jax.value_and_grad(log_density)(position)
        return IntegratorState(position, way * momentum + size / 2 * gradient, value, gradient)

    return step


def drift(target: Target, velocity: Callable, position: Array, momentum: Array, time: Array) -> tuple[Array, Array]:
    """The position and momentum after that time. A parameter that begins outside its bounds can only move inwards.

    After too many bounces the momentum is infinite, which the sampler rejects as a divergence.
    """
    if target.bounds is None:
        return position + time * velocity(momentum), momentum
    (low, high), most = target.bounds, _MOST_BOUNCES + target.root.space.size

    def fly(state: tuple[Array, ...]) -> tuple[Array, ...]:
        position, parameters, momentum, left, bounces = state
        move = velocity(momentum)
        speeds, pull_back = jax.vjp(target.change, move)
        times = jnp.where(
            speeds == 0, jnp.inf, jnp.maximum((jnp.where(speeds > 0, high, low) - parameters) / speeds, 0)
        )
        (normal,) = pull_back(jax.nn.one_hot(times.argmin(), len(times), dtype=times.dtype))
        reflected = momentum - 2 * (normal @ move) / (normal @ velocity(normal)) * normal
        flown = jnp.minimum(times.min(), left)
        momentum = jnp.where(flown < left, reflected, momentum)
        return position + flown * move, parameters + flown * speeds, momentum, left - flown, bounces + 1

    first: tuple[Array, ...] = position, target.parameters(position), momentum, time, jnp.zeros((), int)
    position, _, momentum, left, _ = jax.lax.while_loop(lambda state: (state[3] > 0) & (state[4] < most), fly, first)
    return position, jnp.where(left > 0, jnp.inf, momentum)
