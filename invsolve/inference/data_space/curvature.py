"""The inverse of the Gauss–Newton Hessian C⁻¹ + JᵀJ, by Woodbury's identity. It is also the posterior covariance."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from scipy.linalg import lapack

from invsolve.inference.data_space.gram import RowBlocks
from invsolve.inference.data_space.linearise import ScaledJacobian
from invsolve.inference.loop import SolverFailure
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointCovariance

_ROUNDING = 1e-14  # of the Gram matrix's trace


class Curvature(NamedTuple):
    jacobian: ScaledJacobian
    covariance: JointCovariance
    factor: Array  # F, lower triangular, with FᵀF = (I + J C Jᵀ)⁻¹

    @jax.jit
    def solve(self, gradient: Array) -> tuple[Array, Array]:
        """(C⁻¹ + JᵀJ)⁻¹ gradient, and C⁻¹ times that."""
        dual = gradient - self.explain(self.jacobian.apply(self.covariance.apply(gradient)))
        return self.covariance.apply(dual), dual

    def explain(self, readings: Array) -> Array:
        """The w for which C w is the likeliest change in θ, given these changes in the scaled readings."""
        return self.jacobian.transposed((self.factor @ readings) @ self.factor)

    def unexplained(self) -> np.ndarray:
        """One less each reading's leverage. The leverages sum to the number of parameters that the data decides."""
        return np.sum(np.asarray(self.factor) ** 2, axis=0)


def curvature_of(jacobian: ScaledJacobian, covariance: JointCovariance, rows: RowBlocks | None = None) -> Curvature:
    gram = (rows or RowBlocks(jacobian)).gram(covariance)
    gram[np.diag_indices_from(gram)] += 1 + _ROUNDING * np.trace(gram)
    root, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise SolverFailure
    return Curvature(jacobian, *placed((covariance, lapack.dtrtri(root, lower=True, overwrite_c=True)[0])))
