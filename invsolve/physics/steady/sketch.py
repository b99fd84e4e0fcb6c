"""A cheap stand-in for the Poisson model: the same equation on a coarse grid, factorised once.

It tells how strongly the data responds to each smooth change in θ. That only scales the
optimiser's variables and counts degrees of freedom: the fit itself always runs the real model.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array

from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.priors.covariance import along_axes
from invsolve.problem.grid import cell_volume, resized, stations
from invsolve.problem.layout import CLOSED, FIXED, FREE, SIDE, Layout, interior, volumes
from invsolve.solvers.stencil import Stencil, discretise

_POINTS_PER_HALF_WAVE, _FEWEST_POINTS = 2.5, 16
_LEAST_SHARE = 0.05  # of a point's interpolation weights, that is taken to lie on active cells


def sketched_curvature(
    equation: Poisson, theta: np.ndarray, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray
) -> np.ndarray:
    """JᵀJ over the points `seen`, for changes in θ that are products of one column of each basis."""
    from scipy.sparse.linalg import splu  # slow to import

    needed = (max(int(_POINTS_PER_HALF_WAVE * (axis.max() + 1)), _FEWEST_POINTS) for axis in modes)
    fine, layout, screen = equation.method.grid, equation.layout, screening(equation.method)
    coarse, active = resized(fine, tuple(map(min, needed, fine.shape))), layout and interior(layout.kind) != CLOSED
    lines = [_interpolation(*line) for line in zip(stations(fine), stations(coarse), held_ends(equation), strict=True)]
    averages = [line.T / line.sum(axis=0)[:, None] for line in lines]

    def average(field: np.ndarray) -> np.ndarray:
        """Over the active cells."""
        field = np.broadcast_to(field, fine.shape)
        if active is None:
            return along_axes(averages, field)
        total, share = (along_axes(averages, values) for values in (field * active, active))
        return np.where(share > 0, total / np.where(share > 0, share, 1), field[active].mean())

    layout = layout and _coarsened(layout, coarse.shape, cell_volume(fine) / cell_volume(coarse))
    sketch = Poisson(jax.tree.map(average, equation.known), replace(equation.method, grid=coarse), layout)
    source, stencil = jax.device_get(_assemble(sketch, screen, theta := average(theta)))
    # The matrix is symmetric positive definite, so it needs no pivoting.
    factors = splu(_sparse(stencil), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    changes = np.ones(len(modes[0]))
    for matrix, basis, numbers in zip(averages, bases, modes, strict=True):
        changes = np.einsum("m...,im->m...i", changes, matrix @ basis[:, numbers])
    if equation.linear:
        forcing = changes if layout is None else changes * volumes(layout)
    else:
        forcing = _forcing(sketch, screen, theta, factors.solve(source.ravel()).reshape(coarse.shape), changes)
    responses = factors.solve(np.reshape(np.asarray(forcing), (len(changes), -1)).T)
    return responses.T @ (_overlaps(lines, seen.reshape(fine.shape), layout) @ responses)


def _overlaps(lines: list[np.ndarray], seen: np.ndarray, layout: Layout | None) -> "scipy.sparse.csr_array":
    """RᵀR, where R interpolates from the active coarse points to those seen. It is summed one axis at a time."""
    dropped = 0 if layout is None else along_axes(lines, interior(layout.kind) == CLOSED)
    pairs, shape = [np.nonzero(line.T @ line) for line in lines], [line.shape[1] for line in lines]
    products = [(line[:, i] * line[:, j]).T for line, (i, j) in zip(lines, pairs, strict=True)]
    overlaps = along_axes(products, seen / np.maximum(1 - dropped, _LEAST_SHARE) ** 2)
    places = [np.ravel_multi_index(np.ix_(*ends), shape).ravel() for ends in zip(*pairs, strict=True)]
    return scipy.sparse.csr_array((overlaps.ravel(), places), (math.prod(shape),) * 2)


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


def _sparse(stencil: Stencil) -> "scipy.sparse.csc_array":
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


def _interpolation(fine: np.ndarray, coarse: np.ndarray, held: tuple[bool, bool]) -> np.ndarray:
    """The matrix of linear interpolation between two lines of stations: towards zero at a held side, else level."""
    hats = np.eye(len(coarse))[1:-1]
    hats[0, 0], hats[-1, -1] = np.logical_not(held)
    return np.column_stack([np.interp(fine[1:-1], coarse, hat) for hat in hats])


def _coarsened(layout: Layout, shape: tuple[int, ...], volume_ratio: float) -> Layout:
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
