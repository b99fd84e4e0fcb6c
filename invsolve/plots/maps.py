"""Maps of fields at their true shape, and slices of them in 3D."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from invsolve.errors import InputError
from invsolve.plots.contours import draw_contours
from invsolve.plots.names import Room, abridged, draw_names
from invsolve.plots.panel import MOST_SHAPES, PANEL, Panel, colour_bar, inches, label_chart
from invsolve.plots.ticks import tick_coordinates
from invsolve.problem.grid import Grid, edges, is_graded, lengths, widths

OFF_THE_SLICE = {"faint: off the slice": {"marker": "o", "markersize": 3.2, "color": "black", "alpha": 0.3}}
_THINNEST = 0.5  # the short side over the long one, for a section or a sliver that is stretched
_NEAR = 0.15  # of the grid's length: marks farther than this from a slice are faint
_OVERHANG = 1.05  # marks that span up to so many times the grid, as on a rim, are drawn over its frame
_FEW_MARKS, _SMALL_MARK = 100, 3  # names may cover marks that are more, or no larger in points, such as a river's


class Marks(NamedTuple):
    """`places` holds a column for each axis, and perhaps one of names. A column "value" takes the map's colours."""

    label: str
    places: Mapping[str, np.ndarray]
    style: Mapping[str, Any]


class Map(NamedTuple):
    """`colours` goes to imshow. `label` is that of the colour bar, and without one there is none."""

    title: str
    label: str | None
    values: np.ndarray
    colours: Mapping[str, Any]
    marks: Sequence[Marks] = ()
    finish: Callable[[Axes, tuple[str, str]], None] | None = None  # gets the names of the upright and the level axis
    has_contours: bool = False
    sliced_as: np.ndarray | None = None  # in 3D, the field whose variation chooses the slices, if not its own


def map_panels(grid: Grid, maps: Sequence[Map], focus: Marks | None = None) -> list[Panel]:
    """In 3D each map is three slices, which pass through the first marks of `focus` if there is one."""
    cuts = _cuts(maps[0].values if maps[0].sliced_as is None else maps[0].sliced_as) if maps else []
    if focus is not None and len(cuts) > 1:
        cuts = _moved(cuts, grid, focus)
    return [_panel(grid, field, cut) for field in maps for cut in cuts]


def slice_panel(grid: Grid, field: Map, name: str, place: float) -> Panel:
    """In 3D, the layer of cells that holds this place on the named axis."""
    axis = grid.axes.index(name)
    lines = edges(grid)[axis]
    if not lines[0] <= place <= lines[-1]:
        raise InputError(
            f"{name} = {place:.10g} is outside the grid: give one from {lines[0]:.10g} to {lines[-1]:.10g}"
        )
    upright, level = (other for other in range(3) if other != axis)
    return _panel(grid, field, _Cut(axis, int(np.searchsorted(lines[1:-1], place)), (upright, level)))


class _Cut(NamedTuple):
    axis: int | None  # the one that is held
    layer: int
    shown: tuple[int, int]  # upright, level


