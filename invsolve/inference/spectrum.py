"""Directions in θ along which the misfit and the penalty are both nearly uncoupled.

The smoothest modes are the ones that gaps and a varying κ couple, so their Hessian is worked out
in full from a sketch of the model, and diagonalised. The rest are taken one by one.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.modes import Modes, grid_modes
from invsolve.physics.steady.coarse import held_ends
from invsolve.physics.steady.poisson import FieldMisfit
from invsolve.physics.steady.sketch import Sketch, response
from invsolve.priors.covariance import along_axes
from invsolve.priors.smooth import SmoothPrior

_POINTS_PER_HALF_WAVE = 2.5
_FEWEST_SKETCH_POINTS = 16


class Directions(NamedTuple):
    bases: tuple[np.ndarray, ...]
    coupled: np.ndarray  # the flat indices of the smoothest modes
    mixing: np.ndarray

    def field(self, amounts: Array) -> Array:
        """The change in θ made of these amounts of each direction."""
        field = amounts.at[self.coupled].set(self.mixing @ amounts[self.coupled], unique_indices=True)
        return along_axes(self.bases, field.reshape([len(basis) for basis in self.bases]))


class Spectrum(NamedTuple):
    """The second derivatives of the misfit and of the penalty along each direction."""

    directions: Directions
    misfit: np.ndarray
    penalty: np.ndarray

    def freedom(self, weight: float) -> float:
        """The effective number of parameters: how many directions the data decides, not the prior."""
        return float(np.sum(self.misfit / (self.misfit + weight * self.penalty)))


def analyse(model: FieldMisfit, prior: SmoothPrior, theta: np.ndarray, count: int) -> Spectrum:
    """The spectrum near `theta`, with the `count` smoothest modes treated in full."""
    modes = grid_modes(prior.grid, held_ends(model.equation))
    eigenvalues = functools.reduce(np.add.outer, [line.eigenvalues for line in modes]).ravel()
    coupled = np.argsort(eigenvalues, kind="stable")[:count]
    numbers = np.unravel_index(coupled, theta.shape)
    bases = tuple(line.basis for line in modes)

    resolution = (max(int(_POINTS_PER_HALF_WAVE * (axis.max() + 1)), _FEWEST_SKETCH_POINTS) for axis in numbers)
    sketch = Sketch(model.equation, theta, tuple(map(min, resolution, theta.shape)))
    misfit_block = sketch.curvature(bases, numbers, ~np.isnan(np.asarray(model.observed))) / float(model.unit) ** 2
    penalty_block = prior.curvature(*_coupled_products(modes, numbers))

    # The rougher half of the block sets the level of the modes beyond it.
    ratios = [model.equation.method.vertical_ratio if axis == "z" else 1 for axis in prior.grid.axes]
    felt = functools.reduce(np.add.outer, [ratio * line.eigenvalues for ratio, line in zip(ratios, modes, strict=True)])
    misfit = response(model.equation, felt.ravel())
    rougher = slice(len(coupled) // 2, None)
    misfit *= np.mean(np.diag(misfit_block)[rougher] / misfit[coupled][rougher])
    penalty = prior.curvature(*_own_products(modes)).ravel()

    # Both blocks span many decades. Solved against their balanced sum, every direction keeps its digits.
    middle = coupled[len(coupled) // 4]
    balanced = misfit_block + misfit[middle] / penalty[middle] * penalty_block
    mixing = scipy.linalg.eigh(misfit_block, balanced)[1]
    for diagonal, block in ((misfit, misfit_block), (penalty, penalty_block)):
        diagonal[coupled] = np.abs(np.sum(mixing * (block @ mixing), axis=0))
    return Spectrum(Directions(bases, coupled, mixing), misfit, penalty)


def _factors(line: Modes) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pairs whose products are the stiffness, bending and mass of `SmoothPrior.curvature`."""
    return [(line.basis, line.curved), (line.curved, line.curved), (line.basis, line.basis)]


def _coupled_products(modes: list[Modes], numbers: tuple[np.ndarray, ...]) -> list[list[np.ndarray]]:
    by_axis = [
        [(p[:, : k.max() + 1].T @ q[:, : k.max() + 1])[np.ix_(k, k)] for p, q in _factors(line)]
        for line, k in zip(modes, numbers, strict=True)
    ]
    return [list(products) for products in zip(*by_axis, strict=True)]


def _own_products(modes: list[Modes]) -> list[list[np.ndarray]]:
    by_axis = [[np.sum(p * q, axis=0) for p, q in _factors(line)] for line in modes]
    return [list(np.meshgrid(*products, indexing="ij", sparse=True)) for products in zip(*by_axis, strict=True)]
