"""Rounds of choosing the prior and the noise at the current estimate, and moving the estimate to suit."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.inference.bayes.gram import RowBlocks
from invsolve.inference.bayes.likelihood import Likelihood, Linear
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.search import Search
from invsolve.inference.descent import CONVERGED
from invsolve.inference.journal import INTERRUPTED
from invsolve.inference.priors.family import Choice, Family

_MOST_ROUNDS = 12
_ROUGH_TOLERANCE = 5.0
_SETTLED = 0.3  # a gain in log likelihood that means nothing
_STRIDES = math.log(2), math.log(1.4)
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


def tune(
    search: Search, nominal: Objective, family: Family, first: Tuned, free: Collection[str], noise_floor: float
) -> Tuned:
    # Far from the estimate the linearisation errs by more than any given sigma. Let the noise take that up at first.
    easing, linear = "noise" not in free, not family.logarithmic and math.isinf(nominal.threshold)
    easing &= not linear
    standing = search.journal.enter("tuning", (first.choice, first.point, 0, _STRIDES[0], "", easing))
    choice, point, rounds, stride, status, easing = standing
    while rounds < _MOST_ROUNDS and not search.journal.pause():
        rounds += 1
        least = max(1.0 if easing else noise_floor, 0 if linear or rounds == 1 else choice.noise / _FASTEST_FALL)
        linearised = _linearised(search, nominal, point, choice.noise if rounds > 1 else math.inf)
        likelihood = Likelihood(family, linearised, {*free, "noise"} if easing else free, least)
        best, surprise = likelihood.best(choice, stride)
        if easing and (best.noise < 1.5 or (rounds > 1 and best.noise > 0.7 * choice.noise)):
            easing, best = False, best._replace(noise=1.0)
        elif linear or (not easing and status == CONVERGED and likelihood.judge(choice).surprise < surprise + _SETTLED):
            return Tuned(best, point, rounds, True)
        del likelihood, linearised
        stretch = np.abs(np.log(np.divide(best.length, choice.length))).max()
        # The length is dear to choose. It rests while it has hardly moved and the noise has settled.
        calm = rounds > 1 and stretch < _STRIDES[1] / 2 and best.noise > 0.8 * choice.noise
        choice, stride = best, 0.0 if calm else _STRIDES[1]
        objective = under(nominal, family, choice)
        steps = min(1 + 2 * rounds, search.steps_left)  # the first choices are the crudest, and not worth fitting well
        point, status = search.newton.run(objective, search.enter(objective, point), _ROUGH_TOLERANCE, steps)
        if status == INTERRUPTED or not search.steps_left:
            break
        search.journal.keep("tuning", (choice, point, rounds, stride, status, easing))
    return Tuned(choice if "noise" in free else choice._replace(noise=1.0), point, rounds, False)


def _linearised(search: Search, nominal: Objective, point: Point, noise: float) -> Linear:
    jacobian, numbers = search.lineariser.with_rows(point, nominal.precision)
    residuals = ((np.asarray(point.response.predicted) - nominal.observed) * nominal.precision)[
        search.lineariser.sample
    ]
    own, uniform = (np.asarray(jacobian.apply(p))[numbers] for p in (point.parameters, np.ones(nominal.survey.shape)))
    kept = np.ones(len(numbers), bool)
    if math.isfinite(nominal.threshold):  # the likelihood is Gaussian, so what Huber discounts must stay out of it
        spread = 1.4826 * np.median(np.abs(residuals))
        kept = np.abs(residuals) <= _GROSS * max(spread, min(noise, 2 * spread))
    return Linear(RowBlocks(jacobian, numbers), own - residuals, uniform, kept)
