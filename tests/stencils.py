"""Stencils of the kinds that users' problems give, built with plain NumPy."""

import functools

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from invsolve import Grid
from invsolve.solvers.stencil import Stencil

AWKWARD_SHAPES = [(1, 1), (2, 3), (3, 1000), (301, 2), (127, 1001), (129, 1000), (1, 2, 3), (17, 9, 35)]


def build(grid, kappa, *, open_sides=(), active=None, fixed=None, leak=None, vertical_ratio=1.0):
    """On a cell-centred grid. `open_sides` lists the (axis, 0 or −1) that are held at zero, as `fixed` cells are."""
    active = np.ones(grid.shape, bool) if active is None else active
    free = active if fixed is None else active & ~fixed
    faces, leak = [], np.zeros(grid.shape) if leak is None else leak * free
    for axis, h in enumerate(grid.spacing):
        k, inside, unknown, total = (np.moveaxis(field, axis, 0) for field in (kappa, active, free, leak))
        k = k * (vertical_ratio if grid.axes[axis] == "z" else 1) / h**2
        between = 2 * k[1:] * k[:-1] / (k[1:] + k[:-1]) * (inside[1:] & inside[:-1])
        total[1:] += between * (unknown[1:] & ~unknown[:-1])
        total[:-1] += between * (unknown[:-1] & ~unknown[1:])
        low, high = (2 * k[[end]] * unknown[[end]] * ((axis, end) in open_sides) for end in (0, -1))
        faces.append(np.moveaxis(np.concatenate([low, between * (unknown[1:] & unknown[:-1]), high]), 0, axis))
    return Stencil(tuple(faces), leak if leak.any() else None)


def all_sides(ndim):
    return [(axis, end) for axis in range(ndim) for end in (0, -1)]


def assemble(stencil):
    size = np.prod(stencil.shape)
    number = np.arange(size).reshape(stencil.shape)
    diagonal = np.zeros(stencil.shape) if stencil.leak is None else np.array(stencil.leak, float)
    links = scipy.sparse.csc_array((size, size))
    for axis, face in enumerate(stencil.faces):
        face, index = np.moveaxis(np.asarray(face, float), axis, 0), np.moveaxis(number, axis, 0)
        diagonal += np.moveaxis(face[1:] + face[:-1], 0, axis)
        links += scipy.sparse.csc_array((face[1:-1].ravel(), (index[1:].ravel(), index[:-1].ravel())), (size, size))
    return (scipy.sparse.diags_array(diagonal.ravel()) - links - links.T).tocsc()


def unknowns(stencil):
    return assemble(stencil).diagonal().reshape(stencil.shape) > 0


def factorised_solve(stencil, source):
    """Zero at the points that are no unknowns."""
    matrix = assemble(stencil) + scipy.sparse.diags_array(1.0 * ~unknowns(stencil).ravel())
    return scipy.sparse.linalg.spsolve(matrix.tocsc(), np.ravel(source)).reshape(stencil.shape)


def matrix_sweeps(stencil, source, order, count, reverse=False):
    """Each sweep adds M⁻¹ × the residual, where M is the matrix's diagonal or, in that order, its lower triangle."""
    turn = np.arange(np.size(source))
    if order == "red-black":
        turn = np.argsort(np.indices(stencil.shape).sum(0).ravel() % 2, kind="stable")
    turn = turn[::-1] if reverse else turn
    matrix, u = assemble(stencil)[turn][:, turn], np.zeros(len(turn))
    part = scipy.sparse.diags_array(matrix.diagonal()) if order == "jacobi" else scipy.sparse.tril(matrix)
    factors = scipy.sparse.linalg.splu(part.tocsc(), "NATURAL", diag_pivot_thresh=0)
    for _ in range(count):
        u += factors.solve(np.ravel(source)[turn] - matrix @ u)
    return u[np.argsort(turn)].reshape(stencil.shape)


def square_cells(shape):
    counts = dict(zip("xyz", shape[::-1], strict=False))
    return Grid(**{f"n{axis}": n for axis, n in counts.items()}, **{axis: (0, n) for axis, n in counts.items()})


def growing(core, below, above, growth=1.3, width=1.0):
    """Widths: `core` even cells, and so many on each side that grow up to 20 times as wide."""
    powers = np.concatenate([np.arange(below, 0, -1), np.zeros(core), np.arange(1, above + 1)])
    return width * np.minimum(growth**powers, 20)


def graded_cells(*widths):
    """From the widths along each axis, in array order."""
    return Grid(**{f"{axis}_edges": np.cumsum([0, *line]) for axis, line in zip("xyz", widths[::-1], strict=False)})


def finite_volumes(widths, kappa):
    """The conductance of each face, with u = 0 all round, and the cells' volumes."""
    volumes, faces = functools.reduce(np.multiply.outer, widths), []
    for axis, line in enumerate(widths):
        halves = line**2 / 2 / np.moveaxis(kappa * volumes, axis, -1)
        halves = np.pad(halves, [(0, 0)] * (kappa.ndim - 1) + [(1, 1)])
        faces.append(np.moveaxis(1 / (halves[..., 1:] + halves[..., :-1]), -1, axis))
    return Stencil(tuple(faces)), volumes
