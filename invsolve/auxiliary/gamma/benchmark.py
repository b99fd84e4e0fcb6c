"""What `compare` times: the log density and its gradient, beside JAX's own."""

from collections.abc import Callable

import jax
import numpy as np

from invsolve.auxiliary.compare import Programs, Workload
from invsolve.auxiliary.gamma.model import gamma_logpdf


def _draw(count: int, rng: np.random.Generator, dtype: str) -> tuple[np.ndarray, ...]:
    """x, k and θ from a random mean and rate, so that k reaches down to 1e-6."""
    rate, mean = np.abs(rng.standard_normal((2, count), np.dtype(dtype))) + 0.001
    return 1 - rng.random(count, np.dtype(dtype)), mean * rate, 1 / rate


def _programs(logpdf: Callable[..., jax.Array]) -> Programs:
    return Programs(logpdf, jax.grad(lambda *arguments: logpdf(*arguments).sum(), (0, 1, 2)))


_PLAIN = _programs(lambda x, k, theta: jax.scipy.stats.gamma.logpdf(x, k, scale=theta))
_SIZES = tuple(10**power for power in range(2, 8))
WORKLOAD = Workload("n (elements)", _SIZES, _draw, {"plain": _PLAIN, "jax": _programs(gamma_logpdf)})
