"""ln Γ and its derivative ψ for positive arguments, accurate relative to their values even at their roots."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import polynomial
from scipy import special

_ROOT = 1.4616321449683622  # of ψ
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
    root, shifts = float(np.asarray(_ROOT, name)), _SHIFTS[name]
    offset, shifted_root = k - root, root + shifts
    reciprocal, square_at_root = 1 / (k + shifts), shifted_root**-2
    recurrence = sum((1 / (root + i)) / (k + i) for i in range(shifts)) + 0.5 / shifted_root * reciprocal
    # The series is a polynomial in 1/k², so its change since the root has the change in 1/k² as a factor.
    quotient = polynomial.polydiv((0, *_STIRLING[: _STIRLING_TERMS[name]]), (-square_at_root, 1))[0]
    change = -square_at_root * (offset * reciprocal) * (1 + shifted_root * reciprocal)
    series = change * _polynomial(tuple(quotient.tolist()), reciprocal**2)
    return offset * recurrence + jnp.log1p(offset / shifted_root) - series + float(special.digamma(root))


def _polynomial(coefficients: tuple[float, ...], z: Array) -> Array:
    """Horner's rule, the constant term first. It is unrolled so that it fuses with its neighbours."""
    total = coefficients[-1] * z + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * z + coefficient
    return total
