"""Covariances C of the parameters, as products with C and with a square root L, where C = L Lᵀ."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array
from numpy.typing import ArrayLike

from invsolve.problem.grid import Grid, cell_volume, is_graded, widths


class Covariance(Protocol):
    """A pytree. `variance` and `root` are for the host, not for compiled code."""

    def apply(self, field: Array) -> Array: ...

    def variance(self) -> np.ndarray: ...

    def root(self) -> Any:
        """L, a pytree with `colour(z)` for L z, in NumPy or JAX, and the `size` of z."""


def along_axes(matrices: Sequence[Any], field: Any) -> Any:
    for matrix in matrices:
        field = (jnp if isinstance(field, Array) else np).tensordot(field, matrix, (0, 1))
    return field


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Diagonal:
    """Independent amplitudes of the products of a basis for each axis. With no `bases`, of the parameters."""

    bases: tuple[np.ndarray, ...]
    variances: np.ndarray

    @property
    def size(self) -> int:
        return self.variances.size

    def apply(self, field: Array) -> Array:
        return along_axes(self.bases, self.variances * along_axes([basis.T for basis in self.bases], field))

    def solve(self, field: np.ndarray) -> np.ndarray:
        inverses = [np.linalg.inv(basis) for basis in self.bases]
        return along_axes([each.T for each in inverses], along_axes(inverses, field) / np.asarray(self.variances))

    def colour(self, normals: Array) -> Array:
        return along_axes(self.bases, self.variances**0.5 * normals.reshape(self.variances.shape))

    def variance(self) -> np.ndarray:
        return along_axes([basis**2 for basis in self.bases], self.variances)

    def root(self) -> Self:
        return self


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Offset:
    """One amount that is added to every parameter: the doubt about a prior's mean."""

    std: np.ndarray  # the same for each parameter
    size = 1

    def apply(self, field: Array) -> Array:
        return self.std * jnp.vdot(self.std, field)

    def colour(self, normals: Array) -> Array:
        return self.std * normals[0]

    def variance(self) -> np.ndarray:
        return self.std**2

    def root(self) -> Self:
        return self


def laplacian_modes(grid: Grid, units: ArrayLike = 1.0) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Each axis's modes of −Δ with no flux through the edge, as columns, and the eigenvalue of each product of them.

    They are orthonormal when each cell counts by its relative volume. Distance along each axis is in its `units`.
    """
    lines = (tuple(width) for width in widths(grid))
    axes = map(_graded_modes, lines) if is_graded(grid) else map(_cosine_modes, grid.shape, grid.spacing)
    bases, eigenvalues = zip(*axes, strict=True)
    squares = np.broadcast_to(units, len(bases)) ** 2
    return bases, functools.reduce(np.add.outer, map(np.multiply, squares, eigenvalues))


def whittle_matern(grid: Grid, length: tuple[float, ...], smoothness: float, std: float) -> Diagonal:
    """Matérn's spectrum in the modes of the Laplacian. It is many times cheaper than the covariance itself.

    The grid's edges are mirrors, so within a length of one the variance rises to twice std².
    """
    units, power = np.divide(length, math.sqrt(2 * smoothness)), smoothness + len(length) / 2
    bases, eigenvalues = laplacian_modes(grid, units)
    peak = np.prod(math.sqrt(4 * math.pi) * units) * math.exp(math.lgamma(power) - math.lgamma(smoothness))
    return Diagonal(bases, std**2 * peak / cell_volume(grid) * (1 + eigenvalues) ** -power)


def _cosine_modes(n: int, h: float) -> tuple[np.ndarray, np.ndarray]:
    basis = np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, np.arange(n)))
    return basis / np.linalg.norm(basis, axis=0), (2 / h * np.sin(np.pi / (2 * n) * np.arange(n))) ** 2


@functools.lru_cache(6)
def _graded_modes(line: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """By the singular values of the gradient: the Laplacian's own small eigenvalues would drown in its large ones."""
    width = np.array(line)
    gradient = np.diff(np.diag(width**-0.5), axis=0) / np.sqrt((width[1:, None] + width[:-1, None]) / 2)
    _, values, vectors = scipy.linalg.svd(np.vstack([gradient, np.zeros(len(width))]))
    return vectors.T * np.sqrt(width.min() / width[:, None]), values**2


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Balanced:
    """A covariance, or its root, given that Σ `weights` · θ cannot change."""

    inner: Any
    weights: np.ndarray
    gain: np.ndarray  # C weights / (weightsᵀ C weights)

    @classmethod
    def of(cls, inner: Covariance, weights: np.ndarray) -> Self:
        spread = np.asarray(inner.apply(jnp.asarray(weights)))
        return cls(inner, weights, spread / np.vdot(weights, spread))

    @property
    def size(self) -> int:
        return self.inner.size

    def apply(self, field: Array) -> Array:
        return self._held(self.inner.apply(field))

    def colour(self, normals: Array) -> Array:
        return self._held(self.inner.colour(normals))

    def variance(self) -> np.ndarray:
        return self.inner.variance() - np.asarray(self.gain * self.inner.apply(jnp.asarray(self.weights)))

    def root(self) -> Self:
        return type(self)(self.inner.root(), self.weights, self.gain)

    def _held(self, field: Array) -> Array:
        return field - self.gain * (self.weights * field).sum()
