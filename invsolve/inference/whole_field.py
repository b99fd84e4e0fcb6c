"""Recovering θ from u on the whole grid: rounds of descent, with the weight revised between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from invsolve.errors import InputError
from invsolve.inference.descent import CONVERGED, FAILED, STEP_LIMIT, Descent
from invsolve.inference.noise import Noise
from invsolve.inference.optimizers import make_optimizer
from invsolve.inference.scaled_cost import ScaledCost, scaled_cost
from invsolve.inference.smooth_prior import SmoothPrior
from invsolve.inference.spectrum import analyse
from invsolve.inference.uniform import uniform_theta
from invsolve.inference.weight import cross_validated_weight, weight_for_freedom
from invsolve.models.poisson import FieldMisfit, Poisson
from invsolve.models.sketch import Sketch
from invsolve.problem.anchoring import scale_is_arbitrary
from invsolve.problem.grid import lengths
from invsolve.problem.tables import Data, Prior

UNSETTLED = "weight-unsettled"

# In the scaled variables, the gradient's norm over sigma is the distance from the minimiser in
# posterior standard deviations.
_ROUGH_TOLERANCE, _FINAL_TOLERANCE = 3.0, 0.05
_SOLVE_ERROR = {"float64": 1e-8, "float32": 2e-6}  # relative, in u
_NOISE_FLOOR = {"float64": 1e-6, "float32": 1e-4}  # of the data's RMS: cleaner data is beyond the solver
_FIRST_FREEDOM = {"source": 200, "coefficient": 30}
_FEWEST_COUPLED, _MOST_COUPLED = 500, {2: 2000, 3: 1000}
_STEPS_PER_SPECTRUM = 40
_SAME_WEIGHT = 1.5
_MOST_REVISIONS = 25


class Progress(NamedTuple):
    steps: int
    chi2: float
    fraction: float


@dataclass(frozen=True)
class Estimate:
    theta: np.ndarray
    u: np.ndarray
    status: str
    cost: float
    chi2: float
    sigma: float
    sigma_source: str
    prior: Prior  # with every choice filled in
    freedom: float
    history: dict[str, np.ndarray]


def recover(
    equation: Poisson,
    data: Data,
    prior: Prior,
    optimizer: str,
    steps: int,
    on_progress: Callable[[Progress], None],
) -> Estimate:
    fit = _Fit(equation, data, prior, optimizer, steps, on_progress)
    return fit.estimate(fit.run())


class _Round(NamedTuple):
    alpha: float
    losses: list[float]
    gradient_norms: list[float]


class _Fit:
    """Works in units of the data's RMS, on ½ Σ residual² + alpha · penalty, so alpha = weight · sigma²."""

    def __init__(
        self,
        equation: Poisson,
        data: Data,
        prior: Prior,
        optimizer: str,
        steps: int,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.observed, grid = np.asarray(data.field), equation.method.grid
        self.given_weight, self.optimizer = prior.weight, make_optimizer(optimizer)
        self.step_limit, self.on_progress = steps, on_progress
        self.linear = equation.unknown == "source"
        self.readings = int(np.count_nonzero(~np.isnan(self.observed)))
        level = 0.0 if equation.layout is None else equation.layout.level
        self.unit = float(np.sqrt(np.nanmean((self.observed - level) ** 2))) or 1.0
        self.solve_error = _SOLVE_ERROR[equation.method.dtype] * math.sqrt(self.readings)
        floor = _NOISE_FLOOR[equation.method.dtype]
        self.noise = Noise.before_fitting(self.observed / self.unit, data.sigma and data.sigma / self.unit, floor)

        self.median = float(_uniform_fit(equation, self.observed) if prior.median is None else prior.median)
        self.theta = np.full(grid.shape, self.median if self.linear else math.log(self.median))
        self.model = jax.device_put(FieldMisfit(equation, self.observed, np.float64(self.unit), self.theta.flat[0]))
        self.prior = SmoothPrior(grid, float(np.asarray(prior.length or max(lengths(grid)))))
        self.coupled = _FEWEST_COUPLED
        self.spectrum = analyse(self.model, self.prior, self.theta, self.coupled)
        self.rounds: list[_Round] = []

    @property
    def steps(self) -> int:
        return sum(len(done.losses[1:]) for done in self.rounds)

    def run(self) -> str:
        first_freedom = min(_FIRST_FREEDOM[self.model.equation.unknown], self.readings / 10)
        alpha = self._given_alpha() or weight_for_freedom(self.spectrum, first_freedom)
        revisions, status = 0, CONVERGED
        while revisions < _MOST_REVISIONS:
            cost = self._begin_round(alpha, was_slow=status == STEP_LIMIT)
            status = self._descend(_ROUGH_TOLERANCE)
            if status == CONVERGED:
                revised, same = self._revise(cost)
                # The first spectrum of a nonlinear model is that of a uniform field: too crude to end on.
                if not same or (len(self.rounds) == 1 and not self.linear):
                    alpha, revisions = revised, revisions + 1
                    continue
                status = self._descend(_FINAL_TOLERANCE)
            if status != STEP_LIMIT or self.steps >= self.step_limit:
                return status
        return UNSETTLED

    def _given_alpha(self) -> float | None:
        return self.given_weight and self.given_weight * self.noise.sigma**2

    def _begin_round(self, alpha: float, was_slow: bool) -> ScaledCost:
        outgrown = was_slow or (not self.linear and self.spectrum.freedom(alpha) > self.coupled / 2)
        if outgrown and self._can_couple_more():
            self.coupled *= 2
        if outgrown or (self.rounds and not self.linear):
            self.spectrum = analyse(self.model, self.prior, self.theta, self.coupled)
        cost = scaled_cost(self.model, self.prior, self.spectrum, alpha, self.theta)
        self.descent = Descent(cost, self.optimizer, loss_noise=self.solve_error * self.noise.scatter)
        self.rounds.append(_Round(alpha, self.descent.losses, self.descent.gradient_norms))
        return cost

    def _can_couple_more(self) -> bool:
        return self.coupled < min(_MOST_COUPLED[self.theta.ndim], self.theta.size)

    def _descend(self, deviations: float) -> str:
        steps = self.step_limit - self.steps
        if not self.linear or self._can_couple_more():  # then a new spectrum may do better than more steps
            steps = min(steps, _STEPS_PER_SPECTRUM)
        status = self.descent.run(self._tolerance(deviations), steps, self._report_progress)
        if status != FAILED:
            report = self.descent.point.report
            self.theta = np.array(report["theta"])
            residual = (np.asarray(report["u"]) - self.observed) / self.unit
            self.noise = self.noise.after_fitting(residual, self.spectrum.freedom(self.rounds[-1].alpha))
        return status

    def _tolerance(self, deviations: float) -> float:
        return max(deviations * self.noise.scatter, self.solve_error)

    def _revise(self, cost: ScaledCost) -> tuple[float, bool]:
        """The alpha for the next round, and whether this one's is as good."""
        alpha, point = float(cost.weight), self.descent.point
        if revised := self._given_alpha():
            return revised, math.isclose(revised, alpha, rel_tol=1e-3)
        penalty_gradient = np.asarray(cost.penalty_gradient(point.parameters)) / cost.scales
        misfit_gradient = np.asarray(point.gradient) / cost.scales - alpha * penalty_gradient
        variance = self.noise.scatter**2
        revised = cross_validated_weight(self.spectrum, alpha, misfit_gradient, penalty_gradient, variance)
        return revised, 1 / _SAME_WEIGHT < revised / alpha < _SAME_WEIGHT

    def _chi2(self) -> float:
        return 2 * float(self.descent.point.report["misfit"]) / self.readings / self.noise.sigma**2

    def _report_progress(self) -> None:
        goal = self._tolerance(_FINAL_TOLERANCE)
        norms = self.rounds[0].gradient_norms[0], self.rounds[-1].gradient_norms[-1]
        first, last = (math.log(max(norm / goal, 1)) for norm in norms)
        self.on_progress(Progress(self.steps, self._chi2(), max(1 - last / first, 0) if first else 1.0))

    def estimate(self, status: str) -> Estimate:
        point, alpha, variance = self.descent.point, self.rounds[-1].alpha, self.noise.sigma**2
        # Each round starts where the last one ended, so its first point is no step.
        rows = [
            (loss / variance, norm / self.noise.scatter, done.alpha / variance)
            for done in self.rounds
            for loss, norm in zip(done.losses[1:], done.gradient_norms[1:], strict=True)
        ]
        weight = self.given_weight or alpha / variance
        return Estimate(
            theta=self.theta,
            u=np.array(point.report["u"]),
            status=status,
            cost=float(point.loss) / variance,
            chi2=self._chi2(),
            sigma=self.noise.sigma * self.unit,
            sigma_source=self.noise.source,
            prior=Prior(kind="smooth", median=self.median, length=self.prior.length, weight=weight),
            freedom=self.spectrum.freedom(alpha),
            history=dict(zip(("loss", "gradient_norm", "weight"), np.reshape(rows, (-1, 3)).T, strict=True)),
        )


def _uniform_fit(equation: Poisson, observed: np.ndarray) -> float:
    """The uniform f or κ that explains the data best. With u = 0 all round, u is proportional to f, and to 1/κ."""
    seen, logarithmic = ~np.isnan(observed), equation.unknown == "coefficient"
    if equation.layout is not None:
        if logarithmic and scale_is_arbitrary(equation.layout, np.asarray(equation.known)):
            return 1.0
        predict = jax.jit(Poisson.predict)
        best = uniform_theta(
            lambda t: (np.asarray(predict(equation, np.full(seen.shape, t))) - observed)[seen], logarithmic
        )
        return math.exp(best) if logarithmic else best
    theta = np.full(observed.shape, 0.0 if logarithmic else 1.0)
    u = Sketch(equation, theta, tuple(min(n, 64) for n in observed.shape)).predict()[seen]
    factor = float(u @ observed[seen] / (u @ u))
    if equation.unknown == "source":
        return factor
    if not factor > 0:
        raise InputError("no positive κ explains the data: u has the opposite sign to the known source")
    return 1 / factor
