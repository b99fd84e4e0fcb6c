"""The Laplace approximation: a Gaussian at the estimate, with covariance (C⁻¹ + JᵀJ)⁻¹."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from invsolve.inference.bayes.curvature import Curvature, curvature_of, finite_gram
from invsolve.inference.bayes.gram import RowBlocks
from invsolve.parallel.sharding import placed
from invsolve.physics.steady.jacobian import Jacobian
from invsolve.priors.covariance import Covariance, Root


class Posterior(NamedTuple):
    curvature: Curvature
    variance: np.ndarray

    def deviations(self, count: int, seed: int) -> np.ndarray:
        """Draws about the estimate: each is a draw from the prior, less what its own noisy readings would reveal."""
        random, root = np.random.default_rng(seed), placed(self.curvature.covariance.root())
        sizes = root.size, len(self.curvature.factor)
        return np.array([_deviation(self.curvature, root, *map(random.standard_normal, sizes)) for _ in range(count)])

    def doubt(self, precision: np.ndarray) -> np.ndarray:
        """The variance of each prediction over its sigma², for readings left out of the fit.

        `precision` is 1/sigma for those, and zero for the others.
        """
        jacobian, covariance, factor = self.curvature
        held = precision > 0
        rows = RowBlocks(replace(jacobian, scale=placed(np.asarray(jacobian.scale) + precision)))
        gram = finite_gram(rows, covariance)[:, held]
        explained = np.sum((np.asarray(factor)[:, ~held] @ gram[~held]) ** 2, axis=0)
        return np.maximum(np.diag(gram[held]) - explained, 0)


def laplace(jacobian: Jacobian, covariance: Covariance) -> Posterior:
    rows = RowBlocks(jacobian)
    curvature = curvature_of(jacobian, covariance, rows)
    explained = rows.explained(curvature.covariance, np.asarray(curvature.factor))
    return Posterior(curvature, np.maximum(covariance.variance() - explained, 0))


@jax.jit
def _deviation(curvature: Curvature, root: Root, normals: Array, noise: Array) -> Array:
    draw = root.colour(normals)
    return draw - curvature.covariance.apply(curvature.explain(curvature.jacobian.apply(draw) + noise))
