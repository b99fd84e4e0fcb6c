"""Labelled contours, whose labels keep clear of the names on a map."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from invsolve.plots.names import Room
from invsolve.plots.panel import inches

_INK = "#1B2A49"
_MOST_NODES = 200  # along an axis: a finer grid gives the same lines, in a larger file
_TAILS = 0.005  # the share of cells beyond the outermost levels, or they would all ring a well
_LEVELS_AN_INCH, _MOST_LABELS = 4, 30
_FEW_MARKS = 200  # of a kind: more would leave the labels no room
_POINTS, _LETTER, _STEP = 7.5, 4.8, 5.0  # the type's size, and then in points


def draw_contours(room: Room, level: np.ndarray, upright: np.ndarray, values: np.ndarray) -> list[str]:
    """`level` and `upright` are the centres of the cells. Returns small print that gives the interval."""
    rows, columns = (np.unique(np.linspace(0, n - 1, min(n, _MOST_NODES)).round().astype(int)) for n in values.shape)
    values, axes = values[np.ix_(rows, columns)], room.axes
    if min(values.shape) < 2 or not np.isfinite(values).any():
        return []
    low, high = np.quantile(values[np.isfinite(values)], [_TAILS, 1 - _TAILS])
    if high - low <= 1e-9 * max(abs(low), abs(high)):  # level but for rounding
        return []
    count = round(_LEVELS_AN_INCH * math.sqrt(inches(axes).prod()))
    levels = np.asarray(MaxNLocator(max(count, 6), steps=(1, 2, 2.5, 5, 10)).tick_values(low, high))
    step = levels[1] - levels[0]
    lines = axes.contour(level[columns], upright[rows], values, levels, colors=_INK, linewidths=0.6, linestyles="-")
    found = [(height, line) for height, own in zip(levels, lines.allsegs, strict=True) for line in own if len(line) > 2]
    for marks in (np.asarray(each.get_xydata()) for each in axes.lines):
        if len(marks) <= _FEW_MARKS:
            room.take(room.points(marks), 2)
    for height, line in sorted(found, key=lambda entry: -len(entry[1]))[:_MOST_LABELS]:
        _label(room, line, f"{round(height / step) * step:.10g}".replace("-", "−"))
    return [f"contour interval {step:.3g}"]


def _label(room: Room, line: np.ndarray, text: str) -> None:
    """Along the line, where it has most room. A short line gets none."""
    points, half = room.points(line), (_LETTER * len(text) + 2) / 2
    travelled = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    if travelled[-1] < 6 * half:
        return

    def along(distance: np.ndarray, vertices: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(distance, travelled, axis) for axis in vertices.T])

    stops = np.arange(half, travelled[-1] - half, max(_STEP, travelled[-1] / 200))
    centres, chords = along(stops, points), along(stops + half, points) - along(stops - half, points)
    halves = np.abs(chords) / 2 + _POINTS / 2
    is_straight = np.linalg.norm(chords, axis=1) > 1.8 * half
    clearance = np.where(is_straight, room.clearance(centres, halves), -1)
    if clearance[best := clearance.argmax()] < 0:
        return
    angle = (math.degrees(math.atan2(chords[best, 1], chords[best, 0])) + 90) % 180 - 90
    style: dict[str, Any] = {"fontsize": _POINTS, "color": _INK, "ha": "center", "va": "center_baseline"}
    style["bbox"] = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    x, y = along(stops, line)[best]
    room.axes.text(x, y, text, rotation=angle, rotation_mode="anchor", zorder=2.5, **style)
    room.take(centres[best], halves[best])
