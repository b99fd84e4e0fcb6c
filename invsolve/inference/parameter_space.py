"""Dense algebra for a few parameters with independent priors. Its work grows only linearly with the readings.

It also keeps its digits under a very wide prior, which Woodbury's identity does not.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import lapack

from invsolve.inference.forward import Jacobian
from invsolve.inference.loop import SolverFailure
from invsolve.parallel.sharding import placed, whole
from invsolve.priors.joint import JointCovariance
from invsolve.priors.space import Space

_VALUES_PER_BATCH = 2**18  # of an unknown, in all the columns that are worked out together
_READINGS_PER_BLOCK = 2048  # so that a block stays in a CPU's cache
_ROUNDING = 1e-14


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseJacobian:
    """A `ScaledJacobian` that holds J itself."""

    columns: Array  # Jᵀ
    space: Space
    scale: Array

    @classmethod
    def of(cls, jacobian: Jacobian, space: Space, scale: Array) -> Self:
        return cls(_columns(jacobian, space), space, scale)

    @jax.jit
    def apply(self, change: Array) -> Array:
        return self.scale * (change @ self.columns)

    @jax.jit
    def transposed(self, weights: Array) -> Array:
        return self.columns @ (self.scale * weights)

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        return self.scale[numbers, None] * self.columns[:, numbers].T

    def compressed(self, residuals: np.ndarray | None = None) -> tuple["DenseJacobian", np.ndarray]:
        """J and the scaled residuals, rotated into the span of J's columns: a square J with the same JᵀJ and Jᵀr."""
        products = _products(self, residuals)
        norms = np.sqrt(np.diag(products)[:-1])
        inverse = 1 / np.where(norms > 0, norms, np.inf)
        values, vectors = np.linalg.eigh(products[:-1, :-1] * np.outer(inverse, inverse))
        singular = np.sqrt(values * (values > _ROUNDING * values[-1]))
        rotated = (inverse * products[-1, :-1]) @ vectors / np.where(singular > 0, singular, np.inf)
        return DenseJacobian(
            placed(norms[:, None] * vectors * singular), self.space, placed(np.ones(len(norms)))
        ), rotated


@jax.jit
def _columns(jacobian: Jacobian, space: Space) -> Array:
    """One unknown at a time, so that the model's work for the others is done only once in a batch."""
    zeros = space.split(jnp.zeros(space.size))

    def of(name: str, cells: int) -> Array:
        part = zeros[name]

        def column(number: Array) -> Array:
            unit = (jnp.arange(part.size) == number).astype(part.dtype).reshape(part.shape)
            return jacobian.apply(space.unknowns(space.joined(zeros | {name: unit})) | others)

        others = {other: value for other, value in space.unknowns(jnp.zeros(space.size)).items() if other != name}
        if part.size == 1:
            return column(jnp.zeros((), int))[None]
        batch = 1 if cells > part.size else min(part.size, _VALUES_PER_BATCH // cells)
        return jax.lax.map(column, jnp.arange(part.size), batch_size=batch if batch > 1 else None)

    return whole(
        jnp.concatenate([of(name, math.prod(shape)) for name, shape in zip(space.names, space.shapes, strict=True)])
    )


def _products(jacobian: DenseJacobian, residuals: np.ndarray | None) -> np.ndarray:
    """Between the scaled columns, and the residuals as one more."""
    columns, scale = np.asarray(jacobian.columns), np.asarray(jacobian.scale)
    residuals, total = np.zeros(len(scale)) if residuals is None else residuals, np.zeros((len(columns) + 1,) * 2)
    for begin in range(0, len(scale), _READINGS_PER_BLOCK):
        part = slice(begin, begin + _READINGS_PER_BLOCK)
        block = np.vstack([columns[:, part] * scale[part], residuals[part]])
        total += block @ block.T
    if not np.isfinite(total).all():
        raise SolverFailure
    return total


class DenseCurvature(NamedTuple):
    """A `Curvature` for a diagonal C."""

    jacobian: DenseJacobian
    covariance: JointCovariance
    factor: Array  # F, with FᵀF = (C⁻¹ + JᵀJ)⁻¹
    prior_variance: Array

    @classmethod
    def of(cls, jacobian: DenseJacobian, covariance: JointCovariance) -> Self:
        std = np.sqrt(covariance.variance())
        hessian = _products(jacobian, None)[:-1, :-1] * np.outer(std, std)
        hessian[np.diag_indices_from(hessian)] += 1 + _ROUNDING * np.diag(hessian)
        root, failed = lapack.dpotrf(hessian, lower=True)
        if failed:
            raise SolverFailure
        return cls(jacobian, *placed((covariance, lapack.dtrtri(root, lower=True)[0] * std, std**2)))

    @jax.jit
    def solve(self, gradient: Array) -> tuple[Array, Array]:
        change = (self.factor @ gradient) @ self.factor
        return change, change / self.prior_variance

    def explain(self, readings: Array) -> Array:
        return self.solve(self.jacobian.transposed(readings))[1]

    def unexplained(self) -> np.ndarray:
        variance = np.sum((np.asarray(self.factor) @ np.asarray(self.jacobian.columns)) ** 2, axis=0)
        return np.maximum(1 - np.asarray(self.jacobian.scale) ** 2 * variance, 0)
