"""Conjugate gradients with Ruge–Stüben multigrid, in NumPy. Its coarse levels follow κ, so no barrier slows it."""

import itertools
import math

import numpy as np
import pyamg
import scipy.sparse

_SHIFT = 1e-14  # of the diagonal, whose rounding would otherwise leave a sealed region singular
_MOST_ROUNDS, _MOST_ITERATIONS = 4, 60
_COARSEST_POINTS = 300
_LEAST_CORRECTION = 1e-7  # of u's peak: a round that changes u by less shows that it was right


class AlgebraicSolver:
    """For a stencil's faces and leak, whose conductances span `contrast`."""

    def __init__(self, faces: list[np.ndarray], leak: np.ndarray, contrast: float) -> None:
        self.faces, self.leak = [face.astype(float) for face in faces], leak.astype(float)
        # The V-cycle sees through a barrier that is weaker than the shift, so its steps then understate the error.
        self.understatement = max(1.0, 100 * _SHIFT * contrast)
        matrix = self._matrix()
        self.unit = matrix.diagonal().max()
        splitting = "RS", {"second_pass": True}
        self.cycle = pyamg.ruge_stuben_solver(
            matrix / self.unit, CF=splitting, max_coarse=_COARSEST_POINTS, coarse_solver="splu"
        ).aspreconditioner()

    def solve(self, source: np.ndarray, tol: float) -> np.ndarray | None:
        """By iterative refinement, with residuals in extended precision. None if that does not settle."""
        u, tol = np.zeros(source.shape), min(tol, _LEAST_CORRECTION / 100) / self.understatement
        for _ in range(_MOST_ROUNDS):
            residual = (source - self.apply(u.astype(np.longdouble))).astype(float)
            correction, settled = self._correction(residual, np.abs(u).max(), tol)
            u += correction
            if settled and np.abs(correction).max() <= _LEAST_CORRECTION * np.abs(u).max():
                return u
        return None

    def apply(self, u: np.ndarray) -> np.ndarray:
        fluxes = (face * np.diff(u, axis=axis, prepend=0, append=0) for axis, face in enumerate(self.faces))
        return self.leak * u - sum(np.diff(flux, axis=axis) for axis, flux in enumerate(fluxes))

    def _correction(self, residual: np.ndarray, peak: float, tol: float) -> tuple[np.ndarray, bool]:
        """A⁻¹ residual, and whether its steps fell to `tol` of its own peak or of the given one."""
        u, direction, energy, scale = np.zeros_like(residual), 0.0, 1.0, np.abs(residual).max() or 1.0
        residual, peak = residual / scale, peak * self.unit / scale
        for _ in range(_MOST_ITERATIONS):
            smoothed = (self.cycle @ residual.ravel()).reshape(u.shape)
            previous, energy = energy, np.sum(residual * smoothed)
            if settled := energy == 0:
                break
            direction = smoothed + energy / previous * direction
            image = self.apply(direction) / self.unit
            step = energy / np.sum(direction * image)
            u, residual = u + step * direction, residual - step * image
            if settled := max(abs(step), 1) * np.abs(direction).max() <= tol * max(peak, np.abs(u).max()):
                break
        return u * (scale / self.unit), settled

    def _matrix(self) -> scipy.sparse.csr_array:
        shape = self.leak.shape
        number = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        diagonal, entries = self.leak.copy(), []
        for axis, face in enumerate(self.faces):
            face, index, total = (np.moveaxis(field, axis, 0) for field in (face, number, diagonal))
            total += face[:-1] + face[1:]
            entries += [(-face[1:-1], *pair) for pair in itertools.permutations((index[:-1], index[1:]))]
        diagonal[diagonal == 0] = diagonal.max()  # points that are no unknowns
        entries.append(((1 + _SHIFT) * diagonal, number, number))
        values, rows, columns = (np.concatenate(parts, axis=None) for parts in zip(*entries, strict=True))
        matrix = scipy.sparse.csr_array((values, (rows, columns)))
        matrix.eliminate_zeros()
        return matrix
