"""A whole fit: the choice of prior, the minimisation, and the uncertainty."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from invsolve.inference.choice.averaging import Noise
from invsolve.inference.choice.cross_validation import CrossValidation
from invsolve.inference.choice.flat import is_flat
from invsolve.inference.choice.marginal_likelihood import MarginalLikelihood
from invsolve.inference.choice.rounds import Rounds
from invsolve.inference.choice.total_variation import weight_for, with_variation, worth_of
from invsolve.inference.error_bars import ErrorBars
from invsolve.inference.estimate import Estimate, InverseProblem, Observations, Start, Uncertainty
from invsolve.inference.forward import Forward, Unknowns
from invsolve.inference.intervals import degrees_of_freedom
from invsolve.inference.journal import Journal
from invsolve.inference.levels import levels_of
from invsolve.inference.linearise import Lineariser
from invsolve.inference.loop import Loop
from invsolve.inference.methods.gauss_newton import GaussNewton
from invsolve.inference.methods.preconditioned import descend
from invsolve.inference.methods.whitening import Whitening
from invsolve.inference.mixture import as_records
from invsolve.inference.objective import HUBER, Choice, Objective, Point
from invsolve.inference.posterior import laplace
from invsolve.inference.truncation import std_within_bounds, within_bounds
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior
from invsolve.priors.penalties import BoundPenalty
from invsolve.problem.options import Options
from invsolve.status import Status

_VARIATION_TOLERANCE = 0.05  # the last of total variation's gain comes slowly, from edges moving by a hair
_PILOT_TOLERANCE, _PILOT_STEPS = 1.0, 100
_ROUNDING = 1e-12  # of the readings' size


class Recovery:
    """`show` gets a line of news and the share of the work that is done."""

    def __init__(
        self,
        problem: InverseProblem,
        options: Options,
        journal: Journal | None = None,
        start: Start | None = None,
        show: Callable[[str, float], None] = lambda news, fraction: None,
    ) -> None:
        self.prior, self.options, self._show, self._is_warm = JointPrior(problem.priors), options, show, bool(start)
        self._model_error, self._pace, self.degrees = problem.model_error, problem.pace, dict[str, float]()
        self.spectral, self.stage = problem.preconditioner == "spectral", "choosing the prior"
        self.optimizer = options.optimizer or ("lbfgs" if self.spectral else "gauss-newton")
        # Gauss–Newton chooses the prior for the other optimisers, and its steps do not count as theirs.
        self.is_piloted = not self.spectral and self.optimizer != "gauss-newton"
        self.loop = Loop(_PILOT_STEPS if self.is_piloted else options.steps, journal, self._report_progress)
        journal, point = self.loop.journal, self._first_point(problem.forward, problem.data)
        if start:
            unknowns = self.prior.space.unknowns(np.asarray(point.parameters)) | start.unknowns
            point = self.nominal.at(self.prior.allowed(self.prior.parameters(unknowns)))
        # A point's fields are large, and one solve brings them back.
        journal.pack = partial(_with_responses, lambda parameters: None)
        journal.unpack = partial(_with_responses, lambda parameters: self.nominal.at(parameters).response)

        given = self.nominal, self.prior, self.data
        if self.spectral:
            self.rule: CrossValidation | MarginalLikelihood = CrossValidation(
                *given, point, self.optimizer, self.loop, start and start.alpha
            )
        else:
            self.rule = MarginalLikelihood(*given, self.newton)
        self.rounds = Rounds(self.rule, self.loop, Choice(self.prior.first, 1.0), point, problem.pace.rough)
        self.tv_weights = {name: family.prior.weight for name, family in problem.priors.items() if family.is_variation}
        self.objective: Objective | None = None
        self.point: Point | None = None
        self.uncertainty: Uncertainty | str = ""

    def run(self) -> Estimate:
        for stage in (self.rounds.run, self._state_the_cost, self._minimise, self._quantify):
            self.loop.attempt(stage)
        return self._estimate()

    def variance_reduction(self) -> Unknowns | None:
        """The share of the prior's variance that the data removed, once the fit has run to its end.

        Under total variation the prior is the pilot's, and past the exact limit only a sample of the readings counts.
        """
        if self.loop.halted or not (self.objective and self.point):
            return None
        space, covariance = self.prior.space, self.prior.covariance(self.choice.priors)
        if isinstance(self.uncertainty, Uncertainty):
            return space.unknowns(self._reduction)
        jacobian = self.newton.lineariser.for_curvature(self.point, self.objective.weighted(self.point))
        return space.unknowns(_share_removed(laplace(jacobian, covariance).variance(), covariance.variance()))

    def _first_point(self, forward: Forward, data: Observations) -> Point:
        """The nominal objective, before any choice. A sigma that is not given is the RMS misfit at the first mean."""
        prior, observed = self.prior, np.nan_to_num(data.value)
        means = {name: np.float64(first.mean) for name, first in prior.first.items()}
        threshold = np.float64(HUBER if self.options.loss == "huber" else math.inf)
        objective = Objective(forward, prior.space, observed, data.used, threshold, means, prior.covariance({}))
        point, floor = objective.at(prior.space.filled(means)), data.noise_floor or _ROUNDING * np.abs(observed).max()
        own = np.full(len(observed), np.nan) if data.own_sigma is None or data.sigma is not None else data.own_sigma
        misfit = np.nan_to_num(np.sqrt(np.mean(objective.misses(point)[data.used & data.sound & np.isnan(own)] ** 2)))
        self.sigma = np.nan_to_num(own, nan=max(floor, misfit)) if data.sigma is None else data.sigma
        self.nominal = replace(objective, precision=data.used / self.sigma, keeps_sigma=~np.isnan(own))
        self.data = data._replace(noise_floor=floor)
        return point

    @cached_property
    def newton(self) -> GaussNewton:
        logarithms = {name: family.logarithmic and not family.grid for name, family in self.prior.families.items()}
        lineariser = Lineariser(self.nominal.forward, self.prior, self.data, self._pace.sample)
        return GaussNewton(lineariser, self.loop, self.prior.space.filled(logarithms), self._model_error, self._pace)

    @property
    def choice(self) -> Choice:
        priors, noise = self.rounds.current.choice
        return Choice(self.prior.within_bounds(priors), noise if self.data.sigma is None or self.data.may_grow else 1.0)

    def _state_the_cost(self) -> None:
        """With every choice made, and the penalties that are not Gaussian."""
        self.point, priors = self.rounds.current.point, self.choice.priors
        self.objective = objective = self.rule.objective(self.choice, self.point)
        bounds = self._bound_penalties(objective, self.point)
        if not all(self.tv_weights.values()):
            like: tuple[Point, Any] = self.point, dict.fromkeys(self.tv_weights, 0.0)
            self.point, self.tv_weights = self.loop.journal.once("pilot", like, lambda: self._pilot(objective, like[0]))
        for name, weight in self.tv_weights.items():
            if weight:
                objective = with_variation(objective, name, self.prior.families[name], priors[name].scale, weight)
        self.objective = replace(objective, bounds=bounds)

    def _bound_penalties(self, objective: Objective, point: Point) -> dict[str, BoundPenalty]:
        """Their stiffness goes by the prior's std. A flat prior's says nothing, so there the posterior's serves."""
        space, members = self.prior.space, self.choice.priors
        flat = [name for name, family in self.prior.families.items() if family.prior.bounds and is_flat(family)]
        if not flat:
            return self.prior.bound_penalties(objective.covariance)
        curvature = self.newton.refresh(objective, point)
        for name in flat:
            ones = space.marking(name)
            variance = ones @ np.asarray(curvature.solve(placed(ones))[0]) / ones.sum()
            members[name] = members[name]._replace(scale=math.sqrt(abs(variance)))
        return self.prior.bound_penalties(self.prior.covariance(members))

    def _pilot(self, objective: Objective, near: Point) -> tuple[Point, Any]:
        """The weights of total variation, from a fit under the Gaussian prior."""
        point, _ = self.newton.minimise(objective, self.newton.enter(objective, near), _PILOT_TOLERANCE)
        if self.loop.halted:
            return point, self.tv_weights
        jacobian = self.newton.lineariser.for_curvature(point, objective.weighted(point))
        worth = worth_of(objective, point, laplace(jacobian, objective.covariance).curvature)
        theta, families, priors = self.prior.space.split(point.parameters), self.prior.families, self.choice.priors
        return point, {
            name: given or weight_for(worth, theta[name], families[name], priors[name].scale)
            for name, given in self.tv_weights.items()
        }

    def _minimise(self) -> None:
        self.stage = "fitting"
        self.point, status = self.loop.journal.once("minimum", (self.point, ""), self._minimum)
        is_unsettled = status == Status.CONVERGED and not self.rounds.current.settled
        self.status = self.rule.unsettled if is_unsettled else Status(status)

    def _minimum(self) -> tuple[Point | None, str]:
        """Bounds are met by the method of multipliers: each minimisation tightens them for the next."""
        objective, journal, point = self.objective, self.loop.journal, self.point
        assert objective and point
        tolerance = self._pace.tolerance * self.rounds.current.dispersion
        if isinstance(self.rule, CrossValidation):
            minimise: Callable = self.rule.minimise
        elif self.is_piloted:
            self.loop.count_afresh(self.options.steps)
            whitening = Whitening(self.newton, self._is_warm)
            point, minimise = whitening.enter(objective, point), partial(descend, whitening, self.optimizer, self.loop)
        else:
            point, minimise = self.newton.enter(objective, point), self.newton.minimise
            tolerance = max(_VARIATION_TOLERANCE, tolerance) if self.tv_weights else tolerance
        bounds = journal.enter("bounds", objective.bounds)
        while True:
            point, status = minimise(replace(objective, bounds=bounds), point, tolerance)
            self.point, theta = point, self.prior.space.split(np.asarray(point.parameters))
            if status != Status.CONVERGED or all(bound.hold(theta[name]) for name, bound in bounds.items()):
                return point, status
            bounds = {name: bound.tightened(theta[name]) for name, bound in bounds.items()}
            journal.keep("bounds", bounds)

    def _quantify(self) -> None:
        """The Laplace approximation, or why it cannot be had."""
        if self.loop.pause():
            return
        if self.tv_weights:
            self.uncertainty = "total variation is not a Gaussian prior"
        elif isinstance(self.rule, CrossValidation):
            assert self.objective
            std = self.prior.space.unknowns(np.sqrt(self.rule.variance(self.objective)))
            self.uncertainty = Uncertainty(std, std)
        else:
            uncertainty = self._laplace(self.rule.floor)
            self.uncertainty = "" if self.loop.halted else uncertainty

    def _laplace(self, least_noise: float) -> Uncertainty:
        objective, point, prior, lineariser = self.objective, self.point, self.prior, self.newton.lineariser
        assert objective and point
        self._show("working out the error bars", 0.9)
        error, used = self._model_error.name if self._model_error else None, self.data.used
        readings = objective.weighted(point), ~self.nominal.keeps_sigma & (self.data.sigma is None)
        bars = ErrorBars(prior, self.choice.priors, lineariser, objective, point, *readings, self.loop.pause)
        fields = [name for name, each in prior.families.items() if each.free and not is_flat(each) and name != error]
        bars.average(fields, Noise(self.choice.noise, least_noise))
        curvature, leverage, variance = bars.posterior.curvature, bars.leverage(), bars.posterior.variance()
        self._reduction = _share_removed(variance, objective.covariance.variance())
        if self.data.sigma is None:
            self.degrees = degrees_of_freedom(curvature, prior, error, self._reduction, used.sum() - leverage.sum())
        estimate, std, samples, held_out = np.asarray(point.parameters), bars.std(variance), None, None
        if self.options.samples:
            deviations = bars.deviations(self.options.samples, self.options.seed)
            samples = prior.space.unknowns(within_bounds(prior, estimate, std, deviations))
        if not used.all():
            jacobian = lineariser.whole(point, 1 / (self.sigma * self.nominal.noise_factors(self.choice.noise)))
            held_out = bars.variance_of(jacobian, np.flatnonzero(~used), lineariser.keeps_adjoints)
        return Uncertainty(
            std=prior.space.unknowns(std_within_bounds(prior, estimate, std)),
            unbounded_std=prior.space.unknowns(std),
            samples=samples,
            leverage=leverage,
            held_out_variance=held_out,
            levels=levels_of(curvature, prior, np.asarray(point.dual)),
            mixture=as_records(bars.mixture),
            rank=bars.rank,
        )

    def _estimate(self) -> Estimate:
        last, choice, halted = self.rounds.current, self.choice, self.loop.halted
        objective, point = self.objective or self.nominal.under(choice), self.point or last.point
        parameters, on_bounds = np.asarray(point.parameters), 0
        if self.prior.is_bounded:  # the penalty leaves θ a hair outside the bounds
            parameters = self.prior.allowed(parameters)
            point = point._replace(response=objective.at(parameters).response)
            point = point._replace(cost=float(replace(objective, bounds={}).cost(point)))
            theta = self.prior.space.split(parameters)
            on_bounds = sum(int(np.sum(bound.touched(theta[name]))) for name, bound in objective.bounds.items())
        cause = "the fit was interrupted" if halted == Status.INTERRUPTED else "a solve did not converge"
        uncertainty = self.uncertainty or cause
        leverage = None if isinstance(uncertainty, str) else uncertainty.leverage
        costs, gains = np.reshape(self.loop.history, (-1, 2)).T
        history = {"loss": costs, "expected_gain": gains}
        if self.spectral:
            history["weight"] = last.weights_until(len(costs))
            history["gradient_norm"] = np.sqrt(2 * gains / last.dispersion)
        return Estimate(
            unknowns=self.prior.space.unknowns(parameters),
            response=point.response,
            optimizer=self.optimizer,
            status=halted or self.status,
            cost=point.cost,
            sigma=self.sigma * self.nominal.noise_factors(choice.noise),
            sigma_source=last.sigma_source,
            weight=self.data.used * objective.weights(point),
            priors=self.prior.filled_in(choice.priors, self.tv_weights),
            rounds=last.number,
            settled=last.settled,
            freedom=last.freedom if leverage is None else float(leverage.sum()),
            degrees=self.degrees,
            on_bounds=on_bounds,
            matrix_free=not (self.spectral or self.newton.lineariser.exact),
            uncertainty=uncertainty,
            history=history,
        )

    def _report_progress(self) -> None:
        if history := self.loop.history:
            (cost, gain), most = history[-1], max(gain for _, gain in history)
            first, last = (math.log(max(value / self._pace.tolerance, 1)) for value in (most, gain))
            fraction = (1 - last / first if first else 1.0) * (0.9 if self.stage == "fitting" else 0.5)
            self._show(f"{self.stage}: step {len(history)}, cost {cost:.6g}", fraction)


def _share_removed(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    return 1 - np.divide(after, before, out=np.ones(len(after)), where=before > 0)


def _with_responses(respond: Callable[[Any], Any], state: Any) -> Any:
    def changed(node: Any) -> Any:
        return node._replace(response=respond(node.parameters)) if isinstance(node, Point) else node

    return jax.tree.map(changed, state, is_leaf=lambda node: isinstance(node, Point))
