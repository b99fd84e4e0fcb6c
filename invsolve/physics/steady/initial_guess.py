"""The uniform medium or source that explains the readings best."""

import math
from collections.abc import Callable

import numpy as np

from invsolve.errors import InputError

_SOURCE_TURNS = 3  # one is exact, but for rounding when the probe's effect is faint
_FAINT = 1e-3  # of the readings
_MOST_TURNS = 40
_SHORTEST_TURN, _LONGEST_TURN = 1e-6, 7.0  # in ln κ

Predict = Callable[[float], np.ndarray]


def uniform_theta(predict: Predict, observed: np.ndarray, logarithmic: bool) -> float:
    """The secant method in f, or in 1/κ: readings are linear in f, and but for leaks in 1/κ too."""
    return (_uniform_log_kappa if logarithmic else _uniform_source)(predict, observed)


def _secant(here: np.ndarray, probed: np.ndarray, observed: np.ndarray) -> float | None:
    """The multiple of the probe's effect that best cancels the residuals. None if it has no finite effect."""
    change = probed - here
    if not np.isfinite(change).all() or not change @ change:
        return None
    return float(change @ (observed - here) / (change @ change))


def _uniform_source(predict: Predict, observed: np.ndarray) -> float:
    source, probe = 0.0, 1.0
    for _ in range(_SOURCE_TURNS):
        here, probed = predict(source), predict(source + probe)
        if (amount := _secant(here, probed, observed)) is None:
            break
        source += amount * probe
        probe = abs(source) or probe
        if np.linalg.norm(probed - here) > _FAINT * np.linalg.norm(here):
            break
    return source


def _uniform_log_kappa(predict: Predict, observed: np.ndarray) -> float:
    theta = 0.0
    for _ in range(_MOST_TURNS):
        if (amount := _secant(predict(theta), predict(theta + math.log(2)), observed)) is None:
            break
        # The probe halves 1/κ, so that amount of it leaves 1 − amount/2 of 1/κ.
        turn = -math.log(np.clip(1 - amount / 2, math.exp(-_LONGEST_TURN), math.exp(_LONGEST_TURN)))
        theta += turn
        if abs(turn) < _SHORTEST_TURN:
            return theta
    raise InputError(
        "no uniform κ explains the data, which may have the opposite sign to what drives it: check the signs "
        "of the rates (positive injects) and of the source, or give the prior a median"
    )
