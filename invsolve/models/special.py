"""ln Γ and its derivative ψ for positive arguments, accurate relative to their values even at their roots."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import special

_ROOT, _ROOT_REMAINDER = 1.4616321449683622, 9.549995429965697e-17  # their sum is the root of ψ
_STIRLING = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)  # B₂ₙ / 2n

# ln Γ(2 + z) = Σ cₙ zⁿ from n = 1, where cₙ = (−1)ⁿ (ζ(n) − 1)/n after the first.
_TAYLOR = (1 - np.euler_gamma, *((-1) ** n * float(special.zetac(n)) / n for n in range(2, 28)))

# How many steps of the recurrence, and terms of each series, a precision needs.
_SHIFTS = {"float32": 5, "float64": 12}
_STIRLING_TERMS = {"float32": 3, "float64": 7}
_TAYLOR_TERMS = {"float32": 11, "float64": 27}


@jax.custom_jvp
def log_gamma(k: Array) -> Array:
    """XLA's own has an absolute error of a few roundings, which is all of the value near k = 1 and k = 2."""
    nearest = jnp.minimum(jnp.round(k), 2)
    z = jnp.where(k < 2.5, k - nearest, 0)
    series = z * _polynomial(_TAYLOR[: _TAYLOR_TERMS[k.dtype.name]], z)
    # Γ(z + 1) = z·Γ(z) leads down from 2 + z.
    small = series - jnp.where(nearest < 2, jnp.log1p(z), 0) - jnp.where(nearest < 1, jnp.log(k), 0)
    return jnp.where(k < 2.5, small, lax.lgamma(k))


log_gamma.defjvps(lambda tangent, _, k: tangent * digamma(k))


def digamma(k: Array) -> Array:
    """Shift k up by ψ(k) = ψ(k + 1) − 1/k, then use the asymptotic series.

    The same is done at the root of ψ, and subtracted term by term, so nothing cancels near it. The
    count of shifts is fixed, so that all threads of a GPU take one path.
    """
    name = k.dtype.name
    shifts, coefficients = _SHIFTS[name], _STIRLING[: _STIRLING_TERMS[name]]
    rounded_root = float(np.asarray(_ROOT, name))
    offset = (k - rounded_root) - (_ROOT - rounded_root + _ROOT_REMAINDER)

    def tail(y: Array | float) -> Array:
        square = (1 / y) ** 2
        return square * _polynomial(coefficients, square)

    shifted, shifted_root = k + shifts, _ROOT + shifts
    reciprocals = sum((1 / (_ROOT + i)) / (k + i) for i in range(shifts)) + (0.5 / shifted_root) / shifted
    return offset * reciprocals + jnp.log1p(offset / shifted_root) - (tail(shifted) - tail(shifted_root))


def _polynomial(coefficients: tuple[float, ...], z: Array | float) -> Array:
    """Horner's rule, the constant term first. It is unrolled so that it fuses with its neighbours."""
    total = coefficients[-1] * z + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * z + coefficient
    return total  # type: ignore[return-value]
