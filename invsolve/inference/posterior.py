"""The Laplace approximation: a Gaussian at the estimate, with covariance (C⁻¹ + JᵀJ)⁻¹."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.curvature import AnyCurvature, Curvature, RowBlocks, curvature_of, spread_rows
from invsolve.inference.linearise import AnyJacobian, ProjectedJacobian
from invsolve.inference.low_rank import Compression, compressed
from invsolve.inference.parameter_space import DenseCurvature, DenseJacobian
from invsolve.inference.projection import explained, projection
from invsolve.parallel.sharding import placed, whole
from invsolve.priors.joint import JointCovariance

_READINGS_AT_ONCE = 2048
_NEGLIGIBLE = 0.1  # of one reading's noise variance: what the modes that are left out may add to all of them together


class Posterior(NamedTuple):
    """With a `compression`, the curvature and the `rows` are those of its sums. In parameter space there are none."""

    curvature: AnyCurvature
    rows: RowBlocks | None = None
    compression: Compression | None = None
    spread: RowBlocks | None = None  # J C, if it is kept

    def variance(self) -> np.ndarray:
        covariance, factor = self.curvature.covariance, np.asarray(self.curvature.factor)
        if self.rows is None:
            return np.sum(factor**2, axis=0)
        if isinstance(jacobian := self.curvature.jacobian, ProjectedJacobian):
            return np.maximum(covariance.variance() - np.asarray(explained(jacobian, self.curvature.factor)), 0)
        return np.maximum(covariance.variance() - self.rows.explained(covariance, factor, self.spread), 0)

    def variance_of(self, gradients: Array) -> np.ndarray:
        """Of the quantities that have these rows as their gradients."""
        factor = np.asarray(self.curvature.factor)
        if self.rows is None:
            return np.sum((factor @ np.asarray(copied(gradients)).T) ** 2, axis=0)
        spread = whole(spread_rows(self.curvature.covariance, gradients))
        told = np.sum((factor @ self.rows.products(spread)) ** 2, axis=0)
        return np.maximum(np.asarray(row_products(gradients, spread)) - told, 0)

    def leverage(self) -> np.ndarray:
        """How far each reading pulls its own prediction, from 0 to 1."""
        if self.compression is None:
            return 1 - self.curvature.unexplained()
        _, factor, basis, _ = self.compression
        parts = np.array_split(basis, math.ceil(basis.shape[1] / _READINGS_AT_ONCE), axis=1)
        return np.concatenate([np.sum(part**2 - (factor @ part) ** 2, axis=0) for part in parts]).clip(0)

    def deviation(self, draw: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        """A draw about the estimate: one from the prior, less what its own noisy readings would reveal."""
        errors = noise * random.standard_normal(len(self.curvature.jacobian.scale))
        return np.asarray(_deviation(self.curvature, *placed((draw, errors))))

    def leading(self, count: int, readings: np.ndarray) -> tuple[Array, np.ndarray]:
        """The rows of J for about the `count` most telling sums of the readings, and those sums of `readings`.

        With no more readings than that, each is its own sum.
        """
        assert self.rows
        factor, random = np.asarray(self.curvature.factor), np.random.default_rng(0)
        basis = np.eye(len(factor)) if len(factor) <= count else random.standard_normal((len(factor), count))
        for _ in range(0 if len(factor) <= count else 2):  # subspace iteration on I + J C Jᵀ
            inner = scipy.linalg.solve_triangular(factor, basis, "T", lower=True, check_finite=False)
            basis = np.linalg.qr(scipy.linalg.solve_triangular(factor, inner, lower=True, check_finite=False))[0]
        rows, sums = (
            self.rows.combined(basis.T),
            readings if self.compression is None else self.compression.basis @ readings,
        )
        return rows, np.pad(sums @ basis, (0, len(rows) - basis.shape[1]))


def laplace(jacobian: AnyJacobian, covariance: JointCovariance) -> Posterior:
    if isinstance(jacobian, DenseJacobian):
        return Posterior(DenseCurvature.of(jacobian, covariance))
    if found := projection(jacobian, covariance, _NEGLIGIBLE):
        return Posterior(found, RowBlocks(found.jacobian))
    rows = RowBlocks(jacobian)
    spread = rows.spread(covariance)
    return Posterior(curvature_of(jacobian, covariance, rows.gram(covariance, spread)), rows, spread=spread)


def low_rank(jacobian: AnyJacobian, covariance: JointCovariance, pause: Callable[[], bool]) -> Posterior:
    """It needs only products with J."""
    sums = compressed(jacobian, covariance, pause)
    return Posterior(Curvature(sums.jacobian, *placed((covariance, sums.factor))), RowBlocks(sums.jacobian), sums)


@jax.jit
def row_products(first: Array, second: Array) -> Array:
    return whole(jnp.einsum("ij,ij->i", first, second))


@jax.jit
def copied(rows: Array) -> Array:
    """To every device."""
    return whole(rows)


@jax.jit
def _deviation(curvature: AnyCurvature, draw: Array, noise: Array) -> Array:
    return draw - curvature.covariance.apply(curvature.explain(curvature.jacobian.apply(draw) + noise))
