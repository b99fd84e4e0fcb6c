"""The convex penalties that are stated as functions of θ, and not through a covariance."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.problem.grid import Grid, cell_volume, is_graded, relative_volumes, widths

_FIRST_STIFFNESS, _STIFFENING, _MOST_STIFFNESS = 3.0, 4.0, 3e3  # over θ's variance
_ON_THE_BOUND = 2e-3  # of θ's standard deviation


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TotalVariation:
    """`weight` · ∫ (√(|∇θ|² + rounding²) − rounding), over the faces between active cells."""

    weight: np.float64
    rounding: np.float64
    volume: np.ndarray  # of each cell, or of all alike
    reach: tuple[np.ndarray, ...]  # on each open face, 1/width of the cell below: a step then costs height × area

    @classmethod
    def of(cls, grid: Grid, active: np.ndarray, weight: float, rounding: float) -> Self:
        reach = tuple(
            (np.delete(active, 0, axis) & np.delete(active, -1, axis)) / np.delete(width, -1, axis)
            for axis, width in enumerate(np.ix_(*widths(grid)))
        )
        volume = cell_volume(grid) * np.asarray(relative_volumes(grid) if is_graded(grid) else 1.0)
        return cls(np.float64(weight), np.float64(rounding), volume, reach)

    def slopes(self, theta: Array) -> Array:
        """The rounded |∇θ| in each cell, by forward differences."""
        total = jnp.full(theta.shape, self.rounding**2)
        for axis, reach in enumerate(self.reach):
            total += jnp.pad((jnp.diff(theta, axis=axis) * reach) ** 2, [(0, a == axis) for a in range(theta.ndim)])
        return jnp.sqrt(total)

    def __call__(self, theta: Array) -> Array:
        return self.weight * jnp.sum(self.volume * (self.slopes(theta) - self.rounding))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BoundPenalty:
    """The augmented Lagrangian of low ≤ θ ≤ high. Each `tightened` brings the minimiser nearer to the bounded one."""

    low: np.ndarray
    high: np.ndarray
    std: np.float64
    stiffness: np.float64
    multipliers: np.ndarray
    counted: np.ndarray | None = None  # the parameters that `touched` reports, if not all

    @classmethod
    def of(cls, bounds: tuple[float, float], active: np.ndarray, std: float, counted: np.ndarray) -> Self:
        low, high = np.where(active, bounds[0], -np.inf), np.where(active, bounds[1], np.inf)
        std = min(std, bounds[1] - bounds[0])
        stiffness, only = np.float64(_FIRST_STIFFNESS / std**2), None if (counted == active).all() else counted
        return cls(low, high, np.float64(std), stiffness, np.zeros(active.shape), only)

    def __call__(self, theta: Array) -> Array:
        shifted = theta + self.multipliers / self.stiffness
        beyond = jnp.maximum(shifted - self.high, 0) + jnp.maximum(self.low - shifted, 0)
        return (self.stiffness * jnp.sum(beyond**2) - jnp.sum(self.multipliers**2) / self.stiffness) / 2

    def hold(self, theta: np.ndarray) -> bool:
        """Whether θ is within the bounds, and on them wherever they push."""
        return bool(np.abs(self._pushes(theta) - self.multipliers).max() < _ON_THE_BOUND * self.std * self.stiffness)

    def touched(self, theta: np.ndarray) -> np.ndarray:
        near = np.minimum(theta - self.low, self.high - theta) < _ON_THE_BOUND * self.std
        return near if self.counted is None else near & self.counted

    def tightened(self, theta: np.ndarray) -> Self:
        stiffness = min(_STIFFENING * self.stiffness, _MOST_STIFFNESS / self.std**2)
        return replace(self, multipliers=self._pushes(theta), stiffness=stiffness)

    def _pushes(self, theta: np.ndarray) -> np.ndarray:
        shifted = theta + self.multipliers / self.stiffness
        return self.stiffness * (shifted - np.clip(shifted, self.low, self.high))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothPenalty:
    """½ `weight` ∫ ((length⁻² − Δ)(θ − mean))², on an even grid.

    No flux crosses the edge: fixed ones would pin θ to the mean there.
    """

    grid: Grid = field(metadata={"static": True})
    length: float = field(metadata={"static": True})
    weight: float = 1.0
    mean: float = 0.0

    def __call__(self, theta: Float[Array, "*grid"]) -> Float[Array, ""]:
        roughness = (theta - self.mean) / self.length**2
        for axis, h in enumerate(self.grid.spacing):
            flux = jnp.pad(jnp.diff(theta, axis=axis), [(int(a == axis),) * 2 for a in range(theta.ndim)])
            roughness -= jnp.diff(flux, axis=axis) / h**2
        return self.weight * cell_volume(self.grid) * jnp.sum(roughness**2) / 2

    def curvature(self, moments: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Entries of the Hessian at a weight of 1, between products of one function an axis.

        For the two functions p and q of each entry, and L = −d²/dx², each axis has pᵀq, pᵀLq and pᵀL²q.
        They broadcast against the other axes'. The operator is a sum of terms, and its square that of their pairs.
        """
        total = np.zeros(())
        for pair in itertools.combinations_with_replacement([None, *range(len(moments))], 2):
            factor = len(set(pair)) * self.length ** (-2 * pair.count(None))
            total = total + factor * math.prod(own[pair.count(axis)] for axis, own in enumerate(moments))
        return cell_volume(self.grid) * total
