"""The 95% interval of an unknown, and whether the data fixed it."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from invsolve.inference.choice.flat import guess_std, is_flat
from invsolve.inference.estimate import Estimate
from invsolve.priors.family import Family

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
    theta, std = np.asarray(estimate.unknowns[name]), np.asarray(estimate.uncertainty.std[name])
    reach = scipy.special.stdtrit(estimate.degrees.get(name, math.inf), 0.975) * std
    widest = _WIDEST_LOGARITHM if family.logarithmic else _WIDEST_SHARE * guess_std(family)
    below = reach
    if family.may_vanish and is_flat(family):
        # Near zero the readings are linear in the unknown itself, so a reach of 1 in its logarithm takes in zero.
        below, widest = np.maximum(reach, -np.log(np.maximum(1 - reach, _AS_GOOD_AS_NONE))), 1.0
    low, high = family.bounds
    on_bound = np.minimum(theta - low, high - theta) < _ON_THE_BOUND * np.minimum(std, high - low)
    return Interval(np.clip(theta - below, low, high), np.clip(theta + reach, low, high), reach < widest, on_bound)
