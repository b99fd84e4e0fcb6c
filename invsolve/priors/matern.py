"""The Matérn covariance on an even grid.

It is a mixture of Gaussian kernels, k(r) = E exp(−ν r² / 2s) with s ~ Gamma(ν), and each of those is a product
over the axes. Products with C go by FFT at twice the grid's size, which is exact. The square root comes from
the one-dimensional factors, since the FFT's own has negative eigenvalues at long correlation lengths.
"""

import functools
import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.priors.covariance import along_axes

_NEGLIGIBLE = 1e-13
UNCORRELATED = 30  # exp(−30): a Gaussian this narrow does not reach the next cell


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Matern:
    std: np.float64
    smoothness: np.float64
    steps: np.ndarray  # each axis's spacing over its correlation length
    spectrum: np.ndarray
    shape: tuple[int, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, shape: tuple[int, ...], steps: np.ndarray, smoothness: float, std: float) -> "Matern":
        weights, rates, white = mixture(smoothness, steps)
        lines = []
        for period, step in zip(_periods(shape), steps, strict=True):
            lags = np.minimum(np.arange(period), period - np.arange(period)) * step
            lines.append(np.fft.fft(np.exp(-np.outer(rates, lags**2))).real)
        leading = functools.reduce(lambda total, line: np.einsum("t...,ti->t...i", total, line), lines[:-1], weights)
        spectrum = np.tensordot(leading, lines[-1][:, : lines[-1].shape[1] // 2 + 1], (0, 0))
        return cls(np.float64(std), np.float64(smoothness), steps, std**2 * (spectrum + white), shape)

    def apply(self, field: Array) -> Array:
        # One axis at a time, so that the padding's zeros are not transformed.
        *periods, last = _periods(self.shape)
        waves = jnp.fft.rfft(field, last)
        for axis, period in reversed(list(enumerate(periods))):
            waves = jnp.fft.fft(waves, period, axis)
        waves *= self.spectrum
        for axis in range(len(periods)):
            waves = jax.lax.slice_in_dim(jnp.fft.ifft(waves, axis=axis), 0, self.shape[axis], axis=axis)
        return jnp.fft.irfft(waves, last)[..., : self.shape[-1]]

    def variance(self) -> np.ndarray:
        return np.full(self.shape, float(self.std) ** 2)

    def terms(self) -> tuple[np.ndarray, ...]:
        """For each axis a matrix for each term, whose Kronecker products add up to C."""
        weights, rates, white = mixture(float(self.smoothness), self.steps)
        shares, factors = (self.std**2 * np.append(weights, white)) ** (1 / len(self.shape)), []
        for n, step in zip(self.shape, self.steps, strict=True):
            exponents = np.outer(rates, (np.arange(n) * step) ** 2)
            # Subnormal numbers would slow every product.
            lines = shares[:, None] * np.vstack([np.exp(-exponents) * (exponents < 2 * UNCORRELATED), np.eye(1, n)])
            factors.append(lines[:, np.abs(np.subtract.outer(np.arange(n), np.arange(n)))])
        return tuple(factors)

    def root(self) -> "MixtureRoot":
        steps, std = np.asarray(self.steps), float(self.std)
        weights, rates, white = mixture(float(self.smoothness), steps)
        terms = [
            tuple(
                _gaussian_root(n, rate * step**2) * (std**2 * weight) ** (0.5 / len(steps))
                for n, step in zip(self.shape, steps, strict=True)
            )
            for weight, rate in zip(weights, rates, strict=True)
        ]
        return MixtureRoot(terms, np.float64(std * math.sqrt(white)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MixtureRoot:
    terms: list[tuple[np.ndarray, ...]]
    white: np.float64

    @property
    def size(self) -> int:
        cells = math.prod(len(factor) for factor in self.terms[0])
        return cells + sum(math.prod(factor.shape[1] for factor in term) for term in self.terms)

    def colour(self, normals: Array) -> Array:
        shapes = [[factor.shape[1] for factor in term] for term in self.terms]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        *parts, rest = (jnp if isinstance(normals, Array) else np).split(normals, ends)
        fields = [along_axes(term, z.reshape(shape)) for term, z, shape in zip(self.terms, parts, shapes, strict=True)]
        return sum(fields, self.white * rest.reshape(fields[0].shape))


def mixture(smoothness: float, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """k(r) = Σ weight · exp(−rate · r²) + white · (r = 0), by the trapezoid rule in ln s. It is good to 1e-6."""
    pace = min(0.6, 0.7 / math.sqrt(smoothness))
    s = (35 + 3 * smoothness) * np.exp(-pace * np.arange(math.ceil((12 + 35 / smoothness) / pace)))
    weights = np.exp(smoothness * np.log(s) - s - math.lgamma(smoothness))
    weights, rates = weights / weights.sum(), smoothness / (2 * s)
    kept = (rates * steps.min() ** 2 < UNCORRELATED) & (weights > _NEGLIGIBLE)
    kept[weights.argmax()] = True
    return weights[kept], rates[kept], float(weights[~kept].sum())


def _gaussian_root(n: int, rate: float) -> np.ndarray:
    return matrix_root(np.exp(-rate * np.subtract.outer(np.arange(n), np.arange(n)) ** 2))


def matrix_root(matrix: np.ndarray) -> np.ndarray:
    """L with L Lᵀ = `matrix`, and as few columns as its rank."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values >= _NEGLIGIBLE * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def _periods(shape: tuple[int, ...]) -> list[int]:
    """For each axis the least length with only small prime factors in which no lag wraps round."""
    smooth = sorted(2**a * 3**b * 5**c for a in range(1, 18) for b in range(4) for c in range(3))
    return [next(period for period in smooth if period >= 2 * n - 2) for n in shape]
