"""One-dimensional modes that suit both the equation and the prior.

Sines diagonalise the equation, which holds u at zero on the edge, and cosines the prior, which
leaves θ free there. Either alone is a poor preconditioner. The solutions of
(prior's operator) φ = λ (equation's operator)⁻¹ φ are waves that meet both edge conditions, and
their products make the whole Hessian nearly diagonal, at any weight and on any grid.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy.linalg

from invsolve.problem.grid import Grid, side_distance


class Modes(NamedTuple):
    """The columns of `basis` have unit length, smoothest first. L is −d²/dx² with no-flux ends."""

    basis: np.ndarray
    curved: np.ndarray  # L basis
    eigenvalues: np.ndarray  # of −d²/dx² with the equation's ends, as each mode feels it


def grid_modes(grid: Grid, held: list[tuple[bool, bool]]) -> list[Modes]:
    """`held` says, for each end of each axis, whether u is held there."""
    return [_line_modes(*line, side_distance(grid)) for line in zip(grid.shape, grid.spacing, held, strict=True)]


@functools.lru_cache(maxsize=3)
def _line_modes(n: int, h: float, held: tuple[bool, bool], side: float) -> Modes:
    difference = np.diff(np.eye(n), axis=0)
    free = difference.T @ difference
    fixed = free + (0 if any(held) else np.eye(n) / n**2)
    for end, is_held in zip((0, -1), held, strict=True):
        fixed[end, end] += is_held / side
    green = scipy.linalg.inv(fixed)
    basis = scipy.linalg.eigh(green, free + np.eye(n) / n**2)[1][:, ::-1]
    basis /= np.linalg.norm(basis, axis=0)
    return Modes(basis, free @ basis / h**2, 1 / np.sum(basis * (green @ basis), axis=0) / h**2)
