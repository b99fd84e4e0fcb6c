"""What a converged solve is asked to do, in the terms that every backend shares."""

from typing import NamedTuple

import numpy as np
from jax import Array

COARSEST_POINTS = 80  # a level this small is inverted

# A small residual is not enough where a few huge terms fill the source, as a strong leak's level does.
# So a solve also goes on until a step moves u by at most this many times `tol`, relative to u's peak.
SETTLED = 30.0
# It stops regardless once the residual is this fraction of `tol`, well before its square underflows.
NEGLIGIBLE = 1e-8


class Coarsening(NamedTuple):
    """The shape of a coarser level, which merges pairs of points along some axes.

    `weakening[axis]` has one factor for each coarse face along that axis: the distance between the
    two centres that the face joined on the finer level, over the distance between them now.
    """

    shape: tuple[int, ...]
    weakening: tuple[np.ndarray, ...]


class Stopping(NamedTuple):
    """The relative residual to reach, and the most iterations to spend. Changing them compiles nothing."""

    tol: Array
    max_iterations: Array
