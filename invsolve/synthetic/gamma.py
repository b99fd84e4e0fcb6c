"""Synthetic samples of a gamma distribution, and arguments for timing its log density."""

import numpy as np


def draw_samples(count: int, rng: np.random.Generator) -> tuple[tuple[float, float], np.ndarray]:
    """A true (k, θ), and samples from it."""
    k, theta = rng.uniform(1, 5), rng.uniform(0.5, 2)
    return (k, theta), rng.gamma(k, theta, count)


def draw_arguments(count: int, rng: np.random.Generator, dtype: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, k and θ from a random mean and rate, so that k reaches down to 1e-6."""
    rate, mean = np.abs(rng.standard_normal((2, count), np.dtype(dtype))) + 0.001
    return 1 - rng.random(count, np.dtype(dtype)), mean * rate, 1 / rate
