"""Slow, obvious answers that share no code with the package."""

import itertools

import numpy as np
import scipy.sparse
import scipy.sparse.linalg


def links(kappa, lengths=None, centering="node"):
    """For each point, its (neighbour or None for a side, conductance) pairs."""
    shape = kappa.shape
    lengths = lengths or (1.0,) * len(shape)
    found = {}
    for point in np.ndindex(shape):
        found[point] = []
        for axis, offset in itertools.product(range(len(shape)), (-1, 1)):
            h = lengths[axis] / (shape[axis] + (centering == "node"))
            other = tuple(i + offset * (a == axis) for a, i in enumerate(point))
            if 0 <= other[axis] < shape[axis]:
                mean = 2 * kappa[point] * kappa[other] / (kappa[point] + kappa[other])
                found[point].append((other, mean / h**2))
            else:
                found[point].append((None, kappa[point] / h**2 * (1 if centering == "node" else 2)))
    return found


def looped_sweeps(source, kappa, solver, sweeps, **geometry):
    stencil = links(np.ones(source.shape) if kappa is None else kappa, **geometry)
    points = list(np.ndindex(source.shape))
    if solver == "red-black":
        points.sort(key=lambda point: sum(point) % 2)
    u = np.zeros(source.shape)
    for _ in range(sweeps):
        old = u.copy() if solver == "jacobi" else u
        for point in points:
            inflow = sum(conductance * old[other] for other, conductance in stencil[point] if other)
            u[point] = (source[point] + inflow) / sum(conductance for _, conductance in stencil[point])
    return u


def matrix(kappa, **geometry):
    number = np.arange(kappa.size).reshape(kappa.shape)
    entries = []
    for point, around in links(kappa, **geometry).items():
        entries += [(conductance, number[point], number[point]) for _, conductance in around]
        entries += [(-conductance, number[point], number[other]) for other, conductance in around if other]
    values, rows, columns = zip(*entries, strict=True)
    return scipy.sparse.csc_array((values, (rows, columns)))


def direct_solve(source, kappa=None, **geometry):
    kappa = np.ones(source.shape) if kappa is None else kappa
    return scipy.sparse.linalg.spsolve(matrix(kappa, **geometry), source.ravel()).reshape(source.shape)


def nodes(*shape):
    """The interior nodes of the unit square or cube, as arrays (y, x) or (z, y, x)."""
    return np.meshgrid(*(np.arange(1, n + 1) / (n + 1) for n in shape), indexing="ij")


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected)


def slope(function, at, direction, step=1e-3):
    """A fourth-order central difference."""
    near = function(at + step * direction) - function(at - step * direction)
    far = function(at + 2 * step * direction) - function(at - 2 * step * direction)
    return np.asarray(8 * near - far) / (12 * step)
