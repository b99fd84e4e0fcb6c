"""The posterior's density, in coordinates that make its Laplace approximation a unit Gaussian.

The parameters are mean + L z, where C = L Lᵀ, so the prior is a unit Gaussian in z and C is never inverted.
The Gauss–Newton Hessian in z is I + V Σ² Vᵀ, by a randomised SVD of J L. Its inverse square root takes a position
to z. The change is linear, so a poor approximation slows the chains and does not bias them.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse.linalg import LinearOperator, lsqr

from invsolve.inference.curvature import spread_rows
from invsolve.inference.loop import SolverFailure
from invsolve.inference.objective import Objective, Point
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed
from invsolve.priors.covariance import Covariance, Diagonal
from invsolve.priors.family import Family
from invsolve.priors.joint import JointCovariance, JointPrior
from invsolve.priors.matern import matrix_root

_MOST_DENSE = 2000  # parameters. With more, a product with a dense root costs more than the solves
_MOST_RANK, _COPIES_OF_BASIS = 1000, 4
_MATCH, _MOST_ITERATIONS = 1e-10, 2000  # of the search for the estimate's normals


class _DenseRoot(NamedTuple):
    columns: np.ndarray  # on the last axis

    @property
    def size(self) -> int:
        return self.columns.shape[-1]

    def colour(self, normals: Array) -> Array:
        return self.columns @ normals


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """Position zero is the estimate. `bounds` are the sampler's to keep: the density takes no notice of them."""

    objective: Objective
    root: JointCovariance
    centre: Array  # z at the estimate
    narrowing: Array  # of each normal, for what its bounds tell
    basis: Array  # V
    shrinkage: Array  # (I + Σ²)^(−1/2)
    bounds: tuple[Array, Array] | None

    @classmethod
    def of(cls, objective: Objective, prior: JointPrior, estimate: Point) -> Self:
        covariance, space, families = objective.covariance, prior.space, prior.families
        roots = {name: _root(covariance, name) for name in space.names}
        narrowing = np.concatenate([_narrowing(families[name], covariance.parts[name], roots[name]) for name in roots])
        active = space.joined({name: np.broadcast_to(family.active, family.shape) for name, family in families.items()})
        ends = (space.filled({name: family.bounds[end] for name, family in families.items()}) for end in (0, 1))
        bounds = np.where(active, next(ends), -np.inf), np.where(active, next(ends), np.inf)
        size, root = len(narrowing), JointCovariance(space, roots)
        plain = np.zeros(size), narrowing, np.zeros((size, 0)), np.zeros(0)
        target = cls(*placed((objective, root, *plain, bounds if prior.is_bounded else None)))
        target = replace(target, centre=placed(_normals_of(target, np.asarray(estimate.parameters), active)))
        basis, singular = _decomposed(target, placed(objective.weighted(estimate)))
        return replace(target, basis=placed(basis), shrinkage=placed(1 / np.hypot(1, singular)))

    @property
    def size(self) -> int:
        return len(self.centre)

    def log_density(self, position: Array) -> Array:
        """Less a constant. It is NaN where a solve fails."""
        objective, normals = self.objective, self.centre + self._whitened(position)
        residuals = (self.predict(position) - objective.observed) * objective.precision
        return -objective.misfit(residuals) - normals @ normals / 2

    def predict(self, position: Array) -> Array:
        return self.objective.forward.predict(self.root.space.unknowns(self.parameters(position)))

    def parameters(self, position: Array) -> Array:
        means = self.objective.means
        estimate = self.root.space.mapped(lambda name, part: means[name] + part, self.coloured(self.centre))
        return estimate + self.change(position)

    def change(self, move: Array) -> Array:
        """In the parameters. It is linear."""
        return self.coloured(self._whitened(move))

    def coloured(self, normals: Array) -> Array:
        names, sizes = self.root.space.names, self.root.sizes
        parts = jnp.split(normals, np.cumsum([sizes[name] for name in names[:-1]], dtype=int))
        return self.root.colour(dict(zip(names, parts, strict=True)))

    def _whitened(self, move: Array) -> Array:
        return self.narrowing * (move + self.basis @ ((self.shrinkage - 1) * (move @ self.basis)))


def _root(covariance: JointCovariance, name: str) -> Any:
    """A Matérn prior's own root has many more normals than parameters, and chains slow with their number."""
    space, part = covariance.space, covariance.parts[name]
    root, numbers = part.root(), space.split(np.arange(space.size))[name]
    if not numbers.size < min(root.size, _MOST_DENSE):
        return root
    units = 1.0 * (numbers.reshape(-1, 1) == np.arange(space.size))
    matrix = np.asarray(spread_rows(covariance, placed(units)))[:, numbers.ravel()]
    return _DenseRoot(matrix_root(matrix).reshape(*numbers.shape, -1))


def _narrowing(family: Family, covariance: Covariance, root: Any) -> np.ndarray:
    """Bounds may be far tighter than a number's prior. They count as a Gaussian with a uniform one's variance."""
    low, high = family.bounds
    if family.kind == "independent" and isinstance(covariance, Diagonal):
        return np.where(family.active, 1 + 12 * covariance.variance() / (high - low) ** 2, 1).ravel() ** -0.5
    return np.ones(root.size)


def _normals_of(target: Target, parameters: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The shortest z that gives these parameters wherever they matter. It only tells the chains where to begin."""
    variance, deviation = target.objective.covariance.variance(), target.objective.deviation(parameters)
    weights = active / np.sqrt(np.where(variance > 0, variance, np.inf))
    operator = LinearOperator(
        (len(weights), target.size),
        matvec=lambda normals: weights * np.asarray(_coloured(target, normals)),
        rmatvec=lambda values: np.array(_gathered(target, weights * values)),
        dtype=float,
    )
    return lsqr(operator, weights * deviation, atol=0, btol=_MATCH, conlim=0, iter_lim=_MOST_ITERATIONS)[0]


_coloured = jax.jit(Target.coloured)


@jax.jit
def _gathered(target: Target, values: Array) -> Array:
    return jax.vjp(target.coloured, target.centre)[1](values)[0]


def _decomposed(target: Target, precision: Array) -> tuple[np.ndarray, np.ndarray]:
    """V and Σ, after Halko, Martinsson and Tropp. They are exact with few readings, or with few parameters."""
    sizes, normals = (len(precision), target.size), np.random.default_rng(0).standard_normal
    rank = max(min(*sizes, _MOST_RANK, working_bytes() // (8 * _COPIES_OF_BASIS * max(sizes))), 1)
    span = np.linalg.qr(np.asarray(_transposed_products(target, precision, normals((rank, len(precision))))).T)[0]
    products = np.asarray(_products(target, precision, span.T))
    if not np.isfinite(products).all():
        raise SolverFailure
    rotation, singular, _ = np.linalg.svd(products, full_matrices=False)
    return span @ rotation, singular


@jax.jit
def _products(target: Target, precision: Array, moves: Array) -> Array:
    return precision * jax.lax.map(jax.linearize(target.predict, jnp.zeros(target.size))[1], moves)


@jax.jit
def _transposed_products(target: Target, precision: Array, weights: Array) -> Array:
    return jax.lax.map(jax.vjp(target.predict, jnp.zeros(target.size))[1], precision * weights)[0]
