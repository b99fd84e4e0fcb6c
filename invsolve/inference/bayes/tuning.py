"""Rounds of choosing the prior and the noise at the current estimate, and moving the estimate to suit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.inference.bayes.gram import RowBlocks
from invsolve.inference.bayes.likelihood import Likelihood, Linear
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.outset import Outset
from invsolve.inference.bayes.search import Search
from invsolve.inference.descent import CONVERGED
from invsolve.inference.journal import INTERRUPTED
from invsolve.inference.noise import robust_std
from invsolve.priors.family import Choice, Family

_MOST_ROUNDS = 12
_ROUGH_TOLERANCE = 5.0
_SETTLED = 0.3  # a gain in log likelihood that means nothing
_FIRST_STRIDE, _LATER_STRIDE = math.log(2), math.log(1.4)  # in the logarithm of the length
_FASTEST_FALL = 10  # of the noise in a round: Gauss–Newton must keep up
_GROSS = 4.0  # robust standard deviations


class Tuned(NamedTuple):
    choice: Choice
    point: Point
    rounds: int
    settled: bool


def under(objective: Objective, family: Family, choice: Choice) -> Objective:
    """`objective` has the nominal sigmas."""
    precision, mean = objective.precision / choice.noise, np.float64(choice.mean)
    return replace(objective, precision=precision, mean=mean, covariance=family.covariance(choice))


def tune(search: Search, outset: Outset, family: Family, first: Tuned) -> Tuned:
    """A given sigma only bounds the noise from below while the prior is chosen.

    Otherwise a wild prior would be chosen to explain the first linearisations' error, or too small a sigma.
    """
    nominal, free = outset.nominal, outset.free
    linear = not family.logarithmic and not nominal.robust
    floor, settled = outset.noise_floor if "noise" in free else 1.0, False
    standing = search.journal.enter("tuning", (first.choice, first.point, 0, _FIRST_STRIDE, ""))
    choice, point, rounds, stride, status = standing
    while rounds < _MOST_ROUNDS and not search.journal.pause():
        rounds += 1
        least = max(floor, 0 if linear or rounds == 1 else choice.noise / _FASTEST_FALL)
        linearised = _linearised(search, outset, point, choice.noise if rounds > 1 else math.inf)
        likelihood = Likelihood(family, linearised, {*free, "noise"}, least)
        best, surprise = likelihood.best(choice, stride)
        if settled := linear or (status == CONVERGED and likelihood.judge(choice).surprise < surprise + _SETTLED):
            choice = best
            break
        del likelihood, linearised
        stretch = np.abs(np.log(np.divide(best.length, choice.length))).max()
        # The length is dear to choose. It rests while it has hardly moved and the noise has settled.
        calm = rounds > 1 and stretch < _LATER_STRIDE / 2 and best.noise > 0.8 * choice.noise
        choice, stride = best, 0.0 if calm else _LATER_STRIDE
        objective = search.standardised(under(nominal, family, choice), point)
        steps = min(1 + 2 * rounds, search.steps_left)  # the first choices are the crudest, and not worth fitting well
        point, status = search.newton.run(objective, search.enter(objective, point), _ROUGH_TOLERANCE, steps)
        if status == INTERRUPTED or not search.steps_left:
            break
        search.journal.keep("tuning", (choice, point, rounds, stride, status))
    return Tuned(choice if "noise" in free else choice._replace(noise=1.0), point, rounds, settled)


def _linearised(search: Search, outset: Outset, point: Point, noise: float) -> Linear:
    nominal = outset.nominal
    jacobian, numbers = search.lineariser.with_rows(point, nominal.precision)
    residuals = (np.asarray(point.response.predicted) - nominal.observed) * nominal.precision
    residuals = residuals[search.lineariser.sample]
    own, uniform = (np.asarray(jacobian.apply(p))[numbers] for p in (point.parameters, np.ones(nominal.survey.shape)))
    kept = ~outset.repeated[search.lineariser.sample]  # a copy that agrees exactly would say that there is no noise
    if nominal.robust:  # the likelihood is Gaussian, so what Huber discounts must stay out of it
        spread = robust_std(residuals)
        kept &= np.abs(residuals) <= _GROSS * max(spread, min(noise, 2 * spread))
    return Linear(RowBlocks(jacobian, numbers), own - residuals, uniform, kept)
