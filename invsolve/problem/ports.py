"""The places where something is pumped or read. A sensor within a well's radius reads that well."""

from typing import NamedTuple

import numpy as np

from invsolve.problem.grid import Grid
from invsolve.problem.positions import locate, offsets
from invsolve.problem.rows import Rows


class Ports(NamedTuple):
    """The wells come first."""

    positions: np.ndarray  # in cells of the mesh
    radius: np.ndarray  # of each well, and 0 if it has none
    casing: np.ndarray  # the area of each well's water surface
    of_row: np.ndarray  # of the table of wells
    of_sensor: np.ndarray

    @property
    def is_in_a_well(self) -> np.ndarray:
        """Whether each sensor reads the level in a well that has a radius."""
        return np.isin(self.of_sensor, np.flatnonzero(self.radius))


def ports_of(mesh: Grid, wells: Rows, sensors: np.ndarray) -> Ports:
    from scipy.spatial import KDTree  # slow to import

    places, first, of_row = np.unique(locate(mesh, wells), axis=0, return_index=True, return_inverse=True)
    radius, casing = (np.nan_to_num(wells.get(key, 0 * wells["x"]))[first] for key in ("radius", "casing_radius"))
    distance, nearest = KDTree(offsets(mesh, places)).query(offsets(mesh, sensors))
    is_apart = distance > radius[nearest] * (1 + 1e-6)  # one on the screen itself is inside, however it rounds
    of_sensor = np.where(is_apart, len(places) + np.cumsum(is_apart) - 1, nearest)
    return Ports(np.concatenate([places, sensors[is_apart]]), radius, np.pi * casing**2, of_row.ravel(), of_sensor)
