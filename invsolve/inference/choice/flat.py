"""The prior of a number, or of a number in each zone, that the data alone is to decide.

It is centred on the data's own answer, and is many times wider than that answer's error. Where the data has no
answer, it is the belief in the guess, which keeps the number finite.
"""

import math

import numpy as np

from invsolve.priors.family import Family, Member
from invsolve.priors.joint import JointPrior

_VAGUE = 30  # times what the data leaves of a number's std: a prior that wide has no say
_OF_A_LOGARITHM = 30.0  # a guess that is a hundred times off moves an estimate by under 1% of its variance
_IN_UNKNOWN_UNITS = 1e30
_MOST_ZONES = 50  # more are like a field, whose std is chosen


def is_flat(family: Family) -> bool:
    return family.grid is None and "scale" in family.free and math.prod(family.shape) <= _MOST_ZONES


def levels(prior: JointPrior) -> tuple[np.ndarray, np.ndarray]:
    """The changes that a mean can make, as rows, and whose each is: every flat parameter moves by itself."""
    owners, changes = list[str](), list[np.ndarray]()
    for name, family in prior.families.items():
        ones = prior.space.marking(name)
        own = [1.0 * (np.arange(len(ones)) == place) for place in np.flatnonzero(ones)] if is_flat(family) else [ones]
        owners, changes = owners + [name] * len(own), changes + own
    return np.array(changes), np.array(owners)


def guess_std(family: Family) -> float:
    """It is finite for a number."""
    if math.isfinite(family.guess_std) or not is_flat(family):
        return family.guess_std
    return _OF_A_LOGARITHM if family.logarithmic else _IN_UNKNOWN_UNITS


def flat_member(family: Family, old: Member, shifts: np.ndarray, stds: np.ndarray) -> Member:
    """For linearised answers that lie `shifts` from the old mean. That of a logarithm may be wrong by as much."""
    mean = old.mean + (float(shifts.mean()) if "mean" in family.free else 0.0)
    scale = _VAGUE * float(np.max(stds + np.abs(old.mean + shifts - mean) + family.logarithmic * np.abs(shifts)))
    if scale < guess_std(family):
        return old._replace(mean=mean, scale=scale)
    return family.first._replace(scale=guess_std(family))
