"""Names beside the marks of a panel, as many as fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

_MOST_NAMES, _LONGEST = 30, 14
_POINTS, _LETTER, _LINE, _GAP = 8, 5.6, 10.0, 4.0  # the type's size, and then in points
_CORNERS = (1, 1), (-1, 1), (1, -1), (-1, -1)
_BACKING = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.75, "linewidth": 0}


def abridged(name: str, most: int = _LONGEST) -> str:
    """On one line. The middle goes, since names often differ only in their last letters."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def draw_names(axes: Axes, named: Sequence[tuple[str, float, float]]) -> int:
    """Each (name, x, y) in turn takes a free corner beside its mark. Returns how many found none."""
    named = list(dict.fromkeys(named))
    points = 72 / axes.figure.dpi  # in a pixel
    panel = points * np.array(axes.bbox.size)
    marks = points * (axes.transData.transform([place for _, *place in named]) - axes.bbox.p0)
    # With few marks, none is covered. With many, no name would find room.
    taken = [(mark, np.ones(2)) for mark in marks] if len(named) <= _MOST_NAMES else []
    room = _LINE * (len(named) > _MOST_NAMES)
    shown = 0
    for (name, *place), mark in zip(named, marks, strict=True):
        text = abridged(name)
        half = np.array([_LETTER * len(text) + 2, _LINE]) / 2
        centres, halves = np.reshape(taken, (-1, 2, 2)).transpose(1, 0, 2)
        for corner in _CORNERS:
            centre = mark + np.multiply(corner, half + _GAP)
            is_inside = (centre >= half).all() and (centre + half <= panel).all()
            if is_inside and (np.abs(centres - centre) >= halves + half).any(axis=1).all():
                style: dict[str, Any] = {"fontsize": _POINTS, "bbox": _BACKING, "parse_math": False, "zorder": 4}
                style |= {"ha": "left" if corner[0] > 0 else "right", "va": "bottom" if corner[1] > 0 else "top"}
                offset = _GAP * corner[0], _GAP * corner[1]
                axes.annotate(text, (place[0], place[1]), offset, textcoords="offset points", **style)
                taken.append((centre, half + room))
                shown += 1
                break
        if shown == _MOST_NAMES:
            break
    return len(named) - shown
