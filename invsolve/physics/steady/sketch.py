"""A cheap stand-in for the Poisson model: the same equation on a coarse grid, factorised once.

It tells how strongly the data responds to each smooth change in θ. That only scales the
optimiser's variables and counts degrees of freedom: the fit itself always runs the real model.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax import Array
from scipy.sparse.linalg import splu

from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.priors.covariance import along_axes
from invsolve.problem.grid import cell_volume, resized, stations
from invsolve.problem.layout import CLOSED, FIXED, FREE, SIDE, Layout, interior
from invsolve.solvers.stencil import Stencil, discretise

_LEAST_SHARE = 0.05  # of a point's interpolation weights, that is taken to lie on active cells


class Sketch:
    def __init__(self, equation: Poisson, theta: np.ndarray, shape: tuple[int, ...]) -> None:
        equation = jax.device_get(equation)
        fine, layout = equation.method.grid, equation.layout
        coarse = resized(fine, shape)
        lines = zip(stations(fine), stations(coarse), held_ends(equation), strict=True)
        self._lines = [interpolation(*line) for line in lines]
        self._averages = [line.T / line.sum(axis=0)[:, None] for line in self._lines]
        self._active = None if layout is None else interior(layout.kind) != CLOSED
        self._theta = self._average(theta)
        known = {name: self._average(np.broadcast_to(values, fine.shape)) for name, values in equation.known.items()}
        layout = None if layout is None else coarsened(layout, shape, cell_volume(fine) / cell_volume(coarse))
        self._equation = Poisson(known, replace(equation.method, grid=coarse), layout)
        self._screening = screening(equation.method)
        source, stencil = jax.device_get(_assemble(self._equation, self._screening, self._theta))
        # The matrix is symmetric positive definite, so it needs no pivoting.
        self._factors = splu(_sparse(stencil), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        self._u = self._factors.solve(source.ravel()).reshape(shape)

    def curvature(self, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray) -> np.ndarray:
        """JᵀJ over the points `seen`, for changes in θ that are products of one column of each basis."""
        changes = np.ones(len(modes[0]))
        for average, basis, numbers in zip(self._averages, bases, modes, strict=True):
            changes = np.einsum("m...,im->m...i", changes, average @ basis[:, numbers])
        forcing = np.asarray(_forcing(self._equation, self._screening, self._theta, self._u, changes))
        responses = self._factors.solve(forcing.reshape(len(changes), -1).T)
        read = functools.reduce(scipy.sparse.kron, map(scipy.sparse.csr_array, self._lines)).tocsr()[seen.ravel()]
        if self._equation.layout is not None:  # weights on inactive cells go to the rest
            dropped = read @ (interior(self._equation.layout.kind) == CLOSED).ravel()
            read = scipy.sparse.diags_array(1 / np.maximum(1 - dropped, _LEAST_SHARE)) @ read
        return responses.T @ ((read.T @ read) @ responses)

    def _average(self, field: np.ndarray) -> np.ndarray:
        """Over the active cells."""
        if self._active is None:
            return along_axes(self._averages, field)
        total, share = (along_axes(self._averages, values) for values in (field * self._active, self._active))
        return np.where(share > 0, total / np.where(share > 0, share, 1), field[self._active].mean())


def screening(method: Discretisation) -> float:
    """K sweeps from zero act much like (s − Δ)⁻¹. This is s, which is zero for the converged solve."""
    if method.sweeps is None:
        return 0.0
    pace = 1 if method.solver == "jacobi" else 2
    return sum(2 / h**2 for h in method.grid.spacing) / (pace * method.sweeps)


@jax.jit
def _assemble(equation: Poisson, screen: float, theta: Array) -> tuple[Array, Stencil]:
    unknowns = {"source" if equation.linear else "coefficient": theta}
    if equation.layout is not None:
        stencil, sources = equation.system(unknowns)
        return sources[0], stencil._replace(leak=jnp.where(stencil.diagonal() == 0, 1, jnp.asarray(stencil.leak)))
    source, kappa = equation.fields(unknowns)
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


def held_ends(equation: Poisson) -> list[tuple[bool, bool]]:
    """For each end of each axis, whether u is held anywhere on that side."""
    axes, layout = range(len(equation.method.grid.shape)), equation.layout
    if layout is None:
        return [(True, True) for _ in axes]
    held = np.asarray(layout.kind) == SIDE
    low, high = ([bool(interior(held.take(end, axis)).any()) for axis in axes] for end in (0, -1))
    return list(zip(low, high, strict=True))


def interpolation(fine: np.ndarray, coarse: np.ndarray, held: tuple[bool, bool]) -> np.ndarray:
    """The matrix of linear interpolation between two lines of stations: towards zero at a held side, else level."""
    hats = np.eye(len(coarse))[1:-1]
    hats[0, 0], hats[-1, -1] = np.logical_not(held)
    return np.column_stack([np.interp(fine[1:-1], coarse, hat) for hat in hats])


def coarsened(layout: Layout, shape: tuple[int, ...], volume_ratio: float) -> Layout:
    """A coarse cell is fixed if any of its cells is, and else active if any is."""
    starts = [np.arange(count) * n // count for count, n in zip(shape, layout.leak.shape, strict=True)]
    padded = [np.concatenate([[0], line + 1, [n + 1]]) for line, n in zip(starts, layout.leak.shape, strict=True)]
    kind = _merged(np.maximum, layout.kind, padded)
    holding = _merged(np.add, (layout.kind >= FIXED).astype(float), padded)
    held = _merged(np.add, layout.held, padded) / np.maximum(holding, 1)
    widths = tuple(np.concatenate([w[:1], np.ones(n - 2), w[-1:]]) for w, n in zip(layout.widths, shape, strict=True))
    free = interior(kind) == FREE
    leak, inflow = (_merged(np.add, flow, starts) * volume_ratio * free for flow in (layout.leak, layout.inflow))
    return Layout(kind, held, layout.level, widths, leak, inflow)


def _merged(how: np.ufunc, values: np.ndarray, starts: list[np.ndarray]) -> np.ndarray:
    """Reduces the runs of entries that begin at `starts`, along each of the last axes."""
    for axis, line in enumerate(starts):
        values = how.reduceat(np.asarray(values), line, axis - len(starts))
    return values
