"""The cost that an estimate minimises: the misfit of the readings, and the penalty."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.forward import Forward, Response
from invsolve.parallel.sharding import placed
from invsolve.priors.family import Member
from invsolve.priors.joint import JointCovariance
from invsolve.priors.penalties import BoundPenalty
from invsolve.priors.space import Space

HUBER = 1.345  # sigmas: 95% as efficient as least squares on clean data
_ROUNDING = 1e-15


class Choice(NamedTuple):
    priors: dict[str, Member]
    noise: float  # a factor on each reading's nominal sigma


class Point(NamedTuple):
    """`dual` is C⁻¹(parameters − mean). Carrying it along gives the Gaussian penalty without ever inverting C."""

    parameters: Array
    dual: Array
    response: Response
    cost: float = np.nan  # under the objective whose minimisation reached it


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Objective:
    """An unknown is penalised by its entry in `penalties` if it has one. Its covariance then only preconditions."""

    forward: Forward
    space: Space
    observed: np.ndarray
    precision: np.ndarray  # 1/sigma, and zero for a reading that is left out
    threshold: Any  # in sigmas, for all readings or for each; the misfit grows only linearly beyond it
    means: dict[str, np.float64]
    covariance: JointCovariance
    penalties: dict[str, Callable[[Array], Array]] = field(default_factory=dict)
    bounds: dict[str, BoundPenalty] = field(default_factory=dict)
    keeps_sigma: Any = False  # for all readings or for each: whether a choice of noise leaves it alone

    def under(self, choice: Choice, **terms: Any) -> Self:
        """From the objective that has the nominal sigmas."""
        means = {name: np.float64(member.mean) for name, member in choice.priors.items()}
        return replace(self, precision=self.precision / self.noise_factors(choice.noise), means=means, **terms)

    def noise_factors(self, noise: float) -> np.ndarray:
        return np.where(self.keeps_sigma, 1.0, noise)

    @property
    def robust(self) -> bool:
        return bool(np.isfinite(np.asarray(self.threshold)).any())

    def residuals(self, response: Response) -> Array:
        return (response.predicted - self.observed) * self.precision

    def influence(self, residuals: Array) -> Array:
        """The misfit's derivative."""
        return jnp.clip(residuals, -self.threshold, self.threshold)

    def misfit(self, residuals: Array) -> Array:
        inner = jax.lax.stop_gradient(self.influence(residuals))
        return jnp.sum(inner * (residuals - inner / 2))

    def gaussian(self, vector: Any) -> Any:
        """With zeros for the unknowns whose covariance is no part of the cost."""
        return self.space.mapped(lambda name, part: (name not in self.penalties) * part, vector)

    def deviation(self, parameters: Any) -> Any:
        """Of the Gaussian unknowns from their means."""
        return self.gaussian(self.space.mapped(lambda name, part: part - self.means[name], parameters))

    def penalty(self, parameters: Array) -> Array:
        """All but that of the Gaussian unknowns."""
        parts = self.space.split(parameters)
        terms: list[tuple[str, Callable]] = [*self.penalties.items(), *self.bounds.items()]
        return sum((term(parts[name]) for name, term in terms), jnp.zeros(()))

    def value(self, residuals: Array, parameters: Array, dual: Array) -> Array:
        return self.misfit(residuals) + jnp.vdot(self.deviation(parameters), dual) / 2 + self.penalty(parameters)

    @jax.jit
    def cost(self, point: Point) -> Array:
        return self.value(self.residuals(point.response), point.parameters, point.dual)

    def at(self, parameters: Any, dual: Any = None) -> Point:
        """With no `dual`, the point is a true one only where the Gaussian unknowns are at their means."""
        dual = placed(np.zeros(self.space.size) if dual is None else dual)
        return Point(placed(parameters), dual, self.forward.solve(placed(self.space.unknowns(parameters))))

    def centred(self, point: Point) -> np.ndarray:
        """Its parameters, with the Gaussian unknowns at their means."""
        parameters = np.asarray(point.parameters)
        return parameters - self.deviation(parameters)

    def misses(self, point: Point) -> np.ndarray:
        """The size of each residual in sigmas, on the host."""
        return np.abs((np.asarray(point.response.predicted) - np.asarray(self.observed)) * np.asarray(self.precision))

    def weights(self, point: Point) -> np.ndarray:
        """How much each reading counts: under 1 where the misfit discounts it."""
        return 1 / np.maximum(self.misses(point) / np.asarray(self.threshold), 1)

    def weighted(self, point: Point) -> np.ndarray:
        """Each reading's precision, lowered to match."""
        return np.asarray(self.precision) * np.sqrt(self.weights(point))

    def tails(self, point: Point) -> float:
        """The part of Huber's cost that only says how gross the outliers are. It has no bearing on the minimiser."""
        if not self.robust:
            return 0.0
        misses = self.misses(point)
        influence = np.minimum(misses, np.asarray(self.threshold))
        return float(influence @ (misses - influence))

    def resolution(self, point: Point) -> float:
        """How much the solves' own error can move the cost."""
        influence = np.minimum(self.misses(point), np.asarray(self.threshold))
        errors = self.forward.error(point.response) * np.asarray(self.precision)
        return float(np.linalg.norm(errors * influence) + errors @ errors + _ROUNDING * self.tails(point))
