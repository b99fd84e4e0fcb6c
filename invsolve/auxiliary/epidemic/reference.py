"""The epidemic's solution on a grid, which shares only the constants with the networks'."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from invsolve.auxiliary.epidemic.model import ALPHA, BETA, C_I, C_R, N_I, PI_1, PI_2, PI_3, PI_D, PI_R, VARTHETA, W, X

_SETTLED = 1e-5  # the largest change of c in an iteration
_MOST_ITERATIONS = 5000


def grid_policy(points: int = 81) -> Callable[[np.ndarray], np.ndarray]:
    """Consumption as a function of states, by iterating the two equations on an (S, I) grid. R enters neither."""
    axes = np.linspace(0, 1, points), np.linspace(0, 1, points) ** 3  # V is steep where I is small
    s, i = np.meshgrid(*axes, indexing="ij")

    def interpolated(values: np.ndarray) -> RegularGridInterpolator:
        return RegularGridInterpolator(axes, values, bounds_error=False, fill_value=None)

    c, value = np.full(s.shape, C_R), np.full(s.shape, W)
    for _ in range(_MOST_ITERATIONS):
        tau = (PI_1 * C_I * c + PI_2 * N_I * c / ALPHA + PI_3) * i
        ahead = interpolated(value)((s - tau * s, (1 - PI_R - PI_D) * i + tau * s))
        value = np.log(c) - VARTHETA * (c / ALPHA) ** 2 / 2 + BETA * ((1 - tau) * ahead + tau * X)
        # The Euler equation is a quadratic in hours: ϑn² + price·n − 1 = 0.
        price = BETA * (ahead - X) * (PI_2 * N_I + ALPHA * PI_1 * C_I) * i
        previous, c = c, 2 * ALPHA / (price + np.sqrt(price**2 + 4 * VARTHETA))
        if np.abs(c - previous).max() < _SETTLED:
            return lambda states: interpolated(c)(states[:, :2])
    raise RuntimeError("the iteration on the epidemic's grid did not settle")
