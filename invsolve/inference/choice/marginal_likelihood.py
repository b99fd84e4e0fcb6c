"""The rule that chooses by the marginal likelihood, between rough fits by Gauss–Newton."""

import math
from dataclasses import replace

import numpy as np

from invsolve.inference.choice.flat import levels
from invsolve.inference.choice.likelihood import Likelihood, Linear
from invsolve.inference.choice.rounds import Round
from invsolve.inference.curvature import RowBlocks
from invsolve.inference.estimate import Observations
from invsolve.inference.methods.gauss_newton import GaussNewton
from invsolve.inference.objective import Choice, Objective, Point
from invsolve.inference.parameter_space import DenseJacobian
from invsolve.priors.joint import JointPrior
from invsolve.problem.outliers import robust_std
from invsolve.status import Status

_FIRST_STRIDE, _LATER_STRIDE = math.log(2), math.log(1.4)  # in the logarithm of the length
_FASTEST_FALL = 10  # of the noise in a round: Gauss–Newton must keep up
_FIRST_FALL = 10  # from the misfit of the start to the noise of a fit that eases in
_LONGEST_WAIT = 4  # rounds
_SAME_NOISE = 0.1  # in its logarithm
_GROSS = 4.0  # robust standard deviations
_WIDENING = 1.5  # of the largest std of a logarithm, in each round; it begins at 1


class MarginalLikelihood:
    """A given sigma only bounds the noise from below while the prior is chosen.

    Otherwise a wild prior would be chosen to explain the first linearisations' error, or too small a sigma.
    """

    most_rounds, unsettled = 12, Status.CONVERGED

    def __init__(self, nominal: Objective, prior: JointPrior, data: Observations, newton: GaussNewton) -> None:
        self._nominal, self._prior, self._data, self._lineariser = nominal, prior, data, newton.lineariser
        self.floor = data.noise_floor * nominal.precision[~nominal.keeps_sigma].max() if data.sigma is None else 1.0
        self._newton, self._errors = newton, (newton.model_error.name,) if newton.model_error else ()
        needs = [data.sigma is None, data.may_grow, *(family.needs_choice for family in prior.families.values())]
        self.is_needed, self._pace = any(needs), newton.pace

    def objective(self, choice: Choice, point: Point) -> Objective:
        """Huber's threshold is in each residual's own standard deviations, √(1 − leverage) sigmas (Schweppe).

        A fit can bend to a reading of high leverage so far that even a gross error leaves a small residual.
        """
        objective = self._nominal.under(choice, covariance=self._prior.covariance(choice.priors))
        if not (objective.robust and self._lineariser.exact):
            return objective
        return replace(objective, threshold=objective.threshold * np.sqrt(1 - self._newton.leverages(objective, point)))

    def revised(self, this: Round) -> Round:
        nominal, choice, is_first = self._nominal, this.choice, this.number == 1
        if is_first and self._pace.eases_in:
            misfit = robust_std(nominal.misses(this.point)[self._data.used])
            return this._replace(choice=choice._replace(noise=max(self.floor, misfit / _FIRST_FALL)))
        linear = nominal.forward.linear and not nominal.robust
        least = max(self.floor, 0 if linear or is_first else choice.noise / _FASTEST_FALL)
        # Far from the answer, a free error would take up the very signal that numbers have yet to fit.
        # With a field it must not wait, or the field would take up the error.
        has_field = any(family.grid for name, family in self._prior.families.items() if name not in self._errors)
        waits = is_first or (this.waits and this.status != Status.CONVERGED and this.number <= _LONGEST_WAIT)
        this = this._replace(waits=waits and bool(self._errors) and not has_field)
        # Several unknowns can between them explain the linearisation's own error, by wild swings that cancel.
        widest = _WIDENING ** (this.number - 1) if len(self._prior.families) > 1 else math.inf
        stride = _FIRST_STRIDE if this.number == 1 + self._pace.eases_in else _LATER_STRIDE * (not this.rests)
        held, noise = self._errors if this.waits else (), math.inf if is_first else choice.noise
        readings = self._linear(this.point, noise, nominal.precision * ~nominal.keeps_sigma)
        likelihood = Likelihood(self._prior, readings, (least, math.inf), held, widest)
        best, score = likelihood.best(choice, stride, is_first)
        start = choice
        if nominal.keeps_sigma.any():  # those readings have no say in the noise, but they have in the prior
            readings = self._linear(this.point, noise, best.noise * nominal.under(best).precision)
            likelihood = Likelihood(self._prior, readings, (best.noise, best.noise), held, widest)
            start = choice._replace(noise=best.noise)
            best, score = likelihood.best(start, stride, is_first)
        if self._data.sigma is None:
            this = this._replace(sigma_source="floor" if best.noise < 1.01 * self.floor else "likelihood")
        elif self._data.may_grow:
            this = this._replace(sigma_source="grown" if best.noise > 1.01 else "given")
        is_exact = linear and len(likelihood.fields) <= 1 and not this.waits
        may_settle = this.status == Status.CONVERGED and abs(math.log(start.noise / choice.noise)) < _SAME_NOISE
        if is_exact or (may_settle and likelihood.score(start) < score + self._pace.settled):
            return this._replace(choice=best, settled=True)
        new, old = (np.hstack([member.length for member in each.priors.values()]) for each in (best, choice))
        stretch = np.abs(np.log(new / old)).max(initial=0)
        # The length is dear to choose. It rests while it has hardly moved and the noise has settled.
        calm = not is_first and stretch < _LATER_STRIDE / 2 and best.noise > 0.8 * choice.noise
        if self._pace.eases_in:  # it was chosen near the answer already
            calm = best.noise > 0.8 * choice.noise or best.noise < 1.01 * self.floor
        return this._replace(choice=best, rests=bool(calm))

    def fitted(self, this: Round, tolerance: float) -> tuple[Point, Status]:
        objective, newton = self.objective(this.choice, this.point), self._newton
        steps = 1 + 2 * this.number  # the first choices are the crudest, and not worth fitting well
        return newton.minimise(objective, newton.enter(objective, this.point), tolerance, steps)

    def _linear(self, point: Point, noise: float, precision: np.ndarray) -> Linear:
        nominal, bins, sample = self._nominal, self._lineariser.bins, self._lineariser.sample
        residuals = (np.asarray(point.response.predicted) - nominal.observed) * precision
        sampled = np.isin(bins.label, sample) & (precision > 0)
        # A copy that agrees exactly would say that there is no noise.
        counted = sampled & np.logical_not(self._data.repeated)
        if nominal.robust:  # the likelihood is Gaussian, so what Huber discounts must stay out of it
            spread = robust_std(residuals[sampled])
            counted &= np.abs(residuals) <= _GROSS * max(spread, min(noise, 2 * spread))
        residuals, precision = np.where(counted, residuals, 0), counted * precision
        jacobian, numbers = self._lineariser.with_rows(point, precision)
        if isinstance(jacobian, DenseJacobian):
            jacobian, merged = jacobian.compressed(residuals)
            numbers, kept = np.arange(len(merged)), np.ones(len(merged), bool)
        else:
            merged, kept = bins.mean(residuals, precision)[sample], bins.precision(precision)[sample] > 0
        spare = int(counted.sum() - kept.sum())
        squares = max(residuals @ residuals - merged @ merged, 0.0) if spare else 0.0
        ones = levels(self._prior)[0]
        own, *uniform = (np.asarray(jacobian.apply(change))[numbers] for change in (point.parameters, *ones))
        return Linear(RowBlocks(jacobian, numbers), own - merged, np.transpose(uniform), kept, spare, squares)
