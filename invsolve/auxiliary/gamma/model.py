"""The gamma distribution's log density with a derivative rule of its own, and the likelihood of samples."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float
from scipy import special

from invsolve.auxiliary.gamma.special import digamma, log_gamma
from invsolve.auxiliary.precision import in_one_precision
from invsolve.auxiliary.task import Report
from invsolve.errors import InputError
from invsolve.problem.checks import describe_shape


def gamma_logpdf(x: ArrayLike, k: ArrayLike, theta: ArrayLike) -> Float[Array, "*shape"]:
    """−ln Γ(k) − k·ln θ + (k − 1)·ln x − x/θ, elementwise, for shape `k` and scale `theta`.

    The arguments broadcast, and all three can be differentiated. The value is −∞ where x < 0 and NaN
    unless k and θ are positive; the derivatives are NaN in both cases.

    >>> float(gamma_logpdf(2.0, 1.0, 1.0))
    -2.0
    """
    arrays = in_one_precision(x=x, k=k, theta=theta)
    try:
        jnp.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError as error:
        shapes = ", ".join(describe_shape(array.shape) for array in arrays)
        raise InputError(f"the shapes of x, k and theta do not broadcast: {shapes}") from error
    return _compiled_logpdf(*arrays)


@jax.custom_jvp
def _logpdf(x: Array, k: Array, theta: Array) -> Array:
    power = jnp.where((k == 1) & (x == 0), 0, (k - 1) * jnp.log(x))
    value = -log_gamma(k) - k * jnp.log(theta) + power - x / theta
    return jnp.where((k > 0) & (theta > 0), jnp.where(x < 0, -jnp.inf, value), jnp.nan)


def _logpdf_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, k, theta = primals
    slopes = (
        jnp.where((k == 1) & (x == 0), 0, (k - 1) / x) - 1 / theta,
        jnp.log(x) - jnp.log(theta) - digamma(k),
        (x / theta - k) / theta,  # θ² would leave the range of float32 long before θ does
    )
    valid = (x >= 0) & (k > 0) & (theta > 0)
    # A slope may be infinite at x = 0, and must not spoil the derivative in another argument.
    changes = [
        jnp.where(valid, slope, jnp.nan) * tangent
        for slope, tangent in zip(slopes, tangents, strict=True)
        if not isinstance(tangent, jax.custom_derivatives.SymbolicZero)
    ]
    return _logpdf(x, k, theta), sum(changes[1:], changes[0])


_logpdf.defjvp(_logpdf_jvp, symbolic_zeros=True)
_compiled_logpdf = jax.jit(_logpdf)


def rough_shape(samples: np.ndarray) -> float:
    """Within a factor of two of the likeliest k. One outlier can put the method of moments anywhere."""
    return 0.5 / max(-np.mean(np.log(samples / samples.mean())), np.finfo(float).eps)


def information(k: float) -> np.ndarray:
    """One sample's Fisher information on ln k and on ln(kθ). It has no cross term between these two."""
    return np.array([k * (k * special.polygamma(1, k) - 1) if k < 1e6 else 0.5, k])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GammaLikelihood:
    """The mean of −ln pdf. The parameters are a step in ln k and ln(kθ), scaled so that the Hessian is near 1."""

    samples: Array | np.ndarray
    origin: Array | np.ndarray
    scales: Array | np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, dtype: str) -> Self:
        origin = np.array([rough_shape(samples), samples.mean()])
        return cls(samples.astype(dtype), origin.astype(dtype), (information(origin[0]) ** -0.5).astype(dtype))

    def start(self) -> Float[Array, " 2"]:
        return jnp.zeros_like(self.origin)

    def step_to(self, k: float, theta: float) -> np.ndarray:
        return np.asarray(np.log(np.divide([k, k * theta], self.origin)) / self.scales, self.origin.dtype)

    def loss(self, step: Float[Array, " 2"]) -> tuple[Float[Array, ""], Report]:
        k, mean = self.origin * jnp.exp(self.scales * step)
        return -jnp.mean(gamma_logpdf(self.samples, k, mean / k)), {"k": k, "theta": mean / k}
