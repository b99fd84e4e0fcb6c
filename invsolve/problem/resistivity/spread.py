"""Where the electrodes stand: on a line or over an area, on the ground or under it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

_STEEPEST = 2.5  # the slope of any ground. An electrode that is more steeply below another is in a borehole
_WIDEST_LINE = 0.03  # of its length: how far an electrode may stand to one side
_LEAST_PROJECTION = 0.8  # of the distance to an electrode's neighbour, that is left in the line's plane
_LEVEL, _FAR_OFF = 1e-3, 10  # spacings


@dataclass(frozen=True, eq=False)
class Spread:
    """Points are in the grid's own coordinates: x and elevation on a line, and otherwise x, y and elevation.

    The ground is straight between the points of its `surface`, and level beyond them.
    """

    places: np.ndarray  # of the electrodes
    surface: np.ndarray
    is_used: np.ndarray  # whether any reading has the electrode
    distances: np.ndarray  # between the electrodes as the file has them, with any bends of the line

    @property
    def is_a_line(self) -> bool:
        return self.places.shape[1] == 2

    @cached_property
    def nearest(self) -> np.ndarray:
        """The distance from each electrode that is used to its neighbour."""
        return _nearest(self.distances, self.is_used)

    @property
    def spacing(self) -> float:
        return float(np.median(self.nearest))

    @cached_property
    def extent(self) -> float:
        """The longest distance between electrodes, but for those that stand in for remote ones."""
        near = _near(self.distances, self.is_used)
        return float(self.distances[np.ix_(near, near)].max())

    @property
    def is_level(self) -> bool:
        return bool(np.ptp(self.surface[:, -1]) <= _LEVEL * self.spacing)

    @cached_property
    def depths(self) -> np.ndarray:
        """Of the electrodes."""
        depths = self.elevation(*self.places[:, :-1].T) - self.places[:, -1]
        return np.where(depths > _LEVEL * self.spacing, depths, 0.0)

    def elevation(self, *across: np.ndarray) -> np.ndarray:
        """Of the ground at these x, or x and y."""
        return _interpolated(self.surface, np.stack(np.broadcast_arrays(*across), -1))

    def half_space(self) -> np.ndarray:
        """The potential at each electrode of a unit current at each other, in level ground of unit resistivity."""
        direct = np.where(self.distances > 0, self.distances, np.inf)
        return (1 / direct + 1 / np.sqrt(direct**2 + 4 * np.outer(self.depths, self.depths))) / (4 * np.pi)


def four_point(potentials: Any, poles: np.ndarray) -> Any:
    """Each reading's resistance, from the potentials between all pairs. It works in NumPy and in JAX."""
    (a, b, m, n), table = poles, potentials.__array_namespace__().pad(potentials, (0, 1))
    return table[a, m] - table[a, n] - table[b, m] + table[b, n]


def spread_of(electrodes: np.ndarray, topography: np.ndarray, is_used: np.ndarray) -> Spread:
    distances = _distances(electrodes, electrodes)
    places, given = _in_the_plane(electrodes, topography, is_used, _near(distances, is_used))
    return Spread(places, _surface(places, given), is_used, distances)


