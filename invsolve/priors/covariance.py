"""Covariances C of the parameters, as products with C and with a square root L, where C = L Lᵀ."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.problem.grid import Grid


class Root(Protocol):
    @property
    def size(self) -> int:
        """How many independent unit normals make one draw."""

    def colour(self, normals: Array) -> Array:
        """L z."""


class Covariance(Protocol):
    """A pytree. `variance` and `root` are for the host, not for compiled code."""

    def apply(self, field: Array) -> Array: ...

    def variance(self) -> np.ndarray: ...

    def root(self) -> Root: ...


def along_axes(matrices: Sequence[Any], field: Array) -> Array:
    for matrix in matrices:
        field = jnp.tensordot(field, matrix, (0, 1))
    return field


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Independent:
    std: np.float64
    shape: tuple[int, ...] = field(metadata={"static": True})

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def apply(self, field: Array) -> Array:
        return self.std**2 * field

    def colour(self, normals: Array) -> Array:
        return self.std * normals.reshape(self.shape)

    def variance(self) -> np.ndarray:
        return np.full(self.shape, float(self.std) ** 2)

    def root(self) -> Root:
        return self


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Cosines:
    """Diagonal in the modes of the Laplacian with no flux through the edge of the box."""

    bases: tuple[np.ndarray, ...]
    variances: np.ndarray

    @property
    def size(self) -> int:
        return self.variances.size

    def apply(self, field: Array) -> Array:
        return along_axes(self.bases, self.variances * along_axes([basis.T for basis in self.bases], field))

    def colour(self, normals: Array) -> Array:
        return along_axes(self.bases, jnp.sqrt(self.variances) * normals.reshape(self.variances.shape))

    def variance(self) -> np.ndarray:
        return np.asarray(along_axes([basis**2 for basis in self.bases], jnp.asarray(self.variances)))

    def root(self) -> Root:
        return self


def cosine_modes(grid: Grid) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Each axis's orthonormal modes, as columns, and the eigenvalue under −Δ of each product of them."""
    bases, eigenvalues = [], []
    for n, h in zip(grid.shape, grid.spacing, strict=True):
        basis = np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, np.arange(n)))
        bases.append(basis / np.linalg.norm(basis, axis=0))
        eigenvalues.append((2 / h * np.sin(np.pi / (2 * n) * np.arange(n))) ** 2)
    return tuple(bases), functools.reduce(np.add.outer, eigenvalues)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Balanced:
    """A covariance, or its root, given that Σ `weights` · θ cannot change."""

    inner: Any
    weights: np.ndarray
    gain: np.ndarray  # C weights / (weightsᵀ C weights)

    @classmethod
    def of(cls, inner: Covariance, weights: np.ndarray) -> "Balanced":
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

    def root(self) -> Root:
        return Balanced(self.inner.root(), self.weights, self.gain)

    def _held(self, field: Array) -> Array:
        return field - self.gain * jnp.vdot(self.weights, field)
