"""An economic SIR model: what a susceptible person consumes, as two networks of the state (S, I, R)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from invsolve.auxiliary.epidemic import FORMS
from invsolve.auxiliary.networks import Networks, evaluate, initial_networks
from invsolve.auxiliary.precision import in_one_precision
from invsolve.auxiliary.task import Report
from invsolve.errors import InputError
from invsolve.problem.checks import describe_shape, require_choice

# Python numbers, which take the precision of the arrays that they meet.
BETA, ALPHA, VARTHETA = 0.96 ** (1 / 52), 39.8352, 0.0013
PI_1, PI_2, PI_3, PI_R, PI_D = 6.8838e-8, 1.0924e-4, 0.3426, 0.3869, 0.0019
C_R, W = 1104.8296628335625, 8292.589822461223  # consumption and value with no epidemic
C_I, N_I, X = 883.8637302668501, 27.73500981126146, 8251.57380479189  # consumption, hours and value when infected

_LAYER_SIZES = (3, 32, 32, 32, 1)
_TOIL = VARTHETA * (C_R / ALPHA) ** 2  # ϑn² at c = C_r
_EULER_WEIGHT = {"exponential": 30.0, "linear": 1.0}

OfStates = Callable[[Float[Array, "points 3"]], Float[Array, " points"]]


def epidemic_residuals(
    phi: OfStates, omega: OfStates, states: ArrayLike, *, form: str = FORMS[0]
) -> tuple[Float[Array, " points"], Float[Array, " points"]]:
    """The Euler and Bellman residuals at `states`, whose rows are (S, I, R).

    `phi` and `omega` map such rows to one number each. The value is V = W − I·ω, and consumption is
    c = C_r·exp(−I·φ), or c = C_r − I·φ in the "linear" form.

    >>> euler, bellman = epidemic_residuals(lambda s: s[:, 0], lambda s: s[:, 0], jnp.array([[0.9, 0.0, 0.1]]))
    >>> bool(abs(euler[0]) + abs(bellman[0]) < 1e-9)
    True
    """
    require_choice("form", form, FORMS)
    (states,) = in_one_precision(states=states)
    if states.ndim != 2 or states.shape[1] != 3:
        raise InputError(f"states must have a row (S, I, R) for each point, but is {describe_shape(states.shape)}")
    infected = states[:, 1]
    log_share = _log_share(_per_state("phi", phi, states), infected, form)
    risk, following = _advance(states, C_R * jnp.exp(log_share))

    # V is near 8,300, where float32 resolves only 0.001. So work with W − V, and cancel W beforehand.
    shortfall = infected * _per_state("omega", omega, states)
    next_shortfall = following[:, 1] * _per_state("omega", omega, following)
    cost_of_infection = BETA * (W - X - next_shortfall)
    marginal_utility = ALPHA / C_R * (jnp.exp(-log_share) - _TOIL * jnp.exp(log_share))
    euler = cost_of_infection * (PI_2 * N_I + ALPHA * PI_1 * C_I) * infected - marginal_utility
    lost_utility = _TOIL / 2 * jnp.expm1(2 * log_share) - log_share
    at_rest = (1 - BETA) * W - math.log(C_R) + _TOIL / 2
    return euler, at_rest + lost_utility + risk * cost_of_infection + BETA * next_shortfall - shortfall


def _per_state(name: str, function: OfStates, states: Array) -> Array:
    values = in_one_precision(states=states, **{name: function(states)})[1]
    if values.shape != states.shape[:1]:
        raise InputError(f"{name} must give one number for each state, not {describe_shape(values.shape)}")
    return values


def _log_share(phi: Array, infected: Array, form: str) -> Array:
    """ln(c / C_r)."""
    return -infected * phi if form == "exponential" else jnp.log1p(-infected * phi / C_R)


def _advance(states: Array, consumption: Array) -> tuple[Array, Array]:
    """The chance τ of infection in this week, and next week's states."""
    s, i, r = states.T
    risk = ((PI_1 * C_I + PI_2 * N_I / ALPHA) * consumption + PI_3) * i
    return risk, jnp.stack([s - risk * s, (1 - PI_R - PI_D) * i + risk * s, r + PI_R * i], axis=1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Epidemic:
    """The squared residuals at fixed states. The parameters are the networks φ and ω, in that order."""

    states: Array | np.ndarray
    initial: Networks
    form: str = field(metadata={"static": True})

    def start(self) -> Networks:
        return self.initial

    def loss(self, networks: Networks) -> tuple[Float[Array, ""], Report]:
        euler, bellman = epidemic_residuals(*self._functions(networks), self.states, form=self.form)
        report = {"euler": jnp.sqrt(jnp.mean(euler**2)), "bellman": jnp.sqrt(jnp.mean(bellman**2))}
        return jnp.sum((_EULER_WEIGHT[self.form] * euler) ** 2 + bellman**2), report

    @jax.jit
    def consumption(self, networks: Networks, states: Float[Array, "points 3"]) -> Float[Array, " points"]:
        return C_R * jnp.exp(_log_share(self._functions(networks)[0](states), states[:, 1], self.form))

    @jax.jit(static_argnums=3)
    def path(self, networks: Networks, first: Float[Array, " 3"], weeks: int) -> tuple[Array, Array]:
        """The state and the consumption in each week."""

        def week(states: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
            consumption = self.consumption(networks, states)
            return _advance(states, consumption)[1], (states[0], consumption[0])

        return jax.lax.scan(week, first[None], length=weeks)[1]

    def _functions(self, networks: Networks) -> tuple[OfStates, OfStates]:
        def output(which: int, states: Array) -> Array:
            return jax.nn.swish(evaluate(networks, which, states, jax.nn.swish))

        if self.form == "linear":
            return lambda states: output(0, states), lambda states: output(1, states)
        # Centred inputs, and ω in units of the cost of an infection, leave the networks numbers near 1.
        return lambda states: output(0, 4 * states - 1), lambda states: (W - X) * output(1, 4 * states - 1)


def draw_states(count: int, rng: np.random.Generator, dtype: str) -> np.ndarray:
    """Uniform on S + I + R ≤ 1."""
    return rng.dirichlet(np.ones(4), count)[:, :3].astype(dtype)


def draw_epidemic(count: int, rng: np.random.Generator, dtype: str, form: str = FORMS[0]) -> Epidemic:
    return Epidemic(draw_states(count, rng, dtype), initial_networks(2, _LAYER_SIZES, rng, dtype), form)
