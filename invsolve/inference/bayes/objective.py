"""The cost that an estimate minimises: the misfit of the readings, and the penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.parallel.sharding import placed
from invsolve.physics.steady.survey import Response, Survey
from invsolve.priors.covariance import Covariance
from invsolve.priors.penalties import BoundPenalty, TotalVariation

HUBER = 1.345  # sigmas: 95% as efficient as least squares on clean data


class Point(NamedTuple):
    """`dual` is C⁻¹(parameters − mean). Carrying it along gives the Gaussian penalty without ever inverting C."""

    parameters: Array
    dual: Array
    response: Response


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Objective:
    """With `variation` the covariance is no part of the cost, and only serves to precondition."""

    survey: Survey
    observed: np.ndarray
    precision: np.ndarray  # 1/sigma, and zero for a reading that is held out
    threshold: np.ndarray  # each reading's, in sigmas; the misfit grows only linearly beyond it
    mean: np.float64
    covariance: Covariance
    variation: TotalVariation | None = None
    walls: BoundPenalty | None = None

    @property
    def gaussian(self) -> bool:
        return self.variation is None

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

    def rough_penalty(self, parameters: Array) -> Array:
        """The penalties that are not Gaussian."""
        return sum((term(parameters) for term in (self.variation, self.walls) if term is not None), jnp.zeros(()))

    def value(self, residuals: Array, parameters: Array, dual: Array) -> Array:
        gaussian = jnp.vdot(parameters - self.mean, dual) / 2 if self.gaussian else 0
        return self.misfit(residuals) + gaussian + self.rough_penalty(parameters)

    @jax.jit
    def cost(self, point: Point) -> Array:
        return self.value(self.residuals(point.response), point.parameters, point.dual)

    def weighted(self, point: Point) -> np.ndarray:
        """Each reading's precision, lowered where the misfit discounts it."""
        return np.asarray(self.precision) / np.sqrt(np.maximum(self.misses(point) / np.asarray(self.threshold), 1))

    def misses(self, point: Point) -> np.ndarray:
        """The size of each residual in sigmas, on the host."""
        return np.abs((np.asarray(point.response.predicted) - np.asarray(self.observed)) * np.asarray(self.precision))

    def at_the_mean(self) -> Point:
        parameters, dual = placed((np.full(self.survey.shape, self.mean), np.zeros(self.survey.shape)))
        return Point(parameters, dual, self.survey.respond(parameters))
