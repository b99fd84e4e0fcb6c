"""Noisy data from a synthetic θ."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.whole_field import WholeField
from invsolve.problem.grid import resized
from invsolve.synthetic.fields import draw_field


class Synthetic(NamedTuple):
    theta: np.ndarray
    observed: np.ndarray
    sigma: float


def synthesise(equation: Poisson, generator: str, noise: float, seed: int) -> Synthetic:
    """`noise` is a fraction of u's RMS. The equation's grid must be node-centred.

    Converged data comes from a grid of half the spacing, so that a fit meets discretisation error
    as it would in measured data. K plain sweeps mean something else on each grid, so theirs cannot.
    """
    grid = equation.method.grid
    if equation.method.sweeps is None:
        fine, shared = resized(grid, tuple(2 * n + 1 for n in grid.shape)), np.s_[1::2, 1::2]
        known = {name: _refined(values) for name, values in equation.known.items()}
    else:
        fine, shared, known = grid, np.s_[0::1, 0::1], equation.known
    theta = draw_field(generator, seed, *fine.coordinates)
    exact = Poisson(known, replace(equation.method, grid=fine, dtype="float64"))
    u = np.asarray(WholeField(exact).solve({"source" if exact.linear else "coefficient": theta}).predicted)
    u = u.reshape(fine.shape)[shared]
    if not np.isfinite(u).all():
        raise RuntimeError("the solve for the synthetic data did not converge")
    sigma = noise * float(np.sqrt(np.mean(u**2)))
    return Synthetic(theta[shared].copy(), u + sigma * np.random.default_rng([seed, 1]).normal(size=u.shape), sigma)


def _refined(field: np.ndarray) -> np.ndarray:
    """Linear interpolation to half the spacing, level beyond the last nodes. A number stays as it is."""
    for axis, n in enumerate(field.shape):
        position = np.arange(2 * n + 1)
        before, after = np.maximum((position - 1) // 2, 0), np.minimum(position // 2, n - 1)
        field = (field.take(before, axis) + field.take(after, axis)) / 2
    return field
