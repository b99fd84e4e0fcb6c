"""Forecasts from a whole field, whose posterior is that of the spectral preconditioner."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.curvature import RowBlocks
from invsolve.inference.estimate import InverseProblem
from invsolve.inference.forward import Response
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.methods.spectral import Directions, Spectral
from invsolve.inference.objective import Point
from invsolve.parallel.sharding import placed, whole
from invsolve.priors.penalties import SmoothPenalty

_DRAWS = 200  # for a whole field of predictions: they give each std to 5%


def spectral_variance(posed: InverseProblem, theta: np.ndarray, jacobian: AnyJacobian, has_rows: bool) -> np.ndarray:
    """Of each reading that has this Jacobian. The prior and the sigma of `posed` are stated."""
    (family,), data, parameters = posed.priors.values(), posed.data, placed(theta.ravel())
    assert data.sigma is not None
    weight, precision, point = (
        family.first.scale**-2,
        1 / data.sigma[0],
        Point(parameters, parameters, Response(parameters)),
    )
    spectral = Spectral(posed.forward, SmoothPenalty(family.on_grid, family.first.length[0]), data.used, point)
    spectral.follow(point, weight / precision**2, has_moved=False)
    root = placed((spectral.state.directions, spectral.state.stds(precision, weight)))
    if has_rows:
        return RowBlocks(jacobian).each(lambda rows: np.asarray(_variances(*root, rows)))
    random = np.random.default_rng(0)
    draws = (_draw(*root, placed(random.standard_normal(theta.size))) for _ in range(_DRAWS))
    return sum((np.asarray(jacobian.apply(draw)) ** 2 for draw in draws), np.zeros(())) / _DRAWS


@jax.jit
def _draw(directions: Directions, stds: Array, normals: Array) -> Array:
    return directions.field(stds * normals).ravel()


@jax.jit
def _variances(directions: Directions, stds: Array, gradients: Array) -> Array:
    along = jax.vjp(lambda normals: _draw(directions, stds, normals), stds)[1]
    return whole(jax.lax.map(lambda gradient: jnp.sum(along(gradient)[0] ** 2), gradients))
