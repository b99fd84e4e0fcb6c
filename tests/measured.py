"""Fields as another program would compute them: by SciPy, on a finer grid than the one inverted."""

import functools

import numpy as np

from invsolve import Data, Equation, Grid, Prior, Problem
from tests.reference import direct_solve, nodes

SHAPE = (40, 48)  # one shape, so that tests share compiled programs
GRID = Grid(nx=SHAPE[1], ny=SHAPE[0], centering="node")


def _bumps(y, x):
    return np.exp(-((x - 0.3) ** 2 + (y - 0.6) ** 2) / 0.03) - 0.8 * np.exp(-((x - 0.7) ** 2 + (y - 0.3) ** 2) / 0.04)


@functools.cache
def _exact(unknown):
    y, x = nodes(*(2 * n + 1 for n in SHAPE))
    theta = _bumps(y, x) + (1 + 2 * x + y / 2 if unknown == "source" else 0)
    u = direct_solve(theta) if unknown == "source" else direct_solve(np.ones(theta.shape), np.exp(theta))
    return theta[1::2, 1::2], u[1::2, 1::2]


def measured(unknown="source", noise=0.003):
    """(θ, noisy u, sigma). The source is a ramp with bumps, which does not vanish at the edge."""
    theta, u = _exact(unknown)
    sigma = noise * np.sqrt(np.mean(u**2))
    return theta, u + sigma * np.random.default_rng(3).normal(size=SHAPE), sigma


def field_problem(u, unknown="source", sigma=None, **prior):
    equation = Equation(**{"source": 1.0, unknown: "unknown"})
    return Problem(grid=GRID, equation=equation, data=Data(field=u, sigma=sigma), prior=Prior(**prior))
