"""Putting electrodes on uneven ground, from heights that are sparse or that go by the tape."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.errors import warn
from invsolve.io.surveys.readings import with_columns
from invsolve.problem.resistivity.survey import ElectrodeSurvey, checked

_CLIFF = 5  # times the widest gap between electrodes: a height of 0 so far below all others was never measured


class Profile(NamedTuple):
    """Points in order along a line. `x` is horizontal, and `tape` is the distance along the ground."""

    x: np.ndarray
    tape: np.ndarray
    z: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return on_a_line(self.x, self.z)

    def at(self, distances: np.ndarray, is_taped: bool) -> np.ndarray:
        """The ground is straight between the points, and level beyond them."""
        x = distances + np.interp(distances, self.tape, self.x - self.tape) if is_taped else distances
        return on_a_line(x, np.interp(x, self.x, self.z))


def profile_of(distances: np.ndarray, z: np.ndarray, is_taped: bool, anchor: int = 0) -> Profile:
    """Both kinds of distance agree at the point of index `anchor`."""
    steps = np.sqrt(np.diff(distances) ** 2 + (-1 if is_taped else 1) * np.diff(z) ** 2)
    other = np.append(0, np.cumsum(steps))
    other += distances[anchor] - other[anchor]
    return Profile(other, distances, z) if is_taped else Profile(distances, other, z)


def on_a_line(x: np.ndarray, z: np.ndarray | float = 0.0) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(x, 0.0, z))


def lifted(flat: ElectrodeSurvey, electrodes: np.ndarray, topography: np.ndarray) -> ElectrodeSurvey:
    """A completed survey, moved onto the ground. Its apparent resistivities keep the factors that made them."""
    if "rhoa" in flat.rows:
        flat = with_columns(flat, {"k": flat.flat_factors, **flat.rows})
    if len(topography):
        start, end = topography[:, 0].min(), topography[:, 0].max()
        if max(start - electrodes[:, 0].min(), electrodes[:, 0].max() - end) > flat.spread.spacing:
            warn(
                f"{flat.rows.origin}: the topography runs only from x = {start:g} to {end:g}, "
                "so the ground is level beyond; add the heights of the outermost electrodes"
            )
    return checked(replace(flat, electrodes=electrodes, topography=topography))


def draped(flat: ElectrodeSurvey, topography: np.ndarray) -> ElectrodeSurvey:
    """With each electrode straight above or below its place."""
    axes = [0, 1] if np.ptp(topography[:, 1]) else [0]
    ground = replace(flat.spread, surface=np.unique(topography[:, [*axes, 2]], axis=0))
    heights = ground.elevation(*flat.electrodes[:, axes].T)
    return lifted(flat, np.column_stack([flat.electrodes[:, :2], heights]), topography)


def without_a_height(electrodes: np.ndarray) -> np.ndarray:
    """Those whose height is blank, or is a 0 that stands for a blank."""
    x, z = np.sort(electrodes[:, 0]), electrodes[:, 2]
    measured = z[np.nan_to_num(z) != 0]
    is_aloft = len(measured) and np.ptp(x) and measured.min() > _CLIFF * np.diff(x).max()
    return np.isnan(z) | ((z == 0) & bool(is_aloft))
