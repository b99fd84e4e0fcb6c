"""A forward model that is not Poisson's: rays through an absorbing sheet, read by a detector with a dark current."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from invsolve import Grid
from invsolve.inference.forward import Forward

GRID = Grid(nx=10, ny=8)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rays(Forward):
    """Beer's law. The field "absorption" is a logarithm, and "dark" is one number."""

    lengths: np.ndarray  # of each ray within each cell

    def predict(self, unknowns):
        return jnp.exp(-self.lengths @ jnp.exp(unknowns["absorption"]).ravel()) + unknowns["dark"]


def rays(count, rng):
    """Between random points of the sheet."""
    ends, along = rng.random((2, count, 1, 2)), np.linspace(0, 1, 200)[:, None]
    cells = ((ends[0] + along * (ends[1] - ends[0])) * GRID.shape).astype(int) @ [GRID.nx, 1]
    counts = np.array([np.bincount(row, minlength=GRID.nx * GRID.ny) for row in cells])
    return Rays(counts * np.linalg.norm(ends[1] - ends[0], axis=-1) / len(along))
