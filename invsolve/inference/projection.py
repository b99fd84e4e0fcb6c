"""J on the prior's leading modes alone, where the others hardly move the readings.

A fine grid has far more modes than the readings can sense. Without the rest, J is small enough to hold, and J C Jᵀ
costs little more than making its rows once. The curvature is then the exact one of a slightly smoother J.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.inference.curvature import Curvature, inverse_root
from invsolve.inference.linearise import AnyJacobian, ProjectedJacobian
from invsolve.inference.parameter_space import DenseJacobian
from invsolve.parallel.memory import batch_size, working_bytes
from invsolve.parallel.sharding import by_share, padded_count, placed, whole
from invsolve.priors.joint import JointCovariance
from invsolve.priors.modes import Modes, expandable, truncated
from invsolve.priors.space import Space

_FIRST_COUNT, _GROWTH = 32, 1.5  # of modes along an axis
_MOST_KEPT, _MOST_KEPT_OF_THIN = 1 / 8, 1 / 4  # of the parameters: with more, little is gained
_FEWEST_ENTRIES = 2**23  # of J: a smaller one takes less time as it is than these programs take to load
_COPIES = 3  # of the projected J
_PROBES = 4


def truncations(covariance: JointCovariance, readings: int) -> tuple[Space, ...]:
    """Those that would save time and fit in memory, the shortest first. They do not depend on the prior's numbers."""
    shape, size = max(expandable(covariance).values(), key=math.prod, default=()), covariance.space.size
    # The modes of a very long axis would cost more than they save.
    if not shape or readings * size < max(_FEWEST_ENTRIES, max(shape) ** 3 / 16):
        return ()
    counts = ((_FIRST_COUNT * _GROWTH**rung) ** len(shape) for rung in range(round(math.log(max(shape), _GROWTH))))
    spaces = dict.fromkeys(truncated(covariance, min(count, _MOST_KEPT * math.prod(shape))) for count in counts)
    most = min(_MOST_KEPT_OF_THIN * size, working_bytes() / (8 * _COPIES * readings))
    return tuple(space for space in spaces if space.size <= most)


def projection(jacobian: AnyJacobian, covariance: JointCovariance, tolerance: float) -> Curvature | None:
    """Onto the fewest modes such that the rest add under `tolerance` to the sum of the scaled readings' variances."""
    if isinstance(jacobian, DenseJacobian) or not (spaces := truncations(covariance, len(jacobian.scale))):
        return None
    modes = Modes.of(jax.device_get(covariance))
    passed = np.flatnonzero(np.asarray(neglected(jacobian, placed(modes), spaces)) <= tolerance)
    if not len(passed):
        return None
    leading = placed(modes.leading(spaces[passed[0]]))
    matrix, gram = projected(jacobian, leading)
    return Curvature(ProjectedJacobian(matrix, leading), *placed((covariance, inverse_root(np.array(gram)))))


@partial(jax.jit, static_argnums=2)
def neglected(jacobian: AnyJacobian, modes: Modes, spaces: tuple[Space, ...]) -> Array:
    """Hutchinson's estimate of that sum, for each truncation. It is NaN if a solve failed."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(jacobian.scale)))
    return whole(lax.map(lambda weights: modes.neglected(jacobian.transposed(weights), spaces), signs).mean(axis=0))


@jax.jit
def projected(jacobian: AnyJacobian, modes: Modes) -> tuple[Array, Array]:
    """J among the amplitudes, and J C Jᵀ."""

    def of_share(modes: Modes, rows: Array) -> tuple[Array, Array]:
        amplitudes = modes.amplitudes(rows)
        return amplitudes, modes.spread(amplitudes, expands=False)

    count = len(jacobian.scale)
    numbers = _batched(np.arange(count), padded_count(batch_size(count, jacobian.space.cells)))
    batches = lax.map(lambda batch: whole(by_share(of_share, modes, jacobian.rows(batch))), numbers)
    matrix, spread = (lax.collapse(each, 0, 2)[:count] for each in batches)
    return whole((matrix, matrix @ spread.T))


@jax.jit
def explained(jacobian: ProjectedJacobian, factor: Array) -> Array:
    """The diagonal of C Jᵀ Fᵀ F J C."""

    def add(total: Array, rows: Array) -> tuple[Array, None]:
        return total + jnp.sum(jacobian.modes.spread(rows, expands=True) ** 2, axis=0), None

    batches = _batched(factor, batch_size(len(factor), jacobian.space.size)) @ jacobian.matrix
    return whole(lax.scan(add, jnp.zeros(jacobian.space.size), batches)[0])


def _batched(stack: Array | np.ndarray, size: int) -> Array:
    """Zeros fill the last batch."""
    padded = jnp.pad(stack, [(0, -len(stack) % size)] + [(0, 0)] * (stack.ndim - 1))
    return padded.reshape(-1, size, *stack.shape[1:])
