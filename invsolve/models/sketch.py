"""A cheap stand-in for the Poisson model: the same equation on a coarse grid, factorised once.

It tells how strongly the data responds to each smooth change in θ. That only scales the
optimiser's variables and counts degrees of freedom: the fit itself always runs the real model.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np
import scipy.sparse
from jax import Array
from scipy.sparse.linalg import splu

from invsolve.models.poisson import Discretisation, Poisson
from invsolve.problem.grid import resized, stations
from invsolve.solvers.stencil import Stencil, discretise


class Sketch:
    def __init__(self, equation: Poisson, theta: np.ndarray, shape: tuple[int, ...]) -> None:
        fine = equation.method.grid
        coarse = resized(fine, shape)
        self._lines = [_interpolation(*line) for line in zip(stations(fine), stations(coarse), strict=True)]
        self._averages = [line.T / line.sum(axis=0)[:, None] for line in self._lines]
        self._theta = self._average(theta)
        known = self._average(np.broadcast_to(equation.known, fine.shape))
        self._equation = Poisson(known, equation.unknown, replace(equation.method, grid=coarse))
        self._screening = screening(equation.method)
        source, stencil = jax.device_get(_assemble(self._equation, self._screening, self._theta))
        # The matrix is symmetric positive definite, so it needs no pivoting.
        self._factors = splu(_sparse(stencil), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        self._u = self._factors.solve(source.ravel()).reshape(shape)

    def predict(self) -> np.ndarray:
        """u on the fine grid."""
        return _along_axes(self._lines, self._u)

    def curvature(self, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray) -> np.ndarray:
        """JᵀJ over the points `seen`, for changes in θ that are products of one column of each basis."""
        changes = np.ones(len(modes[0]))
        for average, basis, numbers in zip(self._averages, bases, modes, strict=True):
            changes = np.einsum("m...,im->m...i", changes, average @ basis[:, numbers])
        forcing = np.asarray(_forcing(self._equation, self._screening, self._theta, self._u, changes))
        responses = self._factors.solve(forcing.reshape(len(changes), -1).T)
        read = functools.reduce(scipy.sparse.kron, map(scipy.sparse.csr_array, self._lines)).tocsr()[seen.ravel()]
        return responses.T @ ((read.T @ read) @ responses)

    def _average(self, field: np.ndarray) -> np.ndarray:
        return _along_axes(self._averages, field)


def screening(method: Discretisation) -> float:
    """K sweeps from zero act much like (s − Δ)⁻¹. This is s, which is zero for the converged solve."""
    if method.sweeps is None:
        return 0.0
    pace = 1 if method.solver == "jacobi" else 2
    return sum(2 / h**2 for h in method.grid.spacing) / (pace * method.sweeps)


def response(equation: Poisson, eigenvalues: np.ndarray) -> np.ndarray:
    """How the diagonal of JᵀJ falls with a mode's eigenvalue under −Δ, up to a constant factor."""
    return (eigenvalues + screening(equation.method)) ** (-2.0 if equation.unknown == "source" else -1.0)


@jax.jit
def _assemble(equation: Poisson, screen: float, theta: Array) -> tuple[Array, Stencil]:
    source, kappa = equation.fields(theta)
    return source, discretise(equation.method.grid, kappa)._replace(leak=screen * kappa)


@jax.jit
def _forcing(equation: Poisson, screen: float, theta: Array, u: Array, changes: Array) -> Array:
    """δf − δA u for each change in θ."""

    def imbalance(theta: Array) -> Array:
        source, stencil = _assemble(equation, screen, theta)
        return source - stencil.apply(u)

    return jax.vmap(jax.linearize(imbalance, theta)[1])(changes)


def _sparse(stencil: Stencil) -> scipy.sparse.csc_array:
    """Σ Dᵀ faces D + leak, where D takes the differences across the faces of one axis."""
    matrix = scipy.sparse.diags_array(np.ravel(np.asarray(stencil.leak)))
    for axis, faces in enumerate(stencil.faces):
        factors = [scipy.sparse.eye_array(n) for n in stencil.shape]
        n = stencil.shape[axis]
        factors[axis] = scipy.sparse.eye_array(n + 1, n) - scipy.sparse.eye_array(n + 1, n, k=-1)
        difference = functools.reduce(scipy.sparse.kron, factors).tocsr()
        matrix = matrix + difference.T @ scipy.sparse.diags_array(np.ravel(faces)) @ difference
    return matrix.tocsc()


def _interpolation(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The matrix of linear interpolation between two lines of stations, with zero at the sides."""
    return np.column_stack([np.interp(fine[1:-1], coarse, hat) for hat in np.eye(len(coarse))[1:-1]])


def _along_axes(matrices: Sequence[np.ndarray], field: np.ndarray) -> np.ndarray:
    for matrix in matrices:
        field = np.tensordot(field, matrix, (0, 1))
    return field
