"""Recovering θ from u on the whole grid: rounds of descent, with the weight revised between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from invsolve.inference.descent import CONVERGED, FAILED, STEP_LIMIT, Descent
from invsolve.inference.journal import Journal
from invsolve.inference.noise import Noise
from invsolve.inference.optimizers import make_optimizer
from invsolve.inference.scaled_cost import ScaledCost, scaled_cost
from invsolve.inference.spectrum import Spectrum, analyse
from invsolve.inference.uniform_field import uniform_fit
from invsolve.inference.weight import cross_validated_weight, weight_for_freedom
from invsolve.physics.steady.poisson import FieldMisfit, Poisson
from invsolve.priors.smooth import SmoothPrior
from invsolve.problem.data import Data
from invsolve.problem.grid import lengths
from invsolve.problem.prior import Prior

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


class Start(NamedTuple):
    """An earlier estimate, and a first guess of weight · sigma²."""

    theta: np.ndarray
    alpha: float | None


def recover(
    equation: Poisson,
    data: Data,
    prior: Prior,
    optimizer: str,
    steps: int,
    on_progress: Callable[[Progress], None],
    journal: Journal,
    start: Start | None = None,
) -> Estimate:
    fit = _Fit(equation, data, prior, optimizer, steps, on_progress, journal)
    return fit.estimate(fit.run(start))


class _Round(NamedTuple):
    """A descent under one weight, in one set of scaled variables: first roughly, and then perhaps to the end."""

    alpha: float
    origin: np.ndarray
    spectrum: Spectrum
    coupled: int
    revisions: int = 0  # of the weight, before this round
    earlier: np.ndarray = np.zeros((0, 3))  # the loss, gradient norm and alpha of each step of the rounds before
    first_norm: float = math.nan  # of the first round's first gradient
    loss_noise: float = 0.0
    deviations: float = _ROUGH_TOLERANCE
    limit: int = 0  # on its steps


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
        journal: Journal,
    ) -> None:
        self.observed, grid = np.asarray(data.field), equation.method.grid
        self.given_weight, self.optimizer = prior.weight, make_optimizer(optimizer)
        self.step_limit, self.on_progress, self.journal = steps, on_progress, journal
        self.linear = equation.unknown == "source"
        self.readings = int(np.count_nonzero(~np.isnan(self.observed)))
        level = 0.0 if equation.layout is None else equation.layout.level
        self.unit = float(np.sqrt(np.nanmean((self.observed - level) ** 2))) or 1.0
        self.solve_error = _SOLVE_ERROR[equation.method.dtype] * math.sqrt(self.readings)
        floor = _NOISE_FLOOR[equation.method.dtype]
        self.noise = Noise.before_fitting(self.observed / self.unit, data.sigma and data.sigma / self.unit, floor)

        self.median = float(uniform_fit(equation, self.observed) if prior.median is None else prior.median)
        self.theta = np.full(grid.shape, self.median if self.linear else math.log(self.median))
        self.model = jax.device_put(FieldMisfit(equation, self.observed, np.float64(self.unit), self.theta.flat[0]))
        self.prior = SmoothPrior(grid, float(np.asarray(prior.length or max(lengths(grid)))))

    def run(self, start: Start | None) -> str:
        self.round, self.noise = self.journal.enter("round", (self._first_round(start), self.noise))
        while True:
            this = self.round
            cost = scaled_cost(self.model, self.prior, this.spectrum, this.alpha, this.origin)
            self.descent = Descent(cost, self.optimizer, this.loss_noise, journal=self.journal)
            status, alpha, revisions = self._descend(), this.alpha, this.revisions
            if status == CONVERGED and this.deviations == _ROUGH_TOLERANCE:
                revised, same = self._revise(cost)
                # The first spectrum of a nonlinear model is that of a uniform field: too crude to end on.
                if not same or (math.isnan(this.first_norm) and not self.linear):
                    alpha, revisions = revised, revisions + 1
                else:
                    self._move_to(self._limited(this._replace(deviations=_FINAL_TOLERANCE), self.descent.steps))
                    status = self._descend()
            if revisions == _MOST_REVISIONS:
                return UNSETTLED
            if revisions == this.revisions and (status != STEP_LIMIT or self.steps >= self.step_limit):
                return status
            earlier, first_norm = self._history(), self._first_norm()
            following = _Round(alpha, self.theta, this.spectrum, this.coupled, revisions, earlier, first_norm)
            self._move_to(self._prepared(following, was_slow=status == STEP_LIMIT))

    @property
    def steps(self) -> int:
        return len(self.round.earlier) + self.descent.steps

    def _history(self) -> np.ndarray:
        """Each round starts where the last one ended, so its first point is no step."""
        alphas = [self.round.alpha] * len(self.descent.losses)
        return np.vstack([self.round.earlier, np.c_[self.descent.losses, self.descent.gradient_norms, alphas][1:]])

    def _first_norm(self) -> float:
        return self.descent.gradient_norms[0] if math.isnan(self.round.first_norm) else self.round.first_norm

    def _given_alpha(self) -> float | None:
        return self.given_weight and self.given_weight * self.noise.sigma**2

    def _move_to(self, following: _Round) -> None:
        self.round = following
        self.journal.keep("round", (following, self.noise))

    def _first_round(self, start: Start | None) -> _Round:
        self.theta, guess = start or (self.theta, None)
        spectrum = analyse(self.model, self.prior, self.theta, _FEWEST_COUPLED)
        freedom = min(_FIRST_FREEDOM[self.model.equation.unknown], self.readings / 10)
        alpha = self._given_alpha() or (guess / self.unit**2 if guess else weight_for_freedom(spectrum, freedom))
        return self._prepared(_Round(alpha, self.theta, spectrum, _FEWEST_COUPLED), was_slow=False)

    def _prepared(self, plan: _Round, was_slow: bool) -> _Round:
        """With a new spectrum, where the one that it inherits will not do."""
        outgrown = was_slow or (not self.linear and plan.spectrum.freedom(plan.alpha) > plan.coupled / 2)
        if outgrown and self._can_couple_more(plan):
            plan = plan._replace(coupled=2 * plan.coupled)
        if outgrown or not (self.linear or math.isnan(plan.first_norm)):
            plan = plan._replace(spectrum=analyse(self.model, self.prior, plan.origin, plan.coupled))
        return self._limited(plan._replace(loss_noise=self.solve_error * self.noise.scatter), 0)

    def _can_couple_more(self, plan: _Round) -> bool:
        return plan.coupled < min(_MOST_COUPLED[plan.origin.ndim], plan.origin.size)

    def _limited(self, plan: _Round, taken: int) -> _Round:
        limit = self.step_limit - len(plan.earlier)
        if not self.linear or self._can_couple_more(plan):  # then a new spectrum may do better than more steps
            limit = min(limit, taken + _STEPS_PER_SPECTRUM)
        return plan._replace(limit=limit)

    def _descend(self) -> str:
        status = self.descent.run(self._tolerance(self.round.deviations), self.round.limit, self._report_progress)
        self.theta = self.round.origin
        if status != FAILED:
            report = self.descent.point.report
            self.theta = np.array(report["theta"])
            residual = (np.asarray(report["u"]) - self.observed) / self.unit
            self.noise = self.noise.after_fitting(residual, self.round.spectrum.freedom(self.round.alpha))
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
        revised = cross_validated_weight(self.round.spectrum, alpha, misfit_gradient, penalty_gradient, variance)
        return revised, 1 / _SAME_WEIGHT < revised / alpha < _SAME_WEIGHT

    def _chi2(self) -> float:
        return 2 * float(self.descent.point.report["misfit"]) / self.readings / self.noise.sigma**2

    def _report_progress(self) -> None:
        goal = self._tolerance(_FINAL_TOLERANCE)
        norms = self._first_norm(), self.descent.gradient_norms[-1]
        first, last = (math.log(max(norm / goal, 1)) for norm in norms)
        self.on_progress(Progress(self.steps, self._chi2(), max(1 - last / first, 0) if first else 1.0))

    def estimate(self, status: str) -> Estimate:
        point, alpha, variance = self.descent.point, self.round.alpha, self.noise.sigma**2
        history = self._history() / [variance, self.noise.scatter, variance]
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
            freedom=self.round.spectrum.freedom(alpha),
            history=dict(zip(("loss", "gradient_norm", "weight"), history.T, strict=True)),
        )
