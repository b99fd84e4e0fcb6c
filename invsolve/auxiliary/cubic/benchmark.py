"""What `compare` times: the forward and the backward pass, on each backend."""

from functools import partial

import jax
import numpy as np

from invsolve.auxiliary.compare import Programs, Workload
from invsolve.auxiliary.cubic.model import cubic


def _draw(n: int, rng: np.random.Generator, dtype: str) -> tuple[np.ndarray, ...]:
    """p, A and a cotangent."""
    return tuple(low + rng.random((n + 2,) * 3, np.dtype(dtype)) for low in (1, 0.5, -0.5))


def _programs(backend: str) -> Programs:
    function = partial(cubic, backend=backend)
    return Programs(lambda p, a, _: function(p, a), lambda p, a, cotangent: jax.vjp(function, p, a)[1](cotangent))


_PROGRAMS = {backend: _programs(backend) for backend in ("jax", "fused")}
WORKLOAD = Workload("n (n³ cells inside the halo)", (8, 16, 32, 64, 128, 256), _draw, _PROGRAMS)
