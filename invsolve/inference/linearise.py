"""The Jacobian at a point, in the form that memory allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.inference.bins import Bins
from invsolve.inference.estimate import Observations
from invsolve.inference.forward import Forward, Jacobian
from invsolve.inference.objective import Point
from invsolve.inference.parameter_space import DenseJacobian
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import by_share, placed, shares, whole
from invsolve.priors.joint import JointPrior
from invsolve.priors.modes import Modes
from invsolve.priors.space import Space
from invsolve.problem.footprint import FEW_ADJOINTS, MOST_EXACT, sample_size

_MOST_HELD = 4e7  # entries of J
_ROWS_AT_ONCE = 64  # so that they stay in a CPU's cache
_MOST_DENSE, _COPIES_OF_DENSE = 2000, 2  # parameters, and matrices the size of J


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScaledJacobian:
    """The derivative of the readings, each multiplied by its `scale`, in the vector of parameters."""

    jacobian: Jacobian
    space: Space
    scale: Array

    @jax.jit
    def apply(self, change: Array) -> Array:
        return self.scale * self.jacobian.apply(self.space.unknowns(change))

    @jax.jit
    def transposed(self, weights: Array) -> Array:
        return self.space.pulled_back(self.jacobian.transposed(self.scale * weights))

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        return self.scale[numbers, None] * self.space.pulled_back(self.jacobian.rows(numbers), len(numbers))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class HeldJacobian:
    """A `ScaledJacobian` that holds all its rows."""

    matrix: Array
    space: Space
    scale: Array

    @staticmethod
    @jax.jit
    def of(jacobian: Jacobian, space: Space, scale: Array) -> "HeldJacobian":
        numbers = np.resize(np.arange(len(scale)), (math.ceil(len(scale) / _ROWS_AT_ONCE), _ROWS_AT_ONCE))
        blocks = lax.map(lambda block: space.pulled_back(jacobian.rows(block), _ROWS_AT_ONCE), numbers)
        return HeldJacobian(lax.collapse(blocks, 0, 2)[: len(scale)], space, scale)

    @jax.jit
    def apply(self, change: Array) -> Array:
        return self.scale * (self.matrix @ change)

    @jax.jit
    def transposed(self, weights: Array) -> Array:
        return (self.scale * weights) @ self.matrix

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        return self.scale[numbers, None] * self.matrix[numbers]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CompressedJacobian:
    """That of some weighted sums of the scaled readings. It holds its rows in equal blocks."""

    blocks: list[Array]
    space: Space

    @property
    def scale(self) -> np.ndarray:
        return np.ones(sum(map(len, self.blocks)))

    @jax.jit
    def apply(self, change: Array) -> Array:
        return whole(jnp.concatenate([block @ change for block in self.blocks]))

    @jax.jit
    def transposed(self, weights: Array) -> Array:
        parts = jnp.split(weights, len(self.blocks))
        return whole(jnp.sum(jnp.array([part @ block for part, block in zip(parts, self.blocks, strict=True)]), 0))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ProjectedJacobian:
    """A `ScaledJacobian` times the projection onto the `modes`."""

    matrix: Array  # the derivative in their amplitudes
    modes: Modes

    @property
    def space(self) -> Space:
        return self.modes.space

    @property
    def scale(self) -> np.ndarray:
        return np.ones(len(self.matrix))

    @jax.jit
    def apply(self, change: Array) -> Array:
        return self.matrix @ self.modes.amplitudes(change)

    @jax.jit
    def transposed(self, weights: Array) -> Array:
        return self.modes.expanded(weights @ self.matrix)

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        return by_share(Modes.expanded, self.modes, self.matrix[numbers])


AnyJacobian = ScaledJacobian | HeldJacobian | DenseJacobian | ProjectedJacobian


@jax.jit
def applied(jacobian: AnyJacobian, changes: Array) -> Array:
    """J times each of them, as rows."""
    return whole(lax.map(jacobian.apply, changes))


def linearised(
    forward: Forward, space: Space, point: Point, scale: np.ndarray, rows: bool = True, dense: bool = False
) -> AnyJacobian:
    jacobian = forward.linearise(space.unknowns(point.parameters), point.response.state, rows)
    is_held = rows and forward.has_cheap_rows and len(scale) * space.cells <= _MOST_HELD and shares() == 1
    kind: Callable = DenseJacobian.of if dense else HeldJacobian.of if is_held else ScaledJacobian
    return kind(jacobian, space, placed(scale))


def suits_parameter_space(prior: JointPrior, readings: int) -> bool:
    """It serves numbers, whose priors are very wide, if all the other priors are independent too.

    Each unknown may add one parameter to as many as there are readings.
    """
    families, size = prior.families.values(), prior.space.size
    is_small = size <= min(readings + len(families), _MOST_DENSE, working_bytes() // (8 * _COPIES_OF_DENSE * readings))
    is_diagonal = all(family.kind == "independent" and family.balance is None for family in families)
    return is_small and is_diagonal and any(family.grid is None for family in families)


class Lineariser:
    """`exact` says whether dense algebra on all the `bins` of readings fits. If not, a `sample` of them stands in.

    The prior is always chosen from that sample, which then has `most` of them.
    `dense` says that J itself is held, for algebra in parameter space. `is_whole` says that no reading is
    merged with another or left out of that algebra.
    """

    def __init__(self, forward: Forward, prior: JointPrior, data: Observations, most: int) -> None:
        space = prior.space
        room = shares() * (working_bytes() // (8 * space.cells))
        self.dense = forward.adjoints <= room and suits_parameter_space(prior, len(data.used))
        self.bins = Bins.of(None if self.dense else data.alike, data.used)
        used = data.used[self.bins.middle]
        self.exact = self.dense or (len(used) <= MOST_EXACT and forward.adjoints <= room)
        self.keeps_adjoints = self.exact or forward.adjoints <= min(FEW_ADJOINTS, room)
        count = len(used) if self.dense else most if self.exact else sample_size(space.cells, forward.adjoints, room)
        self.sample = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(used))[: max(int(count), 1)])
        self._share = len(self.sample) / np.count_nonzero(used)
        self._forward, self._space, self.is_linear = forward, space, forward.linear
        chosen = self.bins.middle if self.exact else self.bins.middle[self.sample]
        self.is_whole = self.exact and not self.bins.merges
        self._selected = forward if self.is_whole else placed(forward.select(chosen))
        self._latest: dict[int, tuple[Array, AnyJacobian]] = {}

    def whole(self, point: Point, scale: np.ndarray) -> AnyJacobian:
        return self._at(self._forward, point, scale, self.keeps_adjoints)

    def shapes(self, point: Point) -> AnyJacobian:
        """Of `whole`, without working it out."""
        given = partial(linearised, space=self._space, rows=self.keeps_adjoints, dense=self.dense)
        return jax.eval_shape(given, self._forward, point=point, scale=point.response.predicted)

    def with_rows(self, point: Point, scale: np.ndarray) -> tuple[AnyJacobian, np.ndarray]:
        """A Jacobian that can give the rows of the sample, and their numbers in it. If `exact`, it has every bin."""
        scale = self.bins.precision(scale)
        if self.exact:
            return self._at(self._selected, point, scale, True), self.sample
        return self._at(self._selected, point, scale[self.sample], True), np.arange(len(self.sample))

    def for_curvature(self, point: Point, scale: np.ndarray) -> AnyJacobian:
        """One whose JᵀJ is the whole one's, or else is so on average."""
        jacobian = self.with_rows(point, scale if self.exact else scale / math.sqrt(self._share))[0]
        return jacobian.compressed()[0] if isinstance(jacobian, DenseJacobian) else jacobian

    def _at(self, forward: Forward, point: Point, scale: np.ndarray, rows: bool) -> AnyJacobian:
        key = id(forward)
        if key not in self._latest or not (self.is_linear or self._latest[key][0] is point.parameters):
            self._latest.pop(key, None)  # its fields make room for the new ones
            self._latest[key] = point.parameters, linearised(forward, self._space, point, scale, rows, self.dense)
        return replace(self._latest[key][1], scale=placed(scale))
