"""Seeded fields that multigrid finds hard, and a direct solve that keeps its digits on them."""

import numpy as np
import scipy.sparse
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import splu

from tests.stencils import assemble, unknowns


def walls(shape, rng):
    """Planes across the whole box, upright or slanting, some with a gap."""
    at, marked = np.indices(shape), np.zeros(shape, bool)
    for _ in range(rng.integers(2, 12)):
        normal = np.eye(len(shape))[rng.integers(len(shape))] + rng.normal(size=len(shape)) * rng.choice([0, 0.4])
        distance = np.tensordot(normal / np.abs(normal).max(), at - _point(shape, rng), 1)
        gap = np.abs(at - _point(shape, rng)).max(0) < rng.choice([0, 3])
        marked |= (distance >= 0) & (distance < rng.integers(1, 3)) & ~gap
    return -1.0 * marked


def boxes(shape, rng):
    """Thin walls, one within another."""
    centre = np.reshape(shape, (-1, *[1] * len(shape))) // 2 + rng.integers(-1, 2)
    radii = rng.choice(np.arange(1, min(shape) // 2 - 1), rng.integers(1, 6), replace=False)
    return -1.0 * np.isin(np.abs(np.indices(shape) - centre).max(0), radii)


def channels(shape, rng):
    """Thin, winding and well conducting."""
    field = gaussian_filter(rng.normal(size=shape), rng.uniform(1.5, 5))
    return 1.0 * (np.abs(field) < rng.uniform(0.1, 0.3) * field.std())


def inclusions(shape, rng):
    """Many blobs, which all conduct or all insulate."""
    field = gaussian_filter(rng.normal(size=shape), rng.uniform(0.7, 3))
    return rng.choice([-1.0, 1.0]) * (field > np.quantile(field, rng.uniform(0.5, 0.9)))


def _point(shape, rng):
    return rng.integers(shape).reshape(-1, *[1] * len(shape))


KINDS = (walls, boxes, channels, inclusions)


def source_for(shape, rng):
    """Uniform, noise, one well, or two of opposite signs."""
    kind = rng.integers(4)
    if kind < 2:
        return rng.normal(size=shape) if kind else np.ones(shape)
    source = np.zeros(shape)
    source.flat[rng.choice(source.size, kind - 1, replace=False)] = [1, -1][: kind - 1]
    return source


def refined_solve(stencil, source):
    """Sparse LU, refined with fluxes in extended precision. Zero at the points that are no unknowns."""
    matrix = assemble(stencil) + scipy.sparse.diags_array(1.0 * ~unknowns(stencil).ravel())
    factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    u = np.zeros(stencil.shape, np.longdouble)
    for _ in range(30):
        residual = source - (0 if stencil.leak is None else np.asarray(stencil.leak) * u)
        for axis, face in enumerate(stencil.faces):
            residual = residual + np.diff(np.asarray(face) * np.diff(u, axis=axis, prepend=0, append=0), axis=axis)
        step = factors.solve(residual.astype(float).ravel()).reshape(u.shape)
        u += step
        if np.abs(step).max() <= 1e-10 * np.abs(u).max():
            return u.astype(float)
    raise AssertionError("the refinement did not settle")