def _cuts(values: np.ndarray) -> list[_Cut]:
    """In 3D, a plan from each half of the depth and one section: those in which the field varies most."""
    if values.ndim == 2:
        return [_Cut(None, 0, (0, 1))]
    field = np.ma.masked_invalid(values.astype(float))
    # A section is chosen for what the layers, which are alike in all sections, do not already show.
    unlayered = field - field.mean(axis=(1, 2), keepdims=True)
    plans, sections = (np.ma.filled((unlayered**2).sum(axis=others), 0) for others in ((1, 2), (0, 2)))

    def liveliest(spread: np.ndarray, layers: range) -> int:
        return max(layers, key=lambda layer: (spread[layer], -abs(layer - layers[len(layers) // 2])))

    half = len(plans) // 2
    upper, lower = (liveliest(plans, layers) for layers in (range(half, len(plans)), range(half or 1)))
    return [_Cut(0, upper, (1, 2)), _Cut(0, lower, (1, 2)), _Cut(1, liveliest(sections, range(len(sections))), (0, 2))]


def _moved(cuts: list[_Cut], grid: Grid, marks: Marks) -> list[_Cut]:
    """The plans go to the first two layers with a mark, and the section to the first mark that they then miss."""
    layers, rows = (np.abs(marks.places[grid.axes[a]][:, None] - grid.coordinates[a]).argmin(axis=1) for a in (0, 1))
    *plans, section = cuts
    shown = list(dict.fromkeys([*layers.tolist(), *(plan.layer for plan in plans)]))[: len(plans)]
    plans = [plans[0]._replace(layer=layer) for layer in sorted(shown, reverse=True)]
    return [*plans, section._replace(layer=rows[np.isin(layers, shown).argmin()])]


def _panel(grid: Grid, field: Map, cut: _Cut) -> Panel:
    legend = {marks.label: marks.style for marks in field.marks if marks.label}
    legend |= OFF_THE_SLICE if legend and cut.axis is not None else {}
    return Panel(partial(_draw_map, grid, field, cut), _size(grid, cut), legend)


def _size(grid: Grid, cut: _Cut) -> tuple[float, float]:
    tall, wide = (lengths(grid)[axis] for axis in cut.shown)
    shape = tall / wide
    if cut.axis in (1, 2) or not 0.1 < shape < 10:
        shape = np.clip(shape, _THINNEST, 1 / _THINNEST)
    width = min(PANEL, 1.4 * PANEL / shape)
    return width, width * shape


def _draw_marks(room: Room, grid: Grid, marks: Marks, cut: _Cut, image: Any) -> list[tuple[str, float, float]]:
    """Returns the names of those on the slice, each with its place."""
    places = np.array([marks.places[axis] for axis in grid.axes])
    near, shown = np.ones(places.shape[1], bool), places[list(cut.shown[::-1])]
    if cut.axis is not None:
        reach = max(_NEAR * lengths(grid)[cut.axis], widths(grid)[cut.axis][cut.layer] / 2)
        near = np.abs(places[cut.axis] - grid.coordinates[cut.axis][cut.layer]) <= reach
    style: dict[str, Any] = {"clip_on": False, "zorder": 3, "rasterized": len(near) > MOST_SHAPES}
    for chosen, alpha in ((~near, 0.3), (near, None)):
        if chosen.any():
            room.axes.plot(*np.unique(shown[:, chosen], axis=1), linestyle="", alpha=alpha, **style, **marks.style)
    if "value" in marks.places:
        fill, area = image.to_rgba(marks.places["value"][near]), (marks.style["markersize"] - 3) ** 2
        room.axes.scatter(
            shown[0, near], shown[1, near], s=area, c=fill, marker=marks.style["marker"], linewidths=0, **style
        )
    if near.sum() <= _FEW_MARKS and (size := marks.style.get("markersize", 0)) > _SMALL_MARK:
        room.take(room.points(shown[:, near].T), size / 2)
    if "name" not in marks.places:
        return []
    return [
        entry for entry in zip(marks.places["name"][near].tolist(), *shown[:, near].tolist(), strict=True) if entry[0]
    ]


def _draw_cells(axes: Axes, grid: Grid, values: np.ndarray, cut: _Cut, colours: Mapping[str, Any]) -> Any:
    upright, level = (edges(grid)[axis] for axis in cut.shown)
    if is_graded(grid):
        return axes.pcolorfast(level, upright, values, **colours)
    extent = level[0], level[-1], upright[0], upright[-1]
    return axes.imshow(values, origin="lower", extent=extent, aspect="auto", interpolation="nearest", **colours)


def _view(grid: Grid, marks: Sequence[Marks], names: tuple[str, str]) -> np.ndarray:
    """The limits along two axes: the grid's, or a larger box of the same shape if marks lie beyond a far side."""
    box = np.array([getattr(grid, name) for name in names])
    places = np.hstack([box, *([each.places[name] for name in names] for each in marks)])
    low, high, sides = places.min(axis=1), places.max(axis=1), box[:, 1] - box[:, 0]
    scale = np.max((high - low) / sides)
    return box if scale < _OVERHANG else (low + high)[:, None] / 2 + 1.1 * scale * np.outer(sides, [-0.5, 0.5])


def _draw_map(grid: Grid, field: Map, cut: _Cut, axes: Axes) -> None:
    upright, level = (grid.axes[axis] for axis in cut.shown)
    values, title, room = field.values, field.title, Room(axes)
    if cut.axis is not None:
        values = values.take(cut.layer, cut.axis)
        title += f", {grid.axes[cut.axis]} = {grid.coordinates[cut.axis][cut.layer]:.8g}"
    image = _draw_cells(axes, grid, values, cut, field.colours)
    xlim, ylim = _view(grid, field.marks, (level, upright))
    axes.set(xlim=xlim, ylim=ylim)
    tick_coordinates(axes)
    named = [entry for marks in field.marks for entry in _draw_marks(room, grid, marks, cut, image)]
    small_print = draw_names(room, named)
    if field.has_contours:
        small_print += draw_contours(room, grid.coordinates[cut.shown[1]], grid.coordinates[cut.shown[0]], values)
    across, up = inches(axes) / [lengths(grid)[axis] for axis in cut.shown[::-1]]
    stretch = "" if abs(up / across - 1) < 0.01 else f" (stretched {up / across:.3g}×)"
    label_chart(axes, title, level + _in_its_crs(grid), upright + stretch, small_print)
    if field.label is not None:
        colour_bar(axes, image, field.label)
    if field.finish is not None:
        field.finish(axes, (upright, level))


def _in_its_crs(grid: Grid) -> str:
    """Well-known text opens with the name, in quotes."""
    if not grid.crs:
        return ""
    name = re.search('"([^"]*)"', grid.crs)
    return f" ({abridged(name[1] if name else grid.crs, 36)})"
