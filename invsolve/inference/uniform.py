"""The uniform medium or source that explains the readings best."""

import math
from collections.abc import Callable

import numpy as np

from invsolve.errors import InputError

_MOST_TURNS = 40
_LONGEST_TURN = 7.0  # in ln κ


def uniform_theta(residuals: Callable[[float], np.ndarray], logarithmic: bool) -> float:
    """The secant method in f, or in 1/κ: readings are linear in f, and but for leaks in 1/κ too."""
    theta, probe = 0.0, math.log(2) if logarithmic else 1.0
    for _ in range(_MOST_TURNS if logarithmic else 3):
        here = residuals(theta)
        change = residuals(theta + probe) - here
        if not np.isfinite(change).all() or not change.any():
            break
        amount = -float(change @ here / (change @ change))
        if not logarithmic:
            theta, probe = theta + amount * probe, abs(amount * probe + theta) or probe
            continue
        turn = -math.log(np.clip(1 - amount / 2, math.exp(-_LONGEST_TURN), math.exp(_LONGEST_TURN)))
        theta += turn
        if abs(turn) < 1e-6:
            return theta
    if not logarithmic:
        return theta
    raise InputError(
        "no uniform κ explains the data: check the signs of the rates (positive injects) and of the source, "
        "or give the prior a median"
    )
