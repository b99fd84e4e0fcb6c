"""The noise level of a whole field, when nobody gave it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import jax
import numpy as np

_ORDERS = (3, 2, 1)
_FEWEST_WINDOWS = 100
_FEWEST_WHOLE = 0.2  # windows with no gap, for each reading
_FIRST_GUESS = 0.01
_STD_PER_MEDIAN = 1.4826  # of a Gaussian's absolute values
_FEWEST_SPARE = 0.05  # of the readings: an estimate of the freedom may come out above their number


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Noise:
    """`sigma` is the noise's standard deviation, and `scatter` that of the residual, misfit included.

    `source` says where sigma came from: "given", "differences", "residual" or "floor".
    """

    sigma: float
    scatter: float
    source: str
    floor: float

    @classmethod
    def before_fitting(cls, observed: np.ndarray, given: float | None, floor: float) -> Self:
        """`observed` has an RMS of one."""
        sigma = given or max(roughness(observed) or _FIRST_GUESS, floor)
        return cls(sigma, max(sigma, floor), "given" if given else "differences", floor)

    def after_fitting(self, residual: np.ndarray, freedom: float) -> Self:
        readings = np.count_nonzero(~np.isnan(residual))
        scatter = math.sqrt(np.nansum(residual**2) / max(readings - freedom, _FEWEST_SPARE * readings))
        revised = replace(self, scatter=max(scatter, self.floor))
        if self.source == "given":
            return revised
        rough = roughness(residual)
        sigma, source = (scatter, "residual") if rough is None else (rough, "differences")
        return replace(revised, sigma=max(sigma, self.floor), source=source if sigma > self.floor else "floor")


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
