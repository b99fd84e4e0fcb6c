"""The inverse of the Gauss–Newton Hessian C⁻¹ + JᵀJ, which is also the posterior covariance.

Woodbury's identity needs only J C Jᵀ, which is worked out a block of J's rows at a time.
"""

import copy
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import lapack

from invsolve.inference.linearise import AnyJacobian, CompressedJacobian
from invsolve.inference.loop import SolverFailure
from invsolve.inference.parameter_space import DenseCurvature, DenseJacobian
from invsolve.parallel.memory import batch_size, working_bytes
from invsolve.parallel.products import inner_products
from invsolve.parallel.sharding import added_up, by_share, padded_count, placed, shares, whole
from invsolve.priors.joint import JointCovariance

_MOST_ROWS = 256
_BLOCKS_AT_ONCE = 8  # temporaries included
_ROUNDING = 1e-14  # of the Gram matrix's trace
_FEWEST_SKETCHED = 2 * _MOST_ROWS  # readings
_MOST_DECIDED = 1 / 4  # of a sketch's sums


class RowBlocks:
    """The rows `numbers` of J, in equal blocks. They are kept if they fit, and otherwise made again on each use."""

    def __init__(
        self, jacobian: AnyJacobian | CompressedJacobian, numbers: np.ndarray | None = None, keeps: bool = True
    ) -> None:
        numbers = np.arange(len(jacobian.scale)) if numbers is None else numbers
        self._count, self._may_keep_twice = len(numbers), False
        if isinstance(jacobian, CompressedJacobian):
            self._numbers = numbers.reshape(len(jacobian.blocks), -1)
            self._block: Callable[[int], Array] = jacobian.blocks.__getitem__
            return
        room = working_bytes() // (8 * jacobian.space.cells)
        blocks = math.ceil(self._count / np.clip(room // _BLOCKS_AT_ONCE, 1, _MOST_ROWS))
        self._numbers = table = np.resize(numbers, (blocks, padded_count(math.ceil(self._count / blocks))))
        self._block = lambda block: jacobian.rows(table[block])
        if keeps and self._count <= room * shares():
            self._block, self._may_keep_twice = functools.cache(self._block), 2 * self._count <= room * shares()

    @property
    def size(self) -> int:
        """Of a block."""
        return self._numbers.shape[1]

    def __getitem__(self, block: int) -> Array:
        return self._block(block)

    def each(self, function: Callable[[Array], np.ndarray]) -> np.ndarray:
        """One value for each row, from a function of a block. No block is kept for this."""
        block = getattr(self._block, "__wrapped__", self._block)
        return np.concatenate([function(block(i)) for i in range(len(self._numbers))])[: self._count]

    def products(self, vectors: Array) -> np.ndarray:
        """J times each of them, as columns."""
        return np.hstack([products(vectors, self[i]) for i in range(len(self._numbers))]).T[: self._count]

    def combined(self, mixing: np.ndarray) -> Array:
        """`mixing` J, with rows of zeros added until the devices divide them."""
        blocks, size = self._numbers.shape
        padding = (0, padded_count(len(mixing)) - len(mixing)), (0, blocks * size - self._count)
        total = None
        for i, part in enumerate(np.split(np.pad(mixing, padding), blocks, axis=1)):
            if total is None or part.any():
                total = _mixed(total, part, self[i])
        assert total is not None
        return added_up(total)

    def spread(self, covariance: JointCovariance) -> "RowBlocks | None":
        """J C, if there is room to keep that too."""
        if not self._may_keep_twice:
            return None
        spread, covariance = copy.copy(self), placed(covariance)
        spread._block = [spread_rows(covariance, self[i]) for i in range(len(self._numbers))].__getitem__
        return spread

    def gram(self, covariance: JointCovariance, spread: "RowBlocks | None" = None) -> np.ndarray:
        """J C Jᵀ."""
        blocks, size = self._numbers.shape
        covariance, matrix = placed(covariance), np.zeros((blocks, size, blocks, size))
        for i in range(blocks):
            own = whole(spread[i] if spread else spread_rows(covariance, self[i]))
            for j in range(i + 1):
                matrix[i, :, j] = products(own, self[j])
                matrix[j, :, i] = matrix[i, :, j].T
        if not np.isfinite(matrix).all():
            raise SolverFailure
        return np.ascontiguousarray(matrix.reshape(blocks * size, -1)[: self._count, : self._count])

    def explained(self, covariance: JointCovariance, factor: np.ndarray, spread: "RowBlocks | None") -> np.ndarray:
        """The diagonal of C Jᵀ Fᵀ F J C, for a lower triangular F."""
        size, covariance, total = self.size, placed(covariance), placed(np.zeros(covariance.space.size))
        for part in np.split(np.pad(factor, [(0, -len(factor) % size), (0, 0)]), math.ceil(len(factor) / size)):
            gains = spread.combined(part) if spread else spread_rows(covariance, self.combined(part))
            total = _plus_squares(total, gains)
        return np.asarray(total)


@jax.jit
def spread_rows(covariance: JointCovariance, rows: Array) -> Array:
    """C applied to each row."""
    batch = batch_size(len(rows) // shares() or 1, rows.shape[1])
    return by_share(lambda covariance, rows: jax.lax.map(covariance.apply, rows, batch_size=batch), covariance, rows)


@jax.jit
def products(first: Array, second: Array) -> Array:
    return whole(inner_products(first, second))


@jax.jit
def _mixed(total: Array | None, mixing: Array, rows: Array) -> Array:
    """Each device's term of the sum, from the rows that it holds."""
    terms = by_share(lambda _, share: share[0].T @ share[1], (), (mixing.T, rows))
    return terms + (0 if total is None else total)


@jax.jit
def _plus_squares(total: Array, rows: Array) -> Array:
    return whole(total + jnp.sum(rows**2, axis=0))


class Curvature(NamedTuple):
    jacobian: AnyJacobian | CompressedJacobian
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
    return Curvature(jacobian, *placed((covariance, inverse_root(gram))))


def sketch(jacobian: AnyJacobian, covariance: JointCovariance) -> Curvature | None:
    """The curvature of one block of random sums of the readings, whose JᵀJ is the true one on average.

    It is within a small factor of that if the sums far outnumber what the data decides. If not, there is none.
    """
    if isinstance(jacobian, DenseJacobian) or len(jacobian.scale) <= _FEWEST_SKETCHED:
        return None
    rows = RowBlocks(jacobian, keeps=False)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (rows.size, len(jacobian.scale)))
    sums = CompressedJacobian([rows.combined(signs / math.sqrt(rows.size))], jacobian.space)
    curvature = Curvature(sums, *placed((covariance, inverse_root(RowBlocks(sums).gram(covariance)))))
    return curvature if np.sum(1 - curvature.unexplained()) <= _MOST_DECIDED * rows.size else None


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """The lower triangular F with FᵀF = (I + `gram`)⁻¹, written over it."""
    gram[np.diag_indices_from(gram)] += 1 + _ROUNDING * np.trace(gram)
    root, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise SolverFailure
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
