"""Total variation: how far it is rounded, and its weight when nobody gave one."""

from dataclasses import replace

import numpy as np

from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.search import Search
from invsolve.priors.family import Family
from invsolve.priors.penalties import TotalVariation
from invsolve.problem.grid import lengths

_ROUNDING = 0.3  # of the slope of one standard deviation across the domain
_SLOPES = 4  # roundings: the slope at which the preconditioner matches the penalty's curvature
# On synthetic inclusions, with noise from 0.3% to 3%, the error was least near 3 and changed little from 1 to 10.
_PRICE = 3.0


def with_variation(objective: Objective, family: Family, std: float, weight: float) -> Objective:
    variation = _variation(family, std, weight)
    return replace(objective, variation=variation, covariance=family.membrane(weight / (_SLOPES * variation.rounding)))


def weight_from_pilot(search: Search, pilot: Objective, point: Point, family: Family, std: float) -> float:
    """From a fit under a Gaussian prior: the weight at which its variation costs a set price a degree of freedom.

    As in cross-validation, that price is in units of the residual's own variance, whatever the sigmas claim.
    """
    freedom = float(np.sum(1 - search.newton.refresh(pilot, point).unexplained()))
    readings = np.count_nonzero(pilot.precision)
    variance = float(np.sum(pilot.influence(pilot.residuals(point.response)) ** 2)) / max(readings - freedom, 1)
    variation = _variation(family, std, 1.0)
    # A pilot that found nothing has no variation to measure: then take that of a plane at the rounding's slope.
    least = variation.rounding * variation.volume * np.count_nonzero(family.active)
    return _PRICE * max(freedom, 1) * max(variance, 1e-4) / max(float(variation(point.parameters)), float(least))


def _variation(family: Family, std: float, weight: float) -> TotalVariation:
    return TotalVariation.of(family.grid, family.active, weight, _ROUNDING * std / max(lengths(family.grid)))
