"""What is timed for each auxiliary model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.models.cubic import cubic
from invsolve.models.gamma import gamma_logpdf
from invsolve.problem.auxiliary import FORMS, FlowOptions
from invsolve.synthetic.epidemic import draw_epidemic
from invsolve.synthetic.flow import draw_flow
from invsolve.synthetic.gamma import draw_arguments


class Programs(NamedTuple):
    """Both take all of a workload's arguments."""

    forward: Callable[..., Any]
    gradient: Callable[..., Any]


class Workload(NamedTuple):
    size_label: str
    sizes: tuple[int, ...]
    draw: Callable[[int, np.random.Generator, str], Any]  # the arguments, for a size and a dtype
    programs: dict[str, Programs]  # by backend


def _draw_cells(n: int, rng: np.random.Generator, dtype: str) -> tuple[np.ndarray, ...]:
    """p, A and a cotangent."""
    return tuple(low + rng.random((n + 2,) * 3, np.dtype(dtype)) for low in (1, 0.5, -0.5))


def _cubic(backend: str) -> Programs:
    function = partial(cubic, backend=backend)
    return Programs(lambda p, a, _: function(p, a), lambda p, a, cotangent: jax.vjp(function, p, a)[1](cotangent))


def _gamma(logpdf: Callable[[Array, Array, Array], Array]) -> Programs:
    return Programs(logpdf, jax.grad(lambda *arguments: jnp.sum(logpdf(*arguments)), (0, 1, 2)))


def _draw_epidemic(n: int, rng: np.random.Generator, dtype: str) -> Any:
    model = draw_epidemic(n, FORMS[0], rng, dtype)
    return model.start(), model


def _draw_flow(width: int, rng: np.random.Generator, dtype: str) -> Any:
    model = draw_flow(FlowOptions(width=width, dtype=dtype), rng)
    return model.start(), model


def _loss(networks: Any, model: Any) -> Array:
    return model.loss(networks)[0]


_NETWORKS = {"jax": Programs(_loss, jax.grad(_loss))}

WORKLOADS = {
    "cubic": Workload(
        "n (n³ cells inside the halo)",
        (8, 16, 32, 64, 128, 256),
        _draw_cells,
        {backend: _cubic(backend) for backend in ("jax", "fused")},
    ),
    "gamma": Workload(
        "n (elements)",
        tuple(10**power for power in range(2, 8)),
        draw_arguments,
        {
            "plain": _gamma(lambda x, k, theta: jax.scipy.stats.gamma.logpdf(x, k, scale=theta)),
            "jax": _gamma(gamma_logpdf),
        },
    ),
    "epidemic": Workload("n (states)", (25, 250, 2500, 25_000, 250_000), _draw_epidemic, _NETWORKS),
    "flow": Workload("n (the networks' width)", (5, 20, 80, 320), _draw_flow, _NETWORKS),
}
