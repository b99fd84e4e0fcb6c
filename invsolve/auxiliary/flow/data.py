"""A manufactured flow in the unit square, readings of it, and points at which to impose its equations."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.auxiliary.flow import Options
from invsolve.auxiliary.flow.losses import Flow, Quadrature, Readings, uniform_weights
from invsolve.auxiliary.flow.model import BUOYANCY, DIFFUSIVITY, FIELDS, MEAN_FLOW, OBSERVED, VISCOSITY
from invsolve.auxiliary.networks import initial_networks

_PLUME, _SHEAR, _TILT, _ENERGY = -0.3, 0.1, 0.05, 0.2
_READINGS, _POINTS_PER_WALL = 400, 32


@jax.jit
def convection_cell(points: Any) -> dict[str, Array]:
    """A Taylor–Green vortex heated from below. The turbulent fluxes are those that balance it with no forcing."""
    x, y = points.T
    sx, cx, sy, cy = (wave(math.pi * z) for z in (x, y) for wave in (jnp.sin, jnp.cos))
    friction = 2 * math.pi * VISCOSITY
    heat = 1 / (2 * math.pi) + math.pi * DIFFUSIVITY * _PLUME
    return {
        "U": sx * cy,
        "V": -cx * sy,
        "T": 1 - y + _PLUME * cx * sy,
        "uu": _ENERGY + (_SHEAR + friction - _TILT) * cx * cy,
        "uv": _SHEAR * sx * sy,
        "vv": _ENERGY + (_SHEAR - friction - _TILT - BUOYANCY * _PLUME / math.pi) * cx * cy,
        "ut": -heat * sx * sy,
        "vt": heat * cx * cy + _PLUME * sy**2 / 2,
        "P": (cx**2 + cy**2) / 2 + BUOYANCY * (y - y**2 / 2) + _TILT * cx * cy,
    }


def draw_flow(options: Options, rng: np.random.Generator) -> Flow:
    """Weights that are to adapt start at 1."""
    dtype, fixed = options.dtype, options.weighting == "fixed"
    return Flow(
        readings=draw_readings(_READINGS, options.noise, rng, dtype),
        initial=initial_networks(len(FIELDS), (2, *[options.width] * options.depth, 1), rng, dtype),
        collocation=collocation(options.sampler, options.n, rng, dtype),
        walls=wall_values(dtype),
        weights=uniform_weights(options.alpha, 1 - options.alpha, dtype) if fixed else uniform_weights(1, 1, dtype),
    )


def draw_readings(count: int, noise: float, rng: np.random.Generator, dtype: str) -> Readings:
    """The eight observed fields at scattered points. `noise` is a fraction of each field's RMS."""
    points = _latin_hypercube(count, rng)
    exact = _values(OBSERVED, points)
    sigma = noise * np.sqrt(np.mean(exact**2, axis=1, keepdims=True))
    return Readings(points.astype(dtype), (exact + sigma * rng.normal(size=exact.shape)).astype(dtype))


def wall_values(dtype: str) -> Readings:
    along = np.linspace(0, 1, _POINTS_PER_WALL)
    walls = [np.stack([along, np.full_like(along, side)], axis=1) for side in (0, 1)]
    points = np.concatenate([*walls, *(wall[:, ::-1] for wall in walls)])
    return Readings(points.astype(dtype), _values(MEAN_FLOW, points).astype(dtype))


def collocation(sampler: str, count: int, rng: np.random.Generator, dtype: str) -> Quadrature:
    """A Gauss–Legendre grid is the smallest square one with at least `count` points."""
    if sampler == "latin-hypercube":
        return Quadrature(_latin_hypercube(count, rng).astype(dtype), np.full(count, 1 / count, dtype))
    nodes, weights = np.polynomial.legendre.leggauss(math.isqrt(count - 1) + 1)
    return Quadrature(square_grid((nodes + 1) / 2).astype(dtype), np.outer(weights, weights / 4).ravel().astype(dtype))


def square_grid(axis: np.ndarray) -> np.ndarray:
    """Rows (x, y), in the order of an array indexed [y, x]."""
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)


def _latin_hypercube(count: int, rng: np.random.Generator) -> np.ndarray:
    strata = np.stack([rng.permutation(count), rng.permutation(count)], axis=1)
    return (strata + rng.random((count, 2))) / count


def _values(names: tuple[str, ...], points: np.ndarray) -> np.ndarray:
    fields = convection_cell(points)
    return np.array([fields[name] for name in names])
