"""Time without stepping.

A well switched on at 0 gives (1 − e^(−λt))/λ in the mode that decays at the rate λ, and a steady solve with the
shift s gives 1/(λ + s). Weights that make the one from the others, for every λ at once, serve any medium.
"""

import math
from collections.abc import Callable

import numpy as np

_LEAST, _GREATEST = 1.0, 20.0  # shifts, over the longest and the shortest time
_PER_DECADE, _FEWEST = 5, 8
_BEYOND = 1e4  # how far the fitted rates reach past the shifts
_RATES_PER_DECADE, _TIMES_PER_DECADE = 8, 10
_RIDGE = {"float64": 1e-8, "float32": 1e-5}  # large weights would magnify the solves' error


def choose_shifts(lags: np.ndarray) -> np.ndarray:
    """For these times since a switch. Only their span matters."""
    first, last = lags.min(), lags.max()
    return np.geomspace(_LEAST / last, _GREATEST / first, _FEWEST + round(_PER_DECADE * math.log10(last / first)))


def step_weights(shifts: np.ndarray, dtype: str) -> Callable[[np.ndarray], np.ndarray]:
    """From times since a well was switched on to a column of weights for each. They are zero at a time of 0."""
    from scipy.interpolate import CubicSpline  # slow to import

    rates = np.append(0, _spaced(shifts[0] / _BEYOND, shifts[-1] * _BEYOND, _RATES_PER_DECADE))
    times = _spaced(_GREATEST / shifts[-1] / 1.5, 1.5 * _LEAST / shifts[0], _TIMES_PER_DECADE)
    spline = CubicSpline(np.log(times), [_fitted(shifts, rates, time, _RIDGE[dtype]) for time in times])
    return lambda lags: (lags > 0) * spline(np.log(np.clip(lags, times[0], times[-1]))).T


def _fitted(shifts: np.ndarray, rates: np.ndarray, time: float, ridge: float) -> np.ndarray:
    """By least squares in the relative error."""
    response = np.divide(-np.expm1(-rates * time), rates, out=np.full(len(rates), time), where=rates > 0)
    matrix = 1 / (response[:, None] * (rates[:, None] + shifts))
    norms = np.linalg.norm(matrix, axis=0)
    left, values, right = np.linalg.svd(matrix / norms, full_matrices=False)
    return (left.sum(axis=0) * values / (values**2 + ridge**2)) @ right / norms


def _spaced(low: float, high: float, per_decade: int) -> np.ndarray:
    return np.geomspace(low, high, math.ceil(per_decade * math.log10(high / low)) + 1)
