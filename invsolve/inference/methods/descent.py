"""Steps of an Optax optimiser, which only proposes a direction.

Each turn evaluates the model once, and either takes the step or shortens it. Optax's own line
searches would compile the model twice more, and step uphill when they fail.
Networks are trained without the line search, and then only a step that is not finite is shortened.
"""

import math
import time
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.inference.loop import SolverFailure, Steps
from invsolve.parallel.sharding import from_every_host, placed

if TYPE_CHECKING:  # it is imported on use, since Gauss–Newton does without it
    from optax import GradientTransformation

_SUFFICIENT_DECREASE = 1e-4
_SHRINK = 0.3
_MARGIN = 0.999  # so that rounding cannot leave the device settled and the host waiting for it
_SHORTEST_STEP = 1e-9
_LONGEST_RUN = 256  # evaluations between two looks from the host
_SECONDS_BETWEEN_LOOKS = 0.2

Parameters = Any  # a pytree of arrays
Report = dict[str, Any]


class Model(Protocol):
    """A model is a pytree whose leaves are its data, so one compiled step serves any data of that shape."""

    def start(self) -> Parameters:
        """Where a fit begins."""

    def loss(self, parameters: Parameters) -> tuple[Array, Report]:
        """The value to minimise, NaN where it cannot be trusted, and a report of the evaluation.

        The report holds what a result stores, such as the predicted data. Taking it from the same
        evaluation saves compiling the model a second time.
        """


@runtime_checkable
class AdaptiveModel(Model, Protocol):
    """A model whose loss changes as the fit goes on. It can only be trained without a line search."""

    def adapted(self, parameters: Parameters, report: Report, step: Array) -> Self:
        """The model for the step after this one, with the same shapes. It is called inside the compiled loop."""


class Iterate(NamedTuple):
    parameters: Parameters
    loss: Array
    gradient: Parameters
    report: Report


class _State(NamedTuple):
    point: Iterate  # the last one accepted
    optimizer: Any
    direction: Parameters
    length: Array
    steps: Array  # the start is accepted as step 0
    adapted: Any = None  # an adaptive model as it now stands


class Descent:
    """Minimises a model's loss. Changes in the loss smaller than `loss_noise` are taken for rounding.

    Its gain is ½ |gradient|², which is right where the Hessian is near the identity.
    """

    name = "descent"

    def __init__(
        self,
        model: Model,
        optimizer: "GradientTransformation",
        loss_noise: float = 0.0,
        line_search: bool = True,
        start: Parameters = None,
    ) -> None:
        if line_search and isinstance(model, AdaptiveModel):
            raise ValueError("a line search cannot compare the losses of a model that adapts")
        self._model, self._optimizer, self._loss_noise = placed(model), optimizer, loss_noise
        self._line_search, self._run_length = line_search, 1
        self._state, self.steps = _begin(optimizer, self._model, start), -1
        self.first = self._latest = (math.nan, math.nan)  # the loss and the gain, at the start and now

    @property
    def state(self) -> Any:
        return self._state, self.steps, self.first, self._latest

    @state.setter
    def state(self, state: Any) -> None:
        self._state, self.steps, self.first, self._latest = state

    @property
    def point(self) -> Iterate:
        return self._state.point

    def step(self, tolerance: float, most: int) -> Steps:
        began = time.perf_counter()
        controls = math.sqrt(2 * tolerance), self._loss_noise, max(self.steps, 0) + most, self._run_length
        method = self._optimizer, self._line_search
        self._state, accepted, count = _advance(*method, self._model, self._state, *jax.device_put(controls))
        accepted, count, length = jax.device_get((accepted, count, self._state.length))
        history = [(loss, norm * norm / 2) for loss, norm in accepted[:count].tolist()]
        self._latest = history[-1] if history else self._latest
        if self.steps < 0:
            if not history:
                raise SolverFailure
            self.first = history.pop(0)
        self.steps += int(count)
        # Processes that share a fit must take the same steps, whatever their clocks.
        pace = from_every_host(self._run_length / (time.perf_counter() - began)).min()
        self._run_length = int(np.clip(pace * _SECONDS_BETWEEN_LOOKS, 1, _LONGEST_RUN))
        return Steps(history, self._latest[1], stalled=bool(length < _SHORTEST_STEP))


