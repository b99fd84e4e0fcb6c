"""The Laplace approximation: a Gaussian at the estimate, with covariance (C⁻¹ + JᵀJ)⁻¹."""

import math
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from invsolve.inference.curvature import AnyCurvature, RowBlocks, curvature_of
from invsolve.inference.estimate import Level
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.parameter_space import DenseCurvature, DenseJacobian
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointCovariance


class Posterior(NamedTuple):
    curvature: AnyCurvature
    variance: np.ndarray

    def deviations(self, count: int, seed: int) -> np.ndarray:
        """Draws about the estimate: each is a draw from the prior, less what its own noisy readings would reveal."""
        normals, root = np.random.default_rng(seed).standard_normal, placed(self.curvature.covariance.root())
        sizes = root.sizes, len(self.curvature.jacobian.scale)
        return np.array([_deviation(self.curvature, root, *jax.tree.map(normals, sizes)) for _ in range(count)])

    def level(self, ones: np.ndarray, weights: np.ndarray, dual: np.ndarray, mean_std: float) -> Level:
        """Of the unknown that `ones` marks, were its prior's mean itself known only to `mean_std`."""
        curvature, weights = self.curvature, weights / weights.sum()
        spread = np.asarray(curvature.covariance.apply(placed(weights)))
        of_mean, of_spread = (np.asarray(curvature.explain(curvature.jacobian.apply(v))) for v in (ones, spread))
        information = max(of_mean @ ones, np.finfo(float).tiny)
        variance = (weights - of_spread) @ spread + (1 - of_mean @ spread) ** 2 / (information + mean_std**-2)
        return Level(float(np.sqrt(max(variance, 0))), float(ones @ dual / np.sqrt(information)))

    def degrees_of_freedom(self, weights: np.ndarray, chosen: np.ndarray, of_prior: float, of_noise: float) -> float:
        """Of the variance of a weighted sum of the parameters, by Welch and Satterthwaite.

        One part of it comes from the noise and one from the `chosen` priors, each an estimate with its own degrees.
        """
        spread, dual = (np.asarray(part) for part in self.curvature.solve(placed(weights)))
        from_noise = float(np.sum(np.asarray(self.curvature.jacobian.apply(placed(spread))) ** 2))
        error = from_noise**2 / of_noise + float((chosen * spread) @ dual) ** 2 / of_prior
        return max(float((weights @ spread) ** 2 / error), 1.0) if error else math.inf

    def held_out_variance(self, precision: np.ndarray) -> np.ndarray:
        """The variance of each prediction over its sigma², for readings left out of the fit.

        `precision` is 1/sigma for those, and zero for the others, whose result is zero too.
        """
        if isinstance(self.curvature, DenseCurvature):
            return self.curvature.variance_of_readings(precision)
        (jacobian, covariance, factor), held = self.curvature, precision > 0
        rows = RowBlocks(replace(jacobian, scale=placed(np.asarray(jacobian.scale) + precision)))
        gram = rows.gram(covariance)
        explained = np.sum((np.asarray(factor)[:, ~held] @ gram[~held]) ** 2, axis=0)
        return held * np.maximum(np.diag(gram) - explained, 0)


def laplace(jacobian: AnyJacobian, covariance: JointCovariance) -> Posterior:
    if isinstance(jacobian, DenseJacobian):
        dense = DenseCurvature.of(jacobian, covariance)
        return Posterior(dense, np.sum(np.asarray(dense.factor) ** 2, axis=0))
    rows = RowBlocks(jacobian)
    curvature = curvature_of(jacobian, covariance, rows.gram(covariance))
    explained = rows.explained(curvature.covariance, np.asarray(curvature.factor))
    return Posterior(curvature, np.maximum(covariance.variance() - explained, 0))


@jax.jit
def _deviation(curvature: AnyCurvature, root: JointCovariance, normals: dict[str, Array], noise: Array) -> Array:
    draw = root.colour(normals)
    return draw - curvature.covariance.apply(curvature.explain(curvature.jacobian.apply(draw) + noise))
