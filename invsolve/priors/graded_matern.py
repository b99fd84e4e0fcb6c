"""The Matérn covariance on cells of any widths, as a short sum of Gaussian kernels that are products over the axes.

A stated cell stands for the value at its centre. A cell of the padding stands for an average over its width, taken
with Gaussian weights of the same variance, which keeps each kernel a product and positive definite.
"""

import functools
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.priors.covariance import along_axes
from invsolve.priors.matern import UNCORRELATED, MixtureRoot, matrix_root, mixture
from invsolve.problem.grid import Grid, edges
from invsolve.problem.mesh import window

_ACCURACY = 1e-5
_POWER = 0.1  # of a Gaussian's variance: quadrature in this variable needs about the fewest terms
_WIDEST = 8.0  # correlation lengths. A cell of the padding that is wider stays at the mean


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GradedMatern:
    factors: tuple[np.ndarray, ...]  # for each axis, a matrix for each term
    margins: tuple[tuple[int, int], ...] = field(metadata={"static": True})  # how many cells stay at the mean

    @classmethod
    def of(
        cls, mesh: Grid, length: tuple[float, ...], longest: tuple[float, ...], smoothness: float, std: float
    ) -> "GradedMatern":
        """The arrays' shapes depend on `longest`, and not on `length`, so that a search for it compiles once."""
        weights, rates = _short_mixture(smoothness, float(np.min(np.divide(mesh.spacing, longest))))
        shares, rates = (std**2 * weights[:, None, None]) ** (1 / len(length)), rates[:, None, None]
        factors, margins = [], []
        for line, inner, unit, most in zip(edges(mesh), window(mesh), length, longest, strict=True):
            centres, footprint = (line[1:] + line[:-1]) / 2, np.diff(line)
            footprint[inner] = 0
            first, last = np.flatnonzero(footprint <= _WIDEST * most)[[0, -1]].tolist()
            centres, variances = centres[first : last + 1], (footprint[first : last + 1] / unit) ** 2 / 12
            blur = 1 + 2 * rates * np.add.outer(variances, variances)
            exponent = rates * (np.subtract.outer(centres, centres) / unit) ** 2 / blur
            # Subnormal numbers would slow every product.
            factors.append(shares * np.exp(-exponent) * (exponent < 2 * UNCORRELATED) / np.sqrt(blur))
            margins.append((first, len(footprint) - 1 - last))
        return cls(tuple(factors), tuple(margins))

    def apply(self, field: Array) -> Array:
        inner = field[tuple(slice(low, n - high) for n, (low, high) in zip(field.shape, self.margins, strict=True))]
        terms = jax.vmap(along_axes, (0, None))(self.factors[:-1], inner)
        return jnp.pad(jnp.tensordot(terms, self.factors[-1], ((0, 1), (0, 1))), self.margins)

    def variance(self) -> np.ndarray:
        diagonals = zip(*(np.diagonal(np.asarray(factor), 0, 1, 2) for factor in self.factors), strict=True)
        return np.pad(sum(functools.reduce(np.multiply.outer, term) for term in diagonals), self.margins)

    def terms(self) -> tuple[np.ndarray, ...]:
        """For each axis a matrix for each term, whose Kronecker products add up to C."""
        pairs = zip(self.factors, self.margins, strict=True)
        return tuple(np.pad(factor, ((0, 0), margin, margin)) for factor, margin in pairs)

    def root(self) -> MixtureRoot:
        roots = [
            [np.pad(matrix_root(matrix), (margin, (0, 0))) for matrix in np.asarray(factor)]
            for factor, margin in zip(self.factors, self.margins, strict=True)
        ]
        return MixtureRoot(list(zip(*roots, strict=True)), np.float64(0))


@functools.lru_cache(16)
def _short_mixture(smoothness: float, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The weights and rates of the shortest Gauss rule (Golub–Welsch) that matches the mixture at lags from `step`."""
    weights, rates, white = mixture(smoothness, np.array([step]))
    weights, rates = np.append(weights, white), np.append(rates, UNCORRELATED / step**2)
    bordered = np.diag([0, *rates**-_POWER])
    bordered[0, 1:] = bordered[1:, 0] = np.sqrt(weights)
    jacobi = scipy.linalg.hessenberg(bordered)[1:, 1:]
    squares = np.geomspace(step**2, step**2 + UNCORRELATED / rates.min(), 200)
    exact = weights @ np.exp(-np.outer(rates, squares))
    for count in range(1, len(weights)):
        nodes, vectors = np.linalg.eigh(jacobi[:count, :count])
        rule = vectors[0] ** 2, nodes ** (-1 / _POWER)
        if np.abs(rule[0] @ np.exp(-np.outer(rule[1], squares)) - exact).max() < _ACCURACY:
            return rule
    return weights, rates
