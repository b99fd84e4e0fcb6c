"""What a converged solve is asked to do, in the terms that every backend shares."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

COARSEST_POINTS = 80  # a level this small is inverted
# Slow convergence leaves more error than a step shows. So after k iterations a step must be under this × tol / k².
SLOWNESS = 1000.0
# A coarse face is at most this many times weaker than its fine one. A wall inside a coarse point would cut it off.
MOST_WEAKENING = 16.0


class Merging(NamedTuple):
    """How a coarser level merges neighbours along one axis.

    Coarse point i is made of the fine ones from `starts[i]` up to `starts[i + 1]`. Coarse face i is three
    resistances in series: `shares[i]` times those of fine face `starts[i]` and its two neighbours, in their order.
    A neighbour that is closed counts for nothing.
    """

    starts: np.ndarray
    shares: np.ndarray

    @property
    def in_series(self) -> bool:
        """If not, the neighbours have no share, and quicker code serves."""
        return bool(self.shares[:, ::2].any())

    @property
    def parents(self) -> np.ndarray:
        """For each fine point, the coarse one that takes it in."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def stride(self) -> int:
        """1 if nothing is merged, 2 if every pair is, and otherwise 0."""
        regular = (n for n in (1, 2) if np.array_equal(self.starts[:-1], np.arange(0, self.starts[-1], n)))
        return next(regular, 0)

    @property
    def table(self) -> np.ndarray:
        """For the kernels: the starts, then the parents."""
        return np.concatenate([self.starts, self.parents]).astype(np.int32)


Coarsening = tuple[Merging, ...]  # one for each axis


def coarse_shape(coarsening: Coarsening) -> tuple[int, ...]:
    return tuple(len(merging.starts) - 1 for merging in coarsening)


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
