"""The one operator: conductances on faces, plus a diagonal term.

Centering, unequal spacing, variable κ, coarse levels and 3D are only different numbers in it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.kernels.sweeps import Weights
from invsolve.problem.grid import Grid, is_graded, reaches, relative_widths


class Stencil(NamedTuple):
    """(A u)ᵢ = leakᵢ·uᵢ + Σ face·(uᵢ − neighbour), with u = 0 beyond the edge.

    `faces[axis]` is one longer than the grid along that axis: its ends lead to the sides. A point with no
    conductance and no leak is no unknown: its source must be zero, and its u means nothing.
    """

    faces: tuple[Array, ...]
    leak: Array | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.faces[0].shape[0] - 1, *self.faces[0].shape[1:])

    def apply(self, u: Float[Array, "*grid"]) -> Float[Array, "*grid"]:
        # Differences come first: diagonal·u − Σ face·neighbour would cancel away most of the digits.
        total = jnp.zeros_like(u) if self.leak is None else self.leak * u
        for axis, (face, (before, after)) in enumerate(zip(self.faces, neighbours(u), strict=True)):
            total += lower(face, axis) * (u - before) + upper(face, axis) * (u - after)
        return total

    def diagonal(self) -> Float[Array, "*grid"]:
        total: Any = sum(lower(face, axis) + upper(face, axis) for axis, face in enumerate(self.faces))
        return total if self.leak is None else total + self.leak

    def weights(self, damping: float = 1.0) -> Weights:
        diagonal = self.diagonal()
        return Weights(damping * reciprocal(jnp.where(diagonal == 0, jnp.inf, diagonal)), self.faces)


def discretise(grid: Grid, coefficient: Float[Array, "*grid"], widths: Sequence[Any] | None = None) -> Stencil:
    """−∇·(κ∇u) times a cell's volume over `cell_volume`: resistances in series from each point to the next, or a side.

    `widths`, in spacings, give the faces their areas, if not the grid's own.
    """
    resistivity, dtype, faces = jnp.pad(reciprocal(coefficient), 1), coefficient.dtype, []
    if widths is None and is_graded(grid):
        widths = relative_widths(grid)
    for axis, (h, pair) in enumerate(zip(grid.spacing, reaches(grid), strict=True)):
        padded = resistivity[tuple(slice(None) if a == axis else slice(1, -1) for a in range(coefficient.ndim))]
        below, above = (along(np.pad(h * reach, 1).astype(dtype), axis, coefficient.ndim) for reach in pair)
        face = reciprocal(lower(padded, axis) * lower(above, axis) + upper(padded, axis) * upper(below, axis))
        areas = [along(line.astype(dtype), a, face.ndim) for a, line in enumerate(widths or ()) if a != axis]
        faces.append(math.prod(areas, start=face))
    return Stencil(tuple(faces))


def along(line: Any, axis: int, ndim: int) -> Any:
    """Shaped to broadcast against a field."""
    return line.reshape([-1 if a == axis else 1 for a in range(ndim)])


@jax.custom_jvp
def reciprocal(values: Array) -> Array:
    """1/x, whose derivative does not form x²: in ordinary units that leaves the range of float32."""
    return 1 / values


reciprocal.defjvps(lambda tangent, inverse, _: -(tangent * inverse) * inverse)


def unit_weights(grid: Grid) -> Weights:
    """κ = 1 on a node-centred grid, where every point has the same stencil."""
    faces = tuple(h**-2 for h in grid.spacing)
    return Weights(0.5 / sum(faces), faces)


def lower(face: Any, axis: int) -> Any:
    """For each point, the face on its low side."""
    return face if isinstance(face, float) else lax.slice_in_dim(face, 0, -1, axis=axis)


def upper(face: Any, axis: int) -> Any:
    return face if isinstance(face, float) else lax.slice_in_dim(face, 1, None, axis=axis)


def neighbours(u: Float[Array, "*grid"]) -> list[tuple[Array, Array]]:
    """For each axis, the values before and after each point, with zeros beyond the edge."""
    padded = jnp.pad(u, 1)  # once for all axes: XLA's CPU code for a pad per neighbour is 4 times slower

    def shifted(axis: int, offset: int) -> Array:
        corner = [1 + offset * (a == axis) for a in range(u.ndim)]
        return lax.slice(padded, corner, np.add(corner, u.shape).tolist())

    return [(shifted(axis, -1), shifted(axis, 1)) for axis in range(u.ndim)]
