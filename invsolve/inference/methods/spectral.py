"""The spectral preconditioner, for a whole observed field under the smooth prior. It needs no row of J."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.forward import Forward, Response
from invsolve.inference.methods.descent import Descent
from invsolve.inference.methods.preconditioned import ScaledCost
from invsolve.inference.methods.spectrum import Directions, FieldModel, Spectrum, analyse
from invsolve.inference.objective import Objective, Point
from invsolve.priors.smooth import SmoothPenalty, SmoothPrior

_FEWEST_COUPLED, _MOST_COUPLED = 500, {2: 2000, 3: 1000}
_LIFETIME = 40  # steps


class _Scaling(NamedTuple):
    directions: Directions
    scales: np.ndarray

    def zeros(self) -> Array:
        return jnp.zeros_like(self.scales)

    def __call__(self, step: Array) -> tuple[Array, dict[str, Array]]:
        return self.directions.field(self.scales * step).ravel(), {}


class Spectral:
    ages = False

    def __init__(self, forward: Forward, prior: SmoothPrior, seen: np.ndarray, point: Point) -> None:
        self._forward, self._prior, self._seen, self._no_dual = forward, prior, seen, point.dual
        self.state = self._analysed(point, _FEWEST_COUPLED)

    def enter(self, objective: Objective, near: Point) -> Point:
        return near

    def scaling(self, objective: Objective, point: Point) -> tuple[_Scaling, int | None]:
        spectrum, (penalty,) = self.state, cast(list[SmoothPenalty], objective.penalties.values())
        scales = (objective.precision.max() ** 2 * spectrum.misfit + penalty.weight * spectrum.penalty) ** -0.5
        can_improve = not self._forward.linear or self._can_couple_more()
        return _Scaling(spectrum.directions, scales), _LIFETIME if can_improve else None

    def reached(self, cost: ScaledCost, descent: Descent) -> Point:
        self._last, report = (cost, descent.point), descent.point.report
        return Point(report["parameters"], self._no_dual, Response(report["predicted"]))

    def renew(self, point: Point) -> None:
        self.state = self._analysed(point, len(self.state.directions.coupled) * (1 + self._can_couple_more()))

    def follow(self, point: Point, alpha: float, has_moved: bool) -> None:
        """The spectrum of a nonlinear model depends on θ, and must couple most of what the data decides."""
        if self._forward.linear:
            return
        coupled = len(self.state.directions.coupled)
        if self.state.freedom(alpha) > coupled / 2:
            self.renew(point)
        elif has_moved:
            self.state = self._analysed(point, coupled)

    def gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the cost and of its penalty along the spectrum's directions, where the last descent ended."""
        cost, point = self._last
        scales = cast(_Scaling, cost.scaling).scales
        return np.asarray(point.gradient) / scales, np.asarray(_penalty_gradient(cost, point.parameters)) / scales

    def _can_couple_more(self) -> bool:
        shape = self._prior.grid.shape
        return len(self.state.directions.coupled) < min(_MOST_COUPLED[len(shape)], len(self.state.misfit))

    def _analysed(self, point: Point, coupled: int) -> Spectrum:
        theta = np.asarray(point.parameters).reshape(self._prior.grid.shape)
        return analyse(cast(FieldModel, self._forward), self._prior, self._seen, theta, coupled)


@jax.jit
def _penalty_gradient(cost: ScaledCost, step: Array) -> Any:
    return jax.grad(lambda step: cost.objective.penalty(cost.origin + cost.scaling(step)[0]))(step)
