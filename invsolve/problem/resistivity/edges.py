"""The edges of a grid that is chosen from electrodes."""

import math
from itertools import pairwise

import numpy as np

from invsolve.problem.resistivity.spread import Spread

_THINNING = 2  # of the top layer, against the finest width
_GROWTH, _GROWTH_DOWN = 0.4, 0.12  # of a width for each unit of distance: in general, and down to the sensed depth
_EVEN = 2  # cells on each side of an electrode
_MARGIN = 2  # spacings
_APART = 1.4  # cells: electrodes that are closer along an axis cannot both be at a centre
_DIGITS = 6  # of an edge, beyond the first of the finest width


def chosen_edges(spread: Spread, cell: float, depth: float) -> list[np.ndarray]:
    """Cells are finest where the electrodes are closest, and just under the ground.

    An electrode is at a centre if it can be: on a face, a layer under it is modelled several times worse.
    """
    places, margin = spread.places[spread.is_used], _MARGIN * max(spread.spacing, cell)
    own = cell * np.maximum(spread.nearest / spread.spacing, 0.5)
    lines = [
        _Widths(along - _EVEN * own, along + _EVEN * own, own, _GROWTH).about(along, max(margin, depth / 2))
        for along in places.T[:-1]
    ]
    ground = np.append(spread.elevation(*np.meshgrid(*lines)), spread.places[:, -1] + spread.depths)
    top, lowest, buried = ground.max(), ground.min(), spread.depths[spread.is_used] > 0
    heights, own = places[buried, -1], own[buried]
    spans = np.append(heights - own, lowest), np.append(heights + own, top), np.append(own, cell / _THINNING)
    levels = _Widths(*spans, _GROWTH_DOWN).marched(top, min(lowest - max(depth, margin), places[:, -1].min() - margin))
    last = levels[-1:]
    levels = np.append(levels, _Widths(last, last, levels[-2] - last, _GROWTH).marched(last[0], last[0] - depth)[1:])
    if buried.any():  # the lower layers move a little, to have the deepest electrode at a centre
        misses = heights.min() - (levels[1:] + levels[:-1]) / 2
        levels += misses[np.abs(misses).argmin()] * np.minimum((top - levels) / margin, 1)
    return [np.round(line, _DIGITS - math.floor(math.log10(cell))) for line in (*lines, levels[::-1])]


class _Widths:
    """Of cells along an axis: `finest` within each span from `lows` to `highs`, and growing with the distance."""

    def __init__(self, lows: np.ndarray, highs: np.ndarray, finest: np.ndarray, growth: float) -> None:
        self._lows, self._highs, self._finest, self._growth = lows, highs, finest, growth

    def at(self, place: float) -> float:
        distances = np.maximum(np.maximum(self._lows - place, place - self._highs), 0)
        return float(np.min(self._finest + self._growth * distances))

    def marched(self, start: float, end: float) -> np.ndarray:
        line, direction = [start], math.copysign(1, end - start)
        while direction * (end - line[-1]) > 0:
            width = self.at(line[-1])
            line.append(line[-1] + direction * min(width, self.at(line[-1] + direction * width)))
        return np.array(line)

    def about(self, places: np.ndarray, margin: float) -> np.ndarray:
        """Edges that have these places at centres, and go on beyond them."""
        centres = [places.min()]
        for place in np.unique(places):
            if place - centres[-1] > _APART * self.at(place):
                centres.append(place)
        gaps = [self._between(low, high) for low, high in pairwise(centres)]
        below = [math.inf, *(high - gap[-1] for gap, high in zip(gaps, centres[1:], strict=True))]
        above = [*(gap[0] - low for gap, low in zip(gaps, centres, strict=False)), math.inf]
        halves = np.minimum(below, above) if gaps else np.array([self.at(centres[0]) / 2])
        before = self.marched(centres[0] - halves[0], places.min() - margin)
        after = self.marched(centres[-1] + halves[-1], places.max() + margin)
        return np.unique(np.concatenate([before, centres - halves, centres + halves, *(g[1:-1] for g in gaps), after]))

    def _between(self, low: float, high: float) -> np.ndarray:
        """Two or more edges, with half a cell at each end."""
        line = self.marched(low, high)
        cells = float(np.interp(high, line, np.arange(len(line))))
        count = max(round(cells), 2)
        return np.interp((np.arange(count) + 0.5) * cells / count, np.arange(len(line)), line)