@partial(jax.jit, static_argnums=0)
def _begin(optimizer: "GradientTransformation", model: Model, start: Parameters) -> _State:
    """A state whose first trial is the start itself, and is accepted unless the model fails there."""
    start = model.start() if start is None else start
    loss, report = jax.tree.map(lambda leaf: jnp.full(leaf.shape, jnp.nan, leaf.dtype), _shapes(model, start))
    zeros = jax.tree.map(jnp.zeros_like, start)
    point = Iterate(start, jnp.full_like(loss, jnp.inf), zeros, report)
    adapted = model if isinstance(model, AdaptiveModel) else None
    state = _State(point, optimizer.init(start), zeros, jnp.ones_like(loss), jnp.int32(-1), adapted)
    # Weakly typed leaves would change type in the first step, and compile it twice.
    return jax.tree.map(lambda leaf: jnp.array(leaf, leaf.dtype), state)


def _shapes(model: Model, parameters: Parameters) -> Any:
    return jax.eval_shape(lambda model, parameters: model.loss(parameters), model, parameters)


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=3)
def _advance(
    optimizer: "GradientTransformation",
    line_search: bool,
    model: Model,
    state: _State,
    tolerance: Array,
    loss_noise: Array,
    limit: Array,
    evaluations: Array,
) -> tuple[_State, Array, Array]:
    """Returns the new state, and the loss and gradient norm of each of the points accepted, and their number."""
    import optax

    steps_before = state.steps

    def unfinished(carry: Any) -> Array:
        state, _, done = carry
        settled = (state.steps >= 0) & (optax.tree.norm(state.point.gradient) <= _MARGIN * tolerance)
        return ~settled & (done < evaluations) & (state.steps < limit) & (state.length >= _SHORTEST_STEP)

    def turn(carry: Any) -> Any:
        state, history, done = carry
        trial = optax.tree.add_scale(state.point.parameters, state.length, state.direction)
        (loss, report), gradient = jax.value_and_grad((state.adapted or model).loss, has_aux=True)(trial)
        norm = optax.tree.norm(gradient)
        expected = state.length * optax.tree.vdot(state.point.gradient, state.direction)
        accepted = jnp.isfinite(loss + norm)
        if line_search:
            accepted &= loss <= state.point.loss + _SUFFICIENT_DECREASE * expected + loss_noise
        history = history.at[state.steps - steps_before].set(jnp.stack([loss, norm]))
        state = lax.cond(
            accepted,
            partial(_accept, optimizer, line_search, Iterate(trial, loss, gradient, report)),
            lambda state: state._replace(length=_SHRINK * state.length),
            state,
        )
        return state, history, done + 1

    history = jnp.zeros((_LONGEST_RUN, 2), state.length.dtype)
    state, history, _ = lax.while_loop(unfinished, turn, (state, history, 0))
    return state, history, state.steps - steps_before


def _accept(optimizer: "GradientTransformation", line_search: bool, point: Iterate, state: _State) -> _State:
    import optax

    # Optax mixes its integer step count with floats. The loop's state still cannot change its precision.
    with jax.numpy_dtype_promotion("standard"):
        direction, memory = optimizer.update(point.gradient, state.optimizer, point.parameters)
    if line_search:
        # Momentum, or curvature from a non-convex stretch, can point uphill: then forget it.
        direction, memory = lax.cond(
            optax.tree.vdot(direction, point.gradient) < 0,
            lambda: (direction, memory),
            lambda: (optax.tree.scale(-1, point.gradient), optimizer.init(point.parameters)),
        )
    steps = state.steps + 1
    adapted = state.adapted and state.adapted.adapted(point.parameters, point.report, steps)
    return _State(point, memory, direction, jnp.minimum(state.length / _SHRINK, 1), steps, adapted)
