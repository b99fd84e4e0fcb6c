"""Readings that stand out from the others."""

import numpy as np

_USUAL_SHARE = 0.9
_STD_PER_MEDIAN = 1.4826  # of a Gaussian's absolute values


def outlier_scores(values: np.ndarray, is_difference: np.ndarray) -> np.ndarray:
    """How far each lies from the median, over the distance that holds most. Differences are judged apart."""
    ratios = np.zeros(len(values))
    for group in (is_difference, ~is_difference):
        if group.any():
            distances = np.abs(values[group] - np.median(values[group]))
            if usual := np.quantile(distances, _USUAL_SHARE, method="lower"):
                ratios[group] = distances / usual
    return ratios


def repeats(*columns: np.ndarray) -> np.ndarray:
    """The rows that equal an earlier one in all these columns."""
    repeated = np.ones(len(columns[0]), bool)
    repeated[np.unique(np.column_stack(columns), axis=0, return_index=True)[1]] = False
    return repeated


def robust_std(residuals: np.ndarray) -> float:
    """The standard deviation about zero, which a few outliers do not move."""
    return _STD_PER_MEDIAN * float(np.median(np.abs(residuals)))
