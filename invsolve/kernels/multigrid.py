"""What a converged solve is asked to do, in the terms that every backend shares."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

COARSEST_POINTS = 80  # a level this small is inverted
# Slow convergence leaves more error than a step shows. So after k iterations a step must be under this × tol / k².
SLOWNESS = 1000.0


class Coarsening(NamedTuple):
    """The shape of a coarser level, which merges pairs of points along some axes.

    `weakening[axis]` has one factor for each coarse face along that axis: the distance between the
    two centres that the face joined on the finer level, over the distance between them now.
    """

    shape: tuple[int, ...]
    weakening: tuple[np.ndarray, ...]


class Stopping(NamedTuple):
    """A solve ends once its relative residual is within `tol`, and its last step within `step` of u's peak.

    Changing these compiles nothing.
    """

    tol: Array
    step: Array
    max_iterations: Array

    def is_settled(self, last_step: Array | float, iterations: Array) -> Array:
        count = iterations.astype(jnp.result_type(self.tol))
        return (last_step <= self.step) & (last_step * count**2 <= SLOWNESS * self.tol)

    def unfinished(self, residual: Array, last_step: Array | float, iterations: Array) -> Array:
        short = (residual > self.tol) | ~self.is_settled(last_step, iterations)
        return short & ~is_negligible(residual) & ~jnp.isnan(residual) & (iterations < self.max_iterations)


def is_negligible(residual: Array) -> Array:
    """Such a relative residual ends a solve before its square underflows, and counts as a last step of zero."""
    return residual <= np.finfo(residual.dtype).eps ** 2
