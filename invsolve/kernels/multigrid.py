"""What a converged solve is asked to do, in the terms that every backend shares."""

from typing import NamedTuple

import numpy as np
from jax import Array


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
