"""The colours of resistivities: blue where the ground conducts, red where it resists."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm

_FADING = 0.2, 0.8  # the variance reductions at which a cell is faintest, and has its full colour
_FAINTEST = 0.12
_TAILS = 0.01  # the share of values that may lie beyond each end of a scale
_NARROWEST = 1.2  # the ratio of a scale's ends, so that rounding in uniform ground does not look like structure


def resistivity_scale(values: np.ndarray) -> ScalarMappable:
    """No colour of it is pale, so that none is mistaken for a faded one."""
    low, high = np.quantile(np.abs(values[np.isfinite(values) & (values != 0)]), [_TAILS, 1 - _TAILS])
    margin = max(1.0, np.sqrt(_NARROWEST * low / high))
    return ScalarMappable(LogNorm(low / margin, high * margin), "turbo")


def faded(colours: np.ndarray, variance_reduction: np.ndarray) -> np.ndarray:
    """Mixed with white where the data says little."""
    strength = np.interp(np.nan_to_num(variance_reduction), _FADING, [_FAINTEST, 1])
    return 1 - strength[..., None] * (1 - colours)
