"""The noise level, when nobody gave it."""

import math

import numpy as np

_ORDERS = (3, 2, 1)
_FEWEST_WINDOWS = 100
_FEWEST_WHOLE = 0.2  # windows with no gap, for each reading
_STD_PER_MEDIAN = 1.4826  # of a Gaussian's absolute values


def robust_std(residuals: np.ndarray) -> float:
    """The standard deviation about zero, which a few outliers do not move."""
    return _STD_PER_MEDIAN * float(np.median(np.abs(residuals)))


def roughness(field: np.ndarray) -> float | None:
    """The standard deviation of the independent noise on a smooth field, or None if gaps leave too little.

    Third differences along every axis cancel whatever is smooth, a poor fit included. So chi² with
    this sigma is a real test of the fit. Scattered gaps spoil most wide windows; then lower orders serve.
    """
    plenty = _FEWEST_WHOLE * np.count_nonzero(~np.isnan(field))
    for order in _ORDERS:
        differences = field
        for axis in range(field.ndim):
            differences = np.diff(differences, order, axis)
        windows = differences[~np.isnan(differences)]
        if len(windows) >= _FEWEST_WINDOWS and (len(windows) >= plenty or order == _ORDERS[-1]):
            return float(np.sqrt(np.mean(windows**2) / math.comb(2 * order, order) ** field.ndim))
    return None
