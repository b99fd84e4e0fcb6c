"""Very many readings, compressed into the weighted sums of them that say most, by block Lanczos on J C Jᵀ.

Each sum costs one product with J and one with Jᵀ. The sums are themselves readings with independent errors of 1,
so the posterior that they give is an exact one for a little less data: never too narrow.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.curvature import inverse_root, products, spread_rows
from invsolve.inference.linearise import AnyJacobian, CompressedJacobian, applied
from invsolve.inference.loop import SolverFailure
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import padded_count, placed, whole
from invsolve.priors.joint import JointCovariance

_NEGLIGIBLE = 0.15  # the share by which a further sum would raise the precision, along the direction that it sees
MOST_SUMS = 3000
_BLOCK = 64


class Compression(NamedTuple):
    jacobian: CompressedJacobian
    factor: np.ndarray  # as in a `Curvature`
    basis: np.ndarray  # the weights of each sum, as orthonormal rows
    is_complete: bool  # False if the room ran out while the sums still said something


def compressed(jacobian: AnyJacobian, covariance: JointCovariance, pause: Callable[[], bool]) -> Compression:
    """It stops short once `pause` says so."""
    counts, covariance = np.asarray(jacobian.scale) > 0, placed(covariance)
    room = min(working_bytes() // (8 * (jacobian.space.size + len(counts))), MOST_SUMS)
    size = padded_count(int(np.clip(room // 4, 1, _BLOCK)))
    most = size * max(room // size, 1)
    basis, gram, blocks = np.zeros((most, len(counts))), np.zeros((most, most)), list[Array]()
    images = counts * np.random.default_rng(0).standard_normal((size, len(counts)))
    for end in range(size, most + 1, size):
        begin = end - size
        basis[begin : min(end, counts.sum())] = _orthonormal(images[: counts.sum() - begin], basis[:begin])
        blocks.append(_transposed(jacobian, placed(basis[begin:end])))
        spread = whole(spread_rows(covariance, blocks[-1]))
        gram[begin:end, :end] = np.hstack([products(spread, block) for block in blocks])
        gram[:end, begin:end] = gram[begin:end, :end].T
        if not np.isfinite(gram[begin:end]).all():
            raise SolverFailure
        factor = inverse_root(gram[:end, :end].copy())
        news = scipy.linalg.svdvals(factor[begin:, begin:])[-1] ** -2 - 1
        is_complete = end >= counts.sum() or (begin > 0 and news < _NEGLIGIBLE)
        if is_complete or end == most or pause():
            break
        images = np.asarray(applied(jacobian, spread))
    return Compression(CompressedJacobian(blocks, jacobian.space), factor, basis[:end], bool(is_complete))


def _orthonormal(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Twice is enough, even where the rows hold nothing new."""
    for _ in range(2):
        rows = scipy.linalg.qr((rows - (rows @ others.T) @ others).T, mode="economic", check_finite=False)[0].T
    return rows


@jax.jit
def _transposed(jacobian: AnyJacobian, weights: Array) -> Array:
    return whole(jax.lax.map(jacobian.transposed, weights))
