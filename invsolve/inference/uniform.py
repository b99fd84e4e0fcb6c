"""The uniform medium or source that explains the readings best."""

import math
from collections.abc import Callable

import numpy as np

from invsolve.errors import InputError

_SOURCE_TURNS = 3  # one is exact, but for rounding when f is far from 1
_MOST_TURNS = 40
_SHORTEST_TURN, _LONGEST_TURN = 1e-6, 7.0  # in ln κ

Residuals = Callable[[float], np.ndarray]


def uniform_theta(residuals: Residuals, logarithmic: bool) -> float:
    """The secant method in f, or in 1/κ: readings are linear in f, and but for leaks in 1/κ too."""
    return _uniform_log_kappa(residuals) if logarithmic else _uniform_source(residuals)


def _secant(residuals: Residuals, theta: float, probe: float) -> float | None:
    """The multiple of the probe's effect that best cancels the residuals. None if it has no finite effect."""
    here = residuals(theta)
    change = residuals(theta + probe) - here
    if not np.isfinite(change).all() or not change.any():
        return None
    return -float(change @ here / (change @ change))


def _uniform_source(residuals: Residuals) -> float:
    source, probe = 0.0, 1.0
    for _ in range(_SOURCE_TURNS):
        if (amount := _secant(residuals, source, probe)) is None:
            break
        source += amount * probe
        probe = abs(source) or probe
    return source


def _uniform_log_kappa(residuals: Residuals) -> float:
    theta = 0.0
    for _ in range(_MOST_TURNS):
        if (amount := _secant(residuals, theta, math.log(2))) is None:
            break
        # The probe halves 1/κ, so that amount of it leaves 1 − amount/2 of 1/κ.
        turn = -math.log(np.clip(1 - amount / 2, math.exp(-_LONGEST_TURN), math.exp(_LONGEST_TURN)))
        theta += turn
        if abs(turn) < _SHORTEST_TURN:
            return theta
    raise InputError(
        "no uniform κ explains the data: check the signs of the rates (positive injects) and of the source, "
        "or give the prior a median"
    )
