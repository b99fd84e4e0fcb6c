"""Misfit plus penalty, in variables scaled so that its Hessian is near the identity."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.inference.model import Report
from invsolve.inference.spectrum import Directions, Spectrum
from invsolve.physics.steady.poisson import FieldMisfit
from invsolve.priors.smooth import SmoothPrior


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScaledCost:
    """A model whose parameters are a step away from θ = `origin`."""

    model: FieldMisfit
    directions: Directions
    scales: np.ndarray
    origin: np.ndarray
    weight: np.float64
    prior: SmoothPrior = field(metadata={"static": True})

    def start(self) -> Float[Array, " modes"]:
        return jnp.zeros_like(self.scales)

    def loss(self, step: Float[Array, " modes"]) -> tuple[Float[Array, ""], Report]:
        theta = self._theta(step)
        misfit, report = self.model.loss(theta)
        return misfit + self.weight * self._penalty(theta), report

    @jax.jit
    def penalty_gradient(self, step: Float[Array, " modes"]) -> Float[Array, " modes"]:
        return jax.grad(lambda step: self._penalty(self._theta(step)))(step)

    def _theta(self, step: Array) -> Array:
        return self.origin + self.directions.field(self.scales * step)

    def _penalty(self, theta: Array) -> Array:
        return self.prior.penalty(theta - self.model.median)


def scaled_cost(
    model: FieldMisfit, prior: SmoothPrior, spectrum: Spectrum, weight: float, origin: np.ndarray
) -> ScaledCost:
    scales = (spectrum.misfit + weight * spectrum.penalty) ** -0.5
    return ScaledCost(model, spectrum.directions, scales, origin, np.float64(weight), prior)
