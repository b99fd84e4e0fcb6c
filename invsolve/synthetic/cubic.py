"""A synthetic case of the cubic model."""

import numpy as np

from invsolve.models.cubic_primitive import INTERIOR


def draw_cubic(n: int, noise: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """p, A and a noisy out, each n³ inside a halo, and the noise's sigma. `noise` is a fraction of out's RMS."""
    p, a = rng.uniform(1, 2, (n + 2,) * 3), rng.uniform(0.5, 1.5, (n + 2,) * 3)
    exact = (a * p**3)[INTERIOR]
    sigma = noise * float(np.sqrt(np.mean(exact**2)))
    return p, a, np.pad(exact + sigma * rng.normal(size=exact.shape), 1), sigma
