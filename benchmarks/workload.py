"""The work that the solver benchmarks time: the value and the gradient in θ = ln κ of ½ Σ (u − observed)².

The grid is the cell-centred unit square or cube, with f = 1 and u = 0 on the edge.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft

from invsolve import Grid, solve
from invsolve.problem.grid import unit_grid

TOLERANCE = 1e-8
OBSERVED = 0.01


def unit_cells(shape: tuple[int, ...]) -> Grid:
    return replace(unit_grid(shape), centering="cell")


def smooth_theta(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """A random sum of the first eight cosines along each axis, with a standard deviation of 1."""
    theta = scipy.fft.idctn(np.random.default_rng(seed).normal(size=(8,) * len(shape)), s=shape)
    return (theta - theta.mean()) / theta.std()


def value_and_gradient(theta: np.ndarray, backend: str, *, ensemble: bool = False) -> Callable[[], Any]:
    """Compiled, with θ on the device. An `ensemble` has its members along the first axis."""

    def misfit(theta: jax.Array) -> jax.Array:
        grid = unit_cells(theta.shape)
        u = solve(jnp.ones_like(theta), jnp.exp(theta), grid=grid, tol=TOLERANCE, backend=backend).u
        return jnp.sum((u - OBSERVED) ** 2) / 2

    both = jax.value_and_grad(misfit)
    return partial(jax.jit(jax.vmap(both) if ensemble else both).lower(theta).compile(), jnp.asarray(theta))
