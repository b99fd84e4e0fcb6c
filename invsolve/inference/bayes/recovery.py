"""A whole fit to readings: the start, the choice of prior, the minimisation, and the uncertainty."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from invsolve.inference.bayes.curvature import SolverFailure
from invsolve.inference.bayes.estimate import Estimate, Method, Observations, Uncertainty
from invsolve.inference.bayes.linearise import Lineariser
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.outset import set_out, theta_bounds
from invsolve.inference.bayes.posterior import laplace
from invsolve.inference.bayes.search import Progress, Search
from invsolve.inference.bayes.sharp import weight_from_pilot, with_variation
from invsolve.inference.bayes.tuning import Tuned, tune, under
from invsolve.inference.descent import FAILED
from invsolve.inference.journal import INTERRUPTED, Journal
from invsolve.parallel.sharding import gathered, placed
from invsolve.physics.steady.survey import Survey
from invsolve.priors.family import Family
from invsolve.priors.penalties import BoundPenalty
from invsolve.problem.footprint import MOST_EXACT
from invsolve.problem.prior import Prior

_PILOT_STEPS = 100
_BISECTIONS = 55  # to the last digit


def recover(
    survey: Survey,
    data: Observations,
    prior: Prior,
    method: Method,
    on_progress: Callable[[Progress], None],
    journal: Journal,
    start: np.ndarray | None = None,
) -> Estimate:
    """`prior.kind` must be given. `start` is an earlier estimate of θ, on the grid."""
    return _Fit(survey, data, prior, method, on_progress, journal).run(start)


class _Fit:
    def __init__(
        self,
        survey: Survey,
        data: Observations,
        prior: Prior,
        method: Method,
        on_progress: Callable[[Progress], None],
        journal: Journal,
    ) -> None:
        assert prior.kind is not None
        self.prior, self.method, self.used, self.sharp = prior, method, data.used, prior.kind == "tv"
        self.family = Family.of(survey, "matern" if self.sharp else prior.kind, prior.smoothness)
        self.search = Search(Lineariser(survey, data.used), method.steps, on_progress, journal)
        self.survey, self.journal, self.bounds = survey, journal, theta_bounds(self.family, prior)
        self.outset = set_out(survey, self.search.lineariser.survey, data, self.family, prior, method.loss)
        self.choice = self.outset.choice

    def run(self, start: np.ndarray | None) -> Estimate:
        self.tuned = Tuned(self.choice, self._first_point(start), 0, True)
        objective, self.weight = self.outset.nominal, self.prior.weight
        try:
            objective, point = self._prepared()
            minimising = partial(self._minimum, objective, point, has_start=start is not None)
            point, status = self.journal.once("minimum", (point, ""), minimising)
            uncertainty = self._uncertainty(objective, point)
            status = INTERRUPTED if self.journal.stopped else status
        except SolverFailure:
            point, status, uncertainty = self.search.latest or self.tuned.point, FAILED, "a solve did not converge"
        return self._estimate(objective, point, status, uncertainty)

    def _first_point(self, start: np.ndarray | None) -> Point:
        """Its dual is right only at the mean: `Search.enter` finds it once the prior is known."""
        point = self.outset.nominal.at_the_mean()
        if start is None:
            return point
        parameters = self._allowed(self.survey.summed(start) / self.survey.summed(np.ones(start.shape)))
        return Point(placed(parameters), point.dual, self.search.lineariser.survey.respond(parameters))

    def _allowed(self, parameters: np.ndarray) -> np.ndarray:
        """The nearest that keep the bounds and, for a source that must balance, its mean."""
        mean, balance = self.outset.choice.mean, self.family.balance
        if balance is None:
            return np.clip(parameters, *self.bounds)
        low, high = mean - parameters.max(), mean - parameters.min()
        for _ in range(_BISECTIONS):
            shift = (low + high) / 2
            shifted = np.clip(parameters + shift, *self.bounds)
            low, high = (shift, high) if np.average(shifted, weights=balance) < mean else (low, shift)
        return shifted

    def _prepared(self) -> tuple[Objective, Point]:
        """The objective with every choice made, and the point that those choices ended on."""
        search, by_newton = self.search, self.method.optimizer == "gauss-newton"
        search.stage, search.limit = "choosing the prior", self.method.steps if by_newton else _PILOT_STEPS
        needed = self.outset.free - ({"mean", "length"} if self.sharp and self.weight else set())
        if needed or (self.sharp and not self.weight):
            tuning = partial(tune, search, self.outset, self.family, self.tuned)
            self.tuned = self.journal.once("prior", self.tuned, tuning)
        choice, point = self.tuned.choice, self.tuned.point
        if self.prior.bounds:
            choice = choice._replace(mean=float(np.clip(choice.mean, *self.bounds)))
        self.choice, objective = choice, search.standardised(under(self.outset.nominal, self.family, choice), point)
        std = math.sqrt(objective.covariance.variance().mean())
        if self.sharp and not self.weight and not self.journal.stopped:
            point, self.weight = self.journal.once("pilot", (point, 0.0), partial(self._pilot, objective, point))
        if self.sharp and self.weight:
            objective = with_variation(objective, self.family, choice.scale, self.weight)
        if self.prior.bounds:
            objective = replace(objective, walls=BoundPenalty.of(self.bounds, self.family.active, std))
        return objective, point

    def _pilot(self, objective: Objective, near: Point) -> tuple[Point, float]:
        search = self.search
        point, _ = search.newton.run(objective, search.enter(objective, near), 1.0, search.steps_left)
        return point, weight_from_pilot(search, objective, point, self.family, self.choice.scale)

    def _minimum(self, objective: Objective, near: Point, has_start: bool) -> tuple[Point, str]:
        search, by_newton = self.search, self.method.optimizer == "gauss-newton"
        if self.journal.stopped:
            return near, INTERRUPTED
        if not by_newton:
            search.losses, search.gains, search.limit = [], [], self.method.steps
        if by_newton or (has_start and not self.sharp):
            near = search.enter(objective, near)
        elif not self.sharp:
            near = objective.at_the_mean()
        search.stage = "fitting"
        return search.minimise(objective, near, self.method.optimizer)

    def _uncertainty(self, objective: Objective, point: Point) -> Uncertainty | str:
        if self.journal.pause():
            return "the fit was interrupted"
        if reason := _without_uncertainty(self.prior, self.search.lineariser):
            return reason
        posterior = laplace(self.search.lineariser.whole(point, objective.weighted(point)), objective.covariance)
        samples = None
        if self.method.samples:
            samples = np.asarray(point.parameters) + posterior.deviations(self.method.samples, self.method.seed)
            samples = self.survey.theta(np.clip(samples, *self.bounds))
        std = self.survey.theta(np.sqrt(posterior.variance))
        held = ~self.used
        doubt = posterior.doubt(held / (self.outset.sigma * self.choice.noise)) if held.any() else None
        return Uncertainty(std, samples, 1 - posterior.curvature.unexplained(), doubt)

    def _on_bounds(self, objective: Objective, parameters: np.ndarray) -> int:
        return 0 if objective.walls is None else int(np.count_nonzero(objective.walls.touched(parameters)))

    def _estimate(self, objective: Objective, point: Point, status: str, uncertainty: Uncertainty | str) -> Estimate:
        parameters, response = np.asarray(point.parameters), point.response
        if self.prior.bounds:  # the walls leave θ a hair outside them
            parameters = self._allowed(parameters)
            response = objective.survey.respond(parameters)
        prior = self.family.filled_in(self.prior, self.choice)
        if self.sharp:  # once the weight is chosen, only std still matters of the pilot
            given = self.prior
            prior = replace(prior, kind="tv", weight=self.weight, length=given.length, smoothness=given.smoothness)
        return Estimate(
            theta=self.survey.theta(parameters),
            fields=gathered(response.fields)[: len(self.survey.equation.laid_out.inflow)],
            observed=self.outset.nominal.observed,
            predicted=np.asarray(response.predicted),
            sigma=self.outset.sigma * self.choice.noise,
            weight=(objective.weighted(point) / np.where(self.used, objective.precision, 1)) ** 2,
            status=status,
            cost=float(replace(objective, walls=None).cost(point._replace(response=response))),
            prior=prior,
            rounds=self.tuned.rounds,
            settled=self.tuned.settled,
            at_noise_floor="noise" in self.outset.free and self.choice.noise < 1.01 * self.outset.noise_floor,
            on_bounds=self._on_bounds(objective, parameters),
            matrix_free=not self.search.lineariser.exact,
            uncertainty=uncertainty,
            history={"loss": np.array(self.search.losses), "expected_gain": np.array(self.search.gains)},
        )


def _without_uncertainty(prior: Prior, lineariser: Lineariser) -> str | None:
    """Why the Laplace approximation cannot be had, if it cannot."""
    if prior.kind == "tv":
        return "total variation is not a Gaussian prior"
    if not lineariser.exact:
        return f"there are over {MOST_EXACT:,} readings, or too many sensors for this device's memory"
    return None
