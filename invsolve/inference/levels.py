"""What the data says of a field's average."""

import math

import numpy as np

from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.estimate import Level
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior


def levels_of(curvature: AnyCurvature, prior: JointPrior, dual: np.ndarray) -> dict[str, Level]:
    """Of each logarithm whose mean is chosen, and each field whose guess has a std."""
    return {
        name: _level(curvature, prior, name, dual)
        for name, family in prior.families.items()
        if family.grid and (math.isfinite(family.guess_std) or (family.logarithmic and "mean" in family.free))
    }


def _level(curvature: AnyCurvature, prior: JointPrior, name: str, dual: np.ndarray) -> Level:
    """Were the prior's mean itself known only as well as its guess."""
    ones = prior.space.marking(name)
    weights = ones * prior.cell_counts() / (ones @ prior.cell_counts())
    spread = np.asarray(curvature.covariance.apply(placed(weights)))
    of_mean, of_spread = (np.asarray(curvature.explain(curvature.jacobian.apply(v))) for v in (ones, spread))
    information, belief = max(of_mean @ ones, np.finfo(float).tiny), prior.families[name].guess_std ** -2
    variance = (weights - of_spread) @ spread + (1 - of_mean @ spread) ** 2 / (information + belief)
    return Level(float(np.sqrt(max(variance, 0))), float(ones @ dual / np.sqrt(information)))
