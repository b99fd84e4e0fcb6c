"""The inverse of the Gauss–Newton Hessian C⁻¹ + JᵀJ, which is also the posterior covariance.

Woodbury's identity needs only J C Jᵀ, which is worked out a block of J's rows at a time.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import lapack

from invsolve.inference.linearise import AnyJacobian, HeldJacobian, ScaledJacobian
from invsolve.inference.loop import SolverFailure
from invsolve.inference.parameter_space import DenseCurvature, DenseJacobian
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import added_up, by_share, padded_count, placed, shares, whole
from invsolve.priors.joint import JointCovariance

_MOST_ROWS = 256
_BLOCKS_AT_ONCE = 8  # temporaries included
_CELLS_PER_BATCH = 2**16  # so that the transforms of a batch stay in a CPU's cache
_ROUNDING = 1e-14  # of the Gram matrix's trace


class RowBlocks:
    """The rows `numbers` of J, in equal blocks. They are kept if they fit, and otherwise made again on each use."""

    def __init__(self, jacobian: AnyJacobian, numbers: np.ndarray | None = None) -> None:
        numbers = np.arange(len(jacobian.scale)) if numbers is None else numbers
        self._jacobian, self._count = jacobian, len(numbers)
        room = working_bytes() // (8 * jacobian.space.cells)
        blocks = math.ceil(self._count / np.clip(room // _BLOCKS_AT_ONCE, 1, _MOST_ROWS))
        self._numbers = np.resize(numbers, (blocks, padded_count(math.ceil(self._count / blocks))))
        self._kept = [jacobian.rows(block) for block in self._numbers] if self._count <= room * shares() else None

    def __getitem__(self, block: int) -> Array:
        return self._jacobian.rows(self._numbers[block]) if self._kept is None else self._kept[block]

    def gram(self, covariance: JointCovariance) -> np.ndarray:
        """J C Jᵀ."""
        blocks, size = self._numbers.shape
        covariance, matrix = placed(covariance), np.zeros((blocks, size, blocks, size))
        for i in range(blocks):
            spread = whole(spread_rows(covariance, self[i]))
            for j in range(i + 1):
                matrix[i, :, j] = _products(spread, self[j])
                matrix[j, :, i] = matrix[i, :, j].T
        if not np.isfinite(matrix).all():
            raise SolverFailure
        return np.ascontiguousarray(matrix.reshape(blocks * size, -1)[: self._count, : self._count])

    def explained(self, covariance: JointCovariance, factor: np.ndarray) -> np.ndarray:
        """The diagonal of C Jᵀ Fᵀ F J C, for a lower triangular F."""
        blocks, size = self._numbers.shape
        mixing = np.pad(factor, (0, blocks * size - self._count)).reshape(blocks, size, blocks, size)
        total = np.zeros(self._jacobian.space.size)
        for i in range(blocks):
            rows = _mixed(None, mixing[i, :, 0], self[0])
            for j in range(1, i + 1):
                rows = _mixed(rows, mixing[i, :, j], self[j])
            total += _sum_of_squares(spread_rows(covariance, added_up(rows)))
        return total


@jax.jit
def spread_rows(covariance: JointCovariance, rows: Array) -> Array:
    """C applied to each row."""
    batch = max(_CELLS_PER_BATCH // rows[0].size, 1)
    return by_share(lambda covariance, rows: jax.lax.map(covariance.apply, rows, batch_size=batch), covariance, rows)


@jax.jit
def _products(first: Array, second: Array) -> Array:
    return whole(first @ second.T)


@jax.jit
def _mixed(total: Array | None, mixing: Array, rows: Array) -> Array:
    """Each device's term of the sum, from the rows that it holds."""
    terms = by_share(lambda _, share: share[0].T @ share[1], (), (mixing.T, rows))
    return terms + (0 if total is None else total)


@jax.jit
def _sum_of_squares(rows: Array) -> Array:
    return whole(jnp.sum(rows**2, axis=0))


class Curvature(NamedTuple):
    jacobian: ScaledJacobian | HeldJacobian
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


AnyCurvature = Curvature | DenseCurvature


def curvature_of(jacobian: AnyJacobian, covariance: JointCovariance, gram: np.ndarray | None = None) -> AnyCurvature:
    """`gram` is J C Jᵀ, if that is known. It is overwritten."""
    if isinstance(jacobian, DenseJacobian):
        return DenseCurvature.of(jacobian, covariance)
    gram = RowBlocks(jacobian).gram(covariance) if gram is None else gram
    gram[np.diag_indices_from(gram)] += 1 + _ROUNDING * np.trace(gram)
    root, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise SolverFailure
    return Curvature(jacobian, *placed((covariance, lapack.dtrtri(root, lower=True, overwrite_c=True)[0])))
