"""Names beside the marks of a panel, as many as fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from invsolve.plots.panel import inches

_NAMES, _NAMES_AN_INCH, _LONGEST = 30, 2.5, 14  # a panel takes the first, or the second for each square inch
_POINTS, _LETTER, _LINE, _GAP = 8, 5.6, 10.0, 4.0  # the type's size, and then in points
_SIDES = (1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)
_BACKING = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.75, "linewidth": 0}


def printable(text: str) -> str:
    """SVG cannot hold a control character."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def abridged(name: str, most: int = _LONGEST) -> str:
    """On one line. The middle goes, since names often differ only in their last letters."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


class Room:
    """The boxes of a panel that marks and labels have taken: centres and half sizes, in points from its corner."""

    def __init__(self, axes: Axes) -> None:
        self.axes, self.size, self.taken = axes, 72 * inches(axes), np.empty((0, 4))

    def points(self, places: Any) -> np.ndarray:
        return 72 / self.axes.figure.dpi * (self.axes.transData.transform(places) - self.axes.bbox.p0)

    def take(self, centres: np.ndarray, half: Any) -> None:
        centres = np.atleast_2d(centres)
        self.taken = np.vstack([self.taken, np.hstack([centres, np.broadcast_to(half, centres.shape)])])

    def clearance(self, centres: np.ndarray, half: Any, own: Any = np.nan) -> np.ndarray:
        """How far each box would lie from the frame, and from all but its `own` mark. Negative where they overlap."""
        others = self.taken[(self.taken[:, :2] != own).any(axis=1), None]
        inside = np.minimum(centres - half, self.size - half - centres).min(axis=1)
        apart = (np.abs(centres - others[..., :2]) - others[..., 2:] - half).max(axis=2)
        return np.minimum(inside, apart.min(axis=0, initial=np.inf))


def draw_names(room: Room, named: Sequence[tuple[str, float, float]]) -> list[str]:
    """Each (name, x, y) in turn takes a free side of its mark. Returns small print that counts those left out."""
    named, most = list(dict.fromkeys(named)), max(_NAMES, int(_NAMES_AN_INCH * inches(room.axes).prod()))
    marks, shown = room.points(np.reshape([place for _, *place in named], (-1, 2))), 0
    if len(named) <= most:  # with few marks, none is covered. With many, no name would find room
        room.take(marks, 1.5)
    for (name, x, y), mark in zip(named, marks, strict=True):
        text = abridged(name)
        half = np.array([_LETTER * len(text) + 2, _LINE]) / 2
        centres = mark + np.multiply(_SIDES, half + _GAP)
        # The first side that is well clear, so that the name is not taken for a neighbour's.
        clearance = np.minimum(room.clearance(centres, half, mark), _LINE)
        if clearance[best := clearance.argmax()] >= 0:
            across, up = _SIDES[best]
            style: dict[str, Any] = {"fontsize": _POINTS, "bbox": _BACKING, "parse_math": False, "zorder": 4}
            style |= {"ha": ("center", "left", "right")[across], "va": ("center", "bottom", "top")[up]}
            room.axes.annotate(text, (x, y), (_GAP * across, _GAP * up), textcoords="offset points", **style)
            room.take(centres[best], half + _LINE * (len(named) > most))
            shown += 1
        if shown == most:
            break
    left_out = len(named) - shown
    return [f"no room for {left_out:,} name{'s' * (left_out > 1)}"] * bool(left_out)
