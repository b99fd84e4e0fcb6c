"""Directions in θ along which the misfit and the penalty are both nearly uncoupled.

The smoothest modes are the ones that gaps and a varying κ couple, so their Hessian is worked out
in full from a sketch of the model, and diagonalised. The rest are taken one by one.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.methods.modes import Modes, grid_modes
from invsolve.priors.covariance import along_axes
from invsolve.priors.smooth import SmoothPrior


class FieldModel(Protocol):
    """What a forward model adds to be scaled by a spectrum. It has one unknown field, and reads u on its grid."""

    def held_ends(self) -> list[tuple[bool, bool]]:
        """For each end of each axis, whether u is held there."""

    def curvature(
        self, theta: np.ndarray, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray
    ) -> np.ndarray:
        """Roughly JᵀJ over the readings `seen`, for changes in θ that are products of one column of each basis."""

    def falloff(self, eigenvalues: Sequence[np.ndarray]) -> np.ndarray:
        """The diagonal of JᵀJ up to a factor, for the modes with these eigenvalues of −d²/dx² along each axis."""


class Directions(NamedTuple):
    bases: tuple[np.ndarray, ...]
    coupled: np.ndarray  # the flat indices of the smoothest modes
    mixing: np.ndarray

    def field(self, amounts: Array) -> Array:
        """The change in θ made of these amounts of each direction."""
        field = amounts.at[self.coupled].set(self.mixing @ amounts[self.coupled], unique_indices=True)
        return along_axes(self.bases, field.reshape([len(basis) for basis in self.bases]))


class Spectrum(NamedTuple):
    """The second derivatives along each direction: of the misfit with a sigma of 1, and of the penalty."""

    directions: Directions
    misfit: np.ndarray
    penalty: np.ndarray

    def freedom(self, weight: float) -> float:
        """The effective number of parameters: how many directions the data decides, not the prior."""
        return float(np.sum(self.misfit / (self.misfit + weight * self.penalty)))


def analyse(model: FieldModel, prior: SmoothPrior, seen: np.ndarray, theta: np.ndarray, count: int) -> Spectrum:
    """The spectrum near `theta`, with the `count` smoothest modes treated in full."""
    modes = grid_modes(prior.grid, model.held_ends())
    eigenvalues = functools.reduce(np.add.outer, [line.eigenvalues for line in modes]).ravel()
    coupled = np.argsort(eigenvalues, kind="stable")[:count]
    numbers = np.unravel_index(coupled, theta.shape)
    bases = tuple(line.basis for line in modes)

    misfit_block = model.curvature(theta, bases, numbers, seen)
    penalty_block = prior.curvature(*_coupled_products(modes, numbers))

    # The rougher half of the block sets the level of the modes beyond it.
    misfit = model.falloff([line.eigenvalues for line in modes]).ravel()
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
