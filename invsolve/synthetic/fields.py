"""Random true fields on the unit square. A seed gives the same function on every grid."""

from collections.abc import Callable

import numpy as np

_CORRELATION_LENGTH = 0.1
_WAVES = 256


def draw_field(kind: str, seed: int, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The field at every pair of the coordinates `y` and `x`."""
    generators: dict[str, Callable[..., np.ndarray]] = {
        "bumps": _bumps,
        "random": _random,
        "inclusions": _inclusions,
    }
    return generators[kind](np.random.default_rng([seed, 0]), y[:, None], x[None, :])


def _features(rng: np.random.Generator) -> np.ndarray:
    """Rows of (y, x, height) for three to five features of both signs, clear of the edge and of each other."""
    count = int(rng.integers(3, 6))
    while True:
        centres = rng.uniform(0.2, 0.8, (count, 2))
        distances = np.linalg.norm(centres[:, None] - centres, axis=-1)
        if distances[np.triu_indices(count, 1)].min() > 0.2:
            signs = np.concatenate([[1, -1], rng.choice([1, -1], count - 2)])
            return np.column_stack([centres, signs * rng.uniform(0.5, 1.0, count)])


def _bumps(rng: np.random.Generator, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    field = np.zeros((y.size, x.size))
    for centre_y, centre_x, height in _features(rng):
        width = rng.uniform(0.05, 0.1)
        field += height * np.exp(-(((y - centre_y) / width) ** 2) / 2) * np.exp(-(((x - centre_x) / width) ** 2) / 2)
    return field


def _inclusions(rng: np.random.Generator, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Discs and squares with sharp edges."""
    field = np.zeros((y.size, x.size))
    for centre_y, centre_x, height in _features(rng):
        distance = np.hypot if rng.random() < 0.5 else np.maximum
        field[distance(np.abs(y - centre_y), np.abs(x - centre_x)) < rng.uniform(0.06, 0.12)] = height
    return field


def _random(rng: np.random.Generator, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A Gaussian random field of standard deviation 0.5 and Gaussian covariance, as a sum of plane waves."""
    along_y, along_x = rng.normal(0, 1 / _CORRELATION_LENGTH, (2, _WAVES))
    amplitudes = [1, 1j] @ rng.normal(0, 0.5 / np.sqrt(_WAVES), (2, _WAVES))
    return ((amplitudes * np.exp(1j * y * along_y)) @ np.exp(1j * along_x[:, None] * x)).real