def _nearest(distances: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    distances = distances[np.ix_(is_used, is_used)]
    return np.min(distances, axis=1, where=distances > 0, initial=np.inf)


def _near(distances: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """The numbers of the electrodes that are used, and do not stand in for remote ones."""
    nearest = _nearest(distances, is_used)
    return np.flatnonzero(is_used)[nearest <= _FAR_OFF * np.median(nearest)]


def _in_the_plane(
    electrodes: np.ndarray, topography: np.ndarray, is_used: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Unchanged, unless the near electrodes share a vertical plane. Its x is the file's if it lies along an axis.

    A far one is swung into the plane, about their middle.
    """
    used = electrodes[near]
    plan = used[:, :2] - (middle := used[:, :2].mean(axis=0))
    if (is_constant := np.ptp(plan, axis=0) == 0).any():
        along, start = np.eye(2)[int(not is_constant[1])], 0.0
    else:
        along, aside = np.linalg.svd(plan, full_matrices=False)[2]
        along = along * (np.sign((plan[-1] - plan[0]) @ along) or 1)
        start, projected = (used[:, :2] @ along).min(), np.column_stack([plan @ along, used[:, 2]])
        is_narrow = np.abs(plan @ aside).max() <= _WIDEST_LINE * np.ptp(plan @ along)
        if not (is_narrow and (_distances(projected, projected) >= _LEAST_PROJECTION * _distances(used, used)).all()):
            return electrodes, topography
    places, given = (np.column_stack([each[:, :2] @ along - start, each[:, 2]]) for each in (electrodes, topography))
    far = np.setdiff1d(np.flatnonzero(is_used), near)
    offsets = electrodes[far, :2] - middle
    places[far, 0] = middle @ along - start + np.copysign(np.hypot(*offsets.T), offsets @ along)
    return places, given


def _surface(places: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Through the given heights and every electrode outside a borehole. Holes with no positive height start at 0.

    Given heights that are level, with no electrode above them, are the ground by themselves.
    """
    if len(given) > 1 and not np.ptp(given[:, -1]) and places[:, -1].max() <= given[0, -1]:
        return given[:1]
    rise = np.abs(places[:, -1] - places[:, -1:])
    in_a_hole = (rise > _STEEPEST * _distances(places[:, :-1], places[:, :-1])).any(axis=1)
    points = np.concatenate([places[~in_a_hole], given])
    if not len(points) and places[:, -1].max() <= 0:
        return places[:1] * (np.arange(places.shape[1]) < places.shape[1] - 1)
    if len(points):  # a hole whose top stands out of that ground lifts it
        in_a_hole &= places[:, -1] > _interpolated(_highest(points), places[:, :-1])
    return _highest(np.concatenate([points, places[in_a_hole]]))


def _highest(points: np.ndarray) -> np.ndarray:
    """Those with no other steeply above them, in order of x."""
    from scipy.spatial import KDTree  # slow to import

    points = np.unique(points, axis=0)
    apart, others = KDTree(points[:, :-1]).query(points[:, :-1], range(1, min(len(points), 64) + 1))
    return points[~(points[others, -1] - points[:, -1:] > _STEEPEST * apart).any(axis=1)]


def _interpolated(surface: np.ndarray, across: np.ndarray) -> np.ndarray:
    if surface.shape[1] == 2:
        return np.interp(across[..., 0], *surface.T)
    if not np.ptp(surface[:, -1]):
        return np.full(across.shape[:-1], surface[0, -1])
    return _triangulated(surface - [*surface[0, :2], 0], across - surface[0, :2])


def _triangulated(surface: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Beyond the outermost points, the height at the nearest place on their outline."""
    from scipy.interpolate import LinearNDInterpolator  # slow to import
    from scipy.spatial import ConvexHull, QhullError

    try:
        heights, rim = LinearNDInterpolator(surface[:, :2], surface[:, 2]), ConvexHull(surface[:, :2]).vertices
    except QhullError:  # the points lie on one line
        along = np.linalg.svd(surface[:, :2], full_matrices=False)[2][0]
        order = np.argsort(surface[:, :2] @ along)
        return np.interp(across @ along, surface[order, :2] @ along, surface[order, 2])
    starts, middle = surface[rim, :2], surface[:, :2].mean(axis=0)
    sides, offsets = np.roll(starts, -1, axis=0) - starts, across[..., None, :] - starts
    gaps = offsets - np.clip(np.sum(offsets * sides, -1) / np.sum(sides**2, -1), 0, 1)[..., None] * sides
    gap = np.take_along_axis(gaps, np.sum(gaps**2, -1).argmin(-1)[..., None, None], -2)[..., 0, :]
    inside = heights(across)
    return np.where(np.isnan(inside), heights(middle + (across - gap - middle) * (1 - 1e-9)), inside)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sqrt(sum(np.subtract.outer(one, other) ** 2 for one, other in zip(first.T, second.T, strict=True)))
