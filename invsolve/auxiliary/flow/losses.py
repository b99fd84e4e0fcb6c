"""Nine networks held to the flow's equations, walls and readings, and three ways to weigh those losses."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float

from invsolve.auxiliary.flow.model import EQUATIONS, FIELDS, MEAN_FLOW, OBSERVED, flow_residuals
from invsolve.auxiliary.networks import Networks, evaluate
from invsolve.auxiliary.task import Report

_ASCENT = optax.adam(1e-3)
_INERTIA = 0.99


class Quadrature(NamedTuple):
    points: Float[np.ndarray, "points 2"]
    weights: Float[np.ndarray, " points"]  # they sum to 1


class Readings(NamedTuple):
    """Values of the first few of FIELDS."""

    points: Float[np.ndarray, "points 2"]
    values: Float[np.ndarray, "fields points"]


class Terms(NamedTuple):
    """A number for each loss: of the four equations, of U, V and T on the walls, and of the eight observed fields."""

    equations: Array
    boundary: Array
    data: Array


def uniform_weights(physics: float, data: float, dtype: str) -> Terms:
    groups = (EQUATIONS, physics), (MEAN_FLOW, physics), (OBSERVED, data)
    return Terms(*(jnp.full(len(names), weight, dtype) for names, weight in groups))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Flow:
    """The losses under fixed weights. The parameters are one network for each of FIELDS."""

    collocation: Quadrature
    walls: Readings
    readings: Readings
    initial: Networks
    weights: Terms

    def start(self) -> Networks:
        return self.initial

    def loss(self, networks: Networks) -> tuple[Float[Array, ""], Report]:
        terms = self.terms(networks)
        weights = {f"{name}_weights": values for name, values in self.weights._asdict().items()}
        return optax.tree.vdot(self.weights, terms), terms._asdict() | weights

    def terms(self, networks: Networks) -> Terms:
        def mean_squared_misfits(readings: Readings) -> Array:
            fields = self.fields(networks, readings.points)
            predicted = jnp.stack([fields[name] for name in FIELDS[: len(readings.values)]])
            return jnp.mean((predicted - readings.values) ** 2, axis=1)

        residuals = flow_residuals(partial(self.fields, networks), self.collocation.points)
        return Terms(
            equations=jnp.sum(self.collocation.weights * residuals**2, axis=1),
            boundary=mean_squared_misfits(self.walls),
            data=mean_squared_misfits(self.readings) / self._mean_squares(),
        )

    def fields(self, networks: Networks, points: Any) -> dict[str, Array]:
        """Each network works in units of its field's RMS. The pressure's unit is that of U², as Bernoulli has it."""
        squares = self._mean_squares()
        units = [*jnp.sqrt(squares), squares[0]]
        # In two groups, so that no second derivative is computed but those of the mean flow.
        groups = slice(len(MEAN_FLOW)), slice(len(MEAN_FLOW), None)
        outputs = [row for group in groups for row in evaluate(networks, group, 4 * points - 2, jnp.tanh)]
        return {name: unit * row for name, unit, row in zip(FIELDS, units, outputs, strict=True)}

    def _mean_squares(self) -> Array:
        return jnp.mean(self.readings.values**2, axis=1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AdaptiveFlow:
    """A flow whose weights are revised every `period` steps. `ascent` is Adam's memory of the losses."""

    flow: Flow
    ascent: Any
    weighting: str = field(metadata={"static": True})
    period: int = field(metadata={"static": True})

    @classmethod
    def of(cls, flow: Flow, weighting: str, period: int) -> Self:
        return cls(flow, _ASCENT.init(flow.weights), weighting, period)

    def start(self) -> Networks:
        return self.flow.start()

    def loss(self, networks: Networks) -> tuple[Float[Array, ""], Report]:
        return self.flow.loss(networks)

    def adapted(self, networks: Networks, report: Report, step: Array) -> Self:
        revise = partial(self._ascend, report) if self.weighting == "min-max" else partial(self._balance, networks)
        due = (step > 0) & (step % self.period == 0)
        weights, ascent = lax.cond(due, revise, lambda: (self.flow.weights, self.ascent))
        return replace(self, flow=replace(self.flow, weights=weights), ascent=ascent)

    def _ascend(self, report: Report) -> tuple[Terms, Any]:
        """The loss is linear in the weights, so its gradient in them is the terms themselves."""
        downhill = Terms(*(-report[name] for name in Terms._fields))
        with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to the power of its step count
            change, ascent = _ASCENT.update(downhill, self.ascent)
        return optax.apply_updates(self.flow.weights, change), ascent

    def _balance(self, networks: Networks) -> tuple[Terms, Any]:
        """Move each wall and data weight towards max |∇ equation losses| / mean |∇ its own loss|."""

        def gradient_sizes(group: str) -> Float[Array, "networks parameters"]:
            gradient = jax.grad(lambda networks: getattr(self.flow.terms(networks), group).sum())(networks)
            return jnp.abs(jnp.hstack([leaf.reshape(len(FIELDS), -1) for leaf in jax.tree.leaves(gradient)]))

        largest, weights = gradient_sizes("equations").max(), self.flow.weights

        def moved(group: str) -> Array:
            # Each of these losses involves one network, so one gradient of their sum holds them all.
            old = getattr(weights, group)
            mean = gradient_sizes(group)[: len(old)].mean(axis=1)
            return jnp.where(mean > 0, _INERTIA * old + (1 - _INERTIA) * largest / mean, old)

        return Terms(weights.equations, moved("boundary"), moved("data")), self.ascent
