"""Total variation: how far it is rounded, and its weight when nobody gave one."""

from dataclasses import replace

import numpy as np

from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.objective import Objective, Point
from invsolve.priors.family import Family
from invsolve.priors.penalties import TotalVariation
from invsolve.problem.grid import lengths

_ROUNDING = 0.3  # of the slope of one standard deviation across the domain
_SLOPES = 4  # roundings: the slope at which the preconditioner matches the penalty's curvature
# On synthetic inclusions, with noise from 0.3% to 3%, the error was least near 3 and changed little from 1 to 10.
_PRICE = 3.0
_OF_LAYERS = 4.0  # times that: a layer has much variation for few degrees of freedom


def with_variation(objective: Objective, name: str, family: Family, std: float, weight: float) -> Objective:
    variation = _variation(family, std, weight)
    membrane = family.membrane(weight / (_SLOPES * variation.rounding))
    covariance = replace(objective.covariance, parts=objective.covariance.parts | {name: membrane})
    return replace(objective, penalties=objective.penalties | {name: variation}, covariance=covariance)


def worth_of(pilot: Objective, point: Point, curvature: AnyCurvature) -> float:
    """What the variation of a fit under a Gaussian prior may cost: a set price for each degree of freedom.

    As in cross-validation, that price is in units of the residual's own variance, whatever the sigmas claim.
    """
    freedom, readings = float(np.sum(1 - curvature.unexplained())), np.count_nonzero(pilot.precision)
    variance = float(np.sum(np.minimum(pilot.misses(point), pilot.threshold) ** 2)) / max(readings - freedom, 1)
    return _PRICE * max(freedom, 1) * max(variance, 1e-4)


def weight_for(worth: float, theta: np.ndarray, family: Family, std: float) -> float:
    variation = _variation(family, std, 1.0)
    # A pilot that found nothing has no variation to measure: then take that of a plane at the rounding's slope.
    least = variation.rounding * np.sum(variation.volume * family.active)
    worth *= _OF_LAYERS if family.imaging else 1
    return worth / max(float(variation(theta)), float(least))  # type: ignore[arg-type]


def _variation(family: Family, std: float, weight: float) -> TotalVariation:
    return TotalVariation.of(family.on_grid, family.active, weight, _ROUNDING * std / max(lengths(family.on_grid)))
