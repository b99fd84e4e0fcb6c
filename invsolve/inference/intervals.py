"""The 95% interval of an unknown, and whether the data fixed it."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from invsolve.inference.choice.flat import guess_std, is_flat
from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.estimate import Estimate
from invsolve.parallel.sharding import placed
from invsolve.priors.family import Family
from invsolve.priors.joint import JointPrior

_WIDEST_LOGARITHM = 3.0  # either way: a factor of 20
_WIDEST_SHARE = 0.1  # of the std of the guess
_AS_GOOD_AS_NONE = 1e-12  # of the estimate
_ON_THE_BOUND = 0.01  # of the std


class Interval(NamedTuple):
    """In θ, with the unknown's shape."""

    low: np.ndarray
    high: np.ndarray
    fixed: np.ndarray  # False where the interval is so wide that the estimate says next to nothing
    on_bound: np.ndarray


def interval(estimate: Estimate, name: str, family: Family) -> Interval | None:
    """Within the bounds. It is None if the fit has no uncertainty."""
    if isinstance(estimate.uncertainty, str):
        return None
    theta, std = np.asarray(estimate.unknowns[name]), np.asarray(estimate.uncertainty.unbounded_std[name])
    reach = scipy.special.stdtrit(estimate.degrees.get(name, math.inf), 0.975) * std
    widest = _WIDEST_LOGARITHM if family.logarithmic else _WIDEST_SHARE * guess_std(family)
    below = reach
    if family.may_vanish and is_flat(family):
        # Near zero the readings are linear in the unknown itself, so a reach of 1 in its logarithm takes in zero.
        below, widest = np.maximum(reach, -np.log(np.maximum(1 - reach, _AS_GOOD_AS_NONE))), 1.0
    low, high = family.bounds
    on_bound = np.minimum(theta - low, high - theta) < _ON_THE_BOUND * np.minimum(std, high - low)
    return Interval(np.clip(theta - below, low, high), np.clip(theta + reach, low, high), reach < widest, on_bound)


def degrees_of_freedom(
    curvature: AnyCurvature, prior: JointPrior, error: str | None, reduction: np.ndarray, spare: float
) -> dict[str, float]:
    """For the unknowns with independent priors, by Welch and Satterthwaite.

    Part of each variance comes from the noise, estimated from `spare` readings, and part from the model's `error`,
    whose size is estimated too. `reduction` is the share of each parameter's variance that the data removed.
    """
    chosen = prior.space.marking(error)
    of_error, of_noise = max(chosen @ reduction, 1.0), max(spare, 1.0)

    def of(weights: np.ndarray) -> float:
        spread, dual = (np.asarray(part) for part in curvature.solve(placed(weights)))
        from_noise = float(np.sum(np.asarray(curvature.jacobian.apply(placed(spread))) ** 2))
        doubt = from_noise**2 / of_noise + float((chosen * spread) @ dual) ** 2 / of_error
        return max(float((weights @ spread) ** 2 / doubt), 1.0) if doubt else math.inf

    names = [name for name, family in prior.families.items() if family.kind == "independent" and name != error]
    return {name: of(prior.space.marking(name)) for name in names}
