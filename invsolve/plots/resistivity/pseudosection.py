"""Where each reading stands in a pseudosection, and the tile that it fills there."""

import numpy as np

from invsolve.problem.resistivity.survey import ElectrodeSurvey

_SIGNS = np.array([[1], [-1], [-1], [1]])  # of the potentials AM, AN, BM and BN in a reading
_HALVINGS = 20
_MOST_LEVELS = 50  # thinner ones could not be seen
_COINCIDENT = 0.02  # spacings


def has_pseudosection(survey: ElectrodeSurvey) -> bool:
    """Only a line of electrodes on the ground, or just under it, has one."""
    spread = survey.spread
    return spread.is_a_line and bool(spread.depths[spread.is_used].max() < spread.spacing / 2)


def pseudo_depths(survey: ElectrodeSurvey) -> np.ndarray:
    """Edwards's median depth of investigation: uniform ground below it gives half of the reading.

    Of the potential 1/r between two electrodes on the surface, 1/√(r² + 4z²) comes from below the depth z.
    """
    apart = _separations(survey)
    half, step = np.sum(_SIGNS / apart, axis=0) / 2, np.max(apart, axis=0, where=np.isfinite(apart), initial=0) / 2
    depths = step
    for _ in range(_HALVINGS):
        step = step / 2
        depths = depths + step * np.sign(half * (np.sum(_SIGNS / np.sqrt(apart**2 + 4 * depths**2), axis=0) - half))
    return depths


def pseudo_positions(survey: ElectrodeSurvey) -> np.ndarray:
    """The midpoints of AM, AN, BM and BN, weighted by their potentials.

    That is the centre of a symmetric array, and lies between M and N in a gradient array.
    """
    x, (current, potential) = survey.spread.places[:, 0], _pairs(survey)
    return np.average((x[current] + x[potential]) / 2, axis=0, weights=1 / _separations(survey))


def tiles(survey: ElectrodeSurvey) -> np.ndarray:
    """The four corners of each reading's tile, as x and pseudo-depth. No tile covers another."""
    x, depths, spacing = pseudo_positions(survey), pseudo_depths(survey), survey.spread.spacing
    level = _clusters(depths, depths.max() / _MOST_LEVELS)
    middles = np.bincount(level, depths) / np.bincount(level)
    top, bottom = (side[level] for side in _sides(middles, np.inf if len(middles) > 1 else middles[0]))
    left, right = np.empty((2, len(x)))
    for number in range(len(middles)):
        left[level == number], right[level == number] = _side_by_side(x[level == number], spacing)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)


def _pairs(survey: ElectrodeSurvey) -> tuple[np.ndarray, np.ndarray]:
    return survey.poles[[0, 0, 1, 1]], survey.poles[[2, 3, 2, 3]]


def _separations(survey: ElectrodeSurvey) -> np.ndarray:
    """AM, AN, BM and BN. On a line they follow the ground, so that a hill does not break up the levels."""
    spread, distances = survey.spread, survey.spread.distances
    if has_pseudosection(survey):
        x = np.union1d(spread.places[:, 0], spread.surface[:, 0])
        tape = np.append(0, np.hypot(np.diff(x), np.diff(spread.elevation(x))).cumsum())
        along = np.interp(spread.places[:, 0], x, tape)
        distances = np.maximum(distances, np.abs(along - along[:, None]))
    return np.pad(distances, (0, 1), constant_values=np.inf)[_pairs(survey)]


def _clusters(values: np.ndarray, width: float) -> np.ndarray:
    """The number of each value's group, from the lowest. No group is wider than `width`."""
    ordered, starts = np.append(np.sort(values), np.inf), [values.min()]
    while np.isfinite(starts[-1]):
        starts.append(ordered[np.searchsorted(ordered, starts[-1] + width, "right")])
    return np.searchsorted(starts, values, "right") - 1


def _sides(centres: np.ndarray, widest: float) -> tuple[np.ndarray, np.ndarray]:
    """Of intervals that reach halfway to their neighbours."""
    gaps = np.minimum(np.pad(np.diff(centres), 1, "edge"), widest) if len(centres) > 1 else np.full(2, widest)
    return centres - gaps[:-1] / 2, centres + gaps[1:] / 2


def _side_by_side(x: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The sides of one level's tiles. Readings at one place, such as reciprocal ones, divide its tile."""
    place = _clusters(x, _COINCIDENT * spacing)
    counts = np.bincount(place)
    centres = np.bincount(place, x) / counts
    usual = np.quantile(np.diff(centres), 0.75, method="lower") if len(centres) > 2 else spacing
    left, right = _sides(centres, 1.2 * max(usual, spacing))  # a missing reading leaves a hole
    width = ((right - left) / counts)[place]
    turn = place.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[place]
    return left[place] + turn * width, left[place] + (turn + 1) * width
