"""A page of panels: maps of fields at their true shape, slices of them in 3D, and charts."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from invsolve.errors import InputError
from invsolve.io.output import write_atomically
from invsolve.plots.names import draw_names
from invsolve.plots.ticks import label_logarithms
from invsolve.problem.grid import Grid, edges, is_graded, lengths, widths

OUTSIDE, BLUE, ORANGE, GREEN = "0.75", "#0072B2", "#D55E00", "#009E73"
DOMAIN: dict[str, Any] = {"cmap": ListedColormap([OUTSIDE, "linen"]), "vmin": 0, "vmax": 1}  # the colours of a mask
SMALL_PRINT: dict[str, Any] = {"fontsize": 7.5, "color": "0.35"}
PANEL, _LEFT, _BAR, _ABOVE, _BELOW, _HEADLINE, _LEGEND = 3.4, 0.95, 1.15, 0.5, 0.62, 0.55, 0.35  # inches
WIDE_PANEL = 2 * PANEL + _BAR + _LEFT
_STACKED = 0.15  # inches below a panel that leaves its level axis to the next
_THINNEST = 0.5  # the short side over the long one, for a section or a sliver that is stretched
_NEAR = 0.15  # of the grid's length: marks farther than this from a slice are faint
_OVERHANG = 1.05  # marks that span up to so many times the grid, as on a rim, are drawn over its frame
_LEGEND_ENTRY = 1.25  # inches
_TICK_STEPS = 1, 2, 2.5, 5, 10
_HEADLINE_POINTS, _LETTER = (9, 12), 0.0085  # a letter takes about that many inches for each point of its size
_NOTE_POINTS, _NOTE_LINE = 11, 0.24  # the second in inches
_FORMATS = ("png", "pdf", "svg", "jpg")


class Marks(NamedTuple):
    """`places` holds a column for each axis, and perhaps one of names."""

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


Chart = Callable[[Axes], None]


@dataclass(frozen=True)
class Panel:
    """A chart with its own size, in inches, and the styles of its lines for the legend."""

    draw: Callable[[Axes], object]
    size: tuple[float, float]
    legend: Mapping[str, Mapping[str, Any]]
    is_stacked: bool = False  # on a panel with the same level axis

    def __call__(self, axes: Axes) -> None:
        self.draw(axes)
        if self.is_stacked:
            axes.set(xticks=[], xlabel="")


def about_zero(values: np.ndarray) -> dict[str, Any]:
    limit = np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
    return {"cmap": colormaps["RdBu_r"].with_extremes(bad=OUTSIDE), "vmin": -limit, "vmax": limit}


def sequential(values: np.ndarray, name: str = "viridis") -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    return {"cmap": colormaps[name].with_extremes(bad=OUTSIDE), "vmin": low, "vmax": high}


def logarithmic(values: np.ndarray) -> dict[str, Any]:
    """A field that hardly varies gets a range that its labels can show."""
    colours = sequential(values)
    low, high = colours["vmin"], colours["vmax"]
    margin = 1.01 if high < 1.01 * low else 1.0
    return {"cmap": colours["cmap"], "norm": LogNorm(low / margin, high * margin)}


def suited(values: np.ndarray) -> dict[str, Any]:
    """Diverging colours for a field that has both signs in earnest, and sequential ones otherwise."""
    colours = sequential(values)
    below, above = -colours["vmin"], colours["vmax"]
    return about_zero(values) if min(below, above) > 0.2 * max(below, above) else colours


def draw_figure(
    grid: Any,
    headline: str,
    maps: Sequence[Map],
    charts: Sequence[Chart],
    path: Path,
    focus: Marks | None = None,
    notes: Sequence[str] = (),
) -> None:
    """The maps and then the charts, three to a row. Charts alone need no grid."""
    panels = map_panels(grid, maps, focus) + list(charts)
    is_square = len(panels) == 4 and bool(maps) and maps[0].values.ndim == 2
    draw_page(grid, headline, wrapped(panels, 2 if is_square else 3), path, notes)


def map_panels(grid: Grid, maps: Sequence[Map], focus: Marks | None = None) -> list[Any]:
    """In 3D each map is three slices, which pass through the first marks of `focus` if there is one."""
    cuts = _cuts(maps[0].values) if maps else []
    if focus is not None and len(cuts) > 1:
        cuts = _moved(cuts, grid, focus)
    return [(field, cut) for field in maps for cut in cuts]


def wrapped(items: Sequence[Any], columns: int) -> list[list[Any]]:
    return [list(items[start : start + columns]) for start in range(0, len(items), columns)]


def draw_page(grid: Any, headline: str, rows: Sequence[Sequence[Any]], path: Path, notes: Sequence[str] = ()) -> None:
    """A panel is a chart, one of `map_panels`, or None for a gap. The `notes` go under the headline.

    Sizes are worked out here: Matplotlib's layout engines would double the time that a figure takes.
    """
    slices = [panel for row in rows for panel in row if isinstance(panel, tuple)]
    heights = [max(_size(grid, panel)[1] for panel in row) for row in rows]
    gaps = [_STACKED if getattr(row[0], "is_stacked", False) else _BELOW for row in rows]
    legend = {marks.label: marks.style for field, _ in slices for marks in field.marks if marks.label}
    legend |= {label: style for row in rows for panel in row for label, style in getattr(panel, "legend", {}).items()}
    rooms = [max(PANEL, *(_size(grid, panel)[0] for panel in row)) for row in rows]
    wide = max(len(row) * (_LEFT + room + _BAR) for row, room in zip(rows, rooms, strict=True))
    across = int(wide / _LEGEND_ENTRY)
    lines = wrapped(notes, max(1, int(wide / (_LETTER * _NOTE_POINTS * (max(map(len, notes), default=0) + 2)))))
    above = _HEADLINE + _NOTE_LINE * len(lines) + 0.1 * bool(lines)
    tall = above + sum(heights) + sum(gaps) + len(rows) * _ABOVE + _LEGEND * math.ceil(len(legend) / across)
    page = np.array([wide, tall])
    figure, top = Figure(figsize=tuple(page)), tall - above
    for row, room, height, gap in zip(rows, rooms, heights, gaps, strict=True):
        for column, panel in enumerate(row):
            if panel is None:
                continue
            size = np.array(_size(grid, panel))
            corner = np.array([column * (_LEFT + room + _BAR) + _LEFT + (room - size[0]) / 2, top - _ABOVE - size[1]])
            axes = figure.add_axes((*corner / page, *size / page))
            if callable(panel):
                panel(axes)
            else:
                field, cut = panel
                _draw_map(axes, grid, field, cut, size)
        top -= _ABOVE + height + gap
    if legend:
        handles = [Line2D([], [], **{"linestyle": "", **style}) for style in legend.values()]
        if len(grid.shape) == 3:
            figure.text(0.99, 0.15 / tall, "faint marks lie off the slice", ha="right", fontsize=9, color="0.4")
        figure.legend(
            handles, legend, loc="lower center", ncols=across, frameon=False, columnspacing=1, handletextpad=0.2
        )
    for number, line in enumerate(lines, 1):
        level = 1 - (_HEADLINE + _NOTE_LINE * number) / tall
        figure.text(0.5, level, "        ".join(line), ha="center", fontsize=_NOTE_POINTS, parse_math=False)
    _draw_headline(figure, headline)
    save_figure(figure, path)


def _draw_headline(figure: Figure, headline: str) -> None:
    """A long one is set smaller, and then cut short."""
    (wide, tall), (smallest, largest) = figure.get_size_inches(), _HEADLINE_POINTS
    most = int(wide / (_LETTER * smallest))
    lines = [line if len(line) <= most else f"{line[: most - 1]}…" for line in headline.split("\n")]
    size = min(largest, wide / (_LETTER * max(1, *map(len, lines))))
    figure.suptitle("\n".join(lines), y=1 - 0.1 / tall, fontsize=size, parse_math=False)


def colour_bar(axes: Axes, image: Any, label: str, width: float = PANEL, extend: str = "neither") -> None:
    inset = axes.inset_axes((1 + 0.12 / width, 0, 0.15 / width, 1))
    bar = axes.figure.colorbar(image, cax=inset, label=label, extend=extend)
    if isinstance(image.norm, LogNorm):
        label_logarithms(bar.ax.yaxis, *image.get_clim())
        return
    formatter = cast(ScalarFormatter, bar.formatter)
    formatter.set_powerlimits((-2, 4))
    formatter.set_useOffset(False)
    bar.ax.yaxis.set_offset_position("left")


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


def _size(grid: Grid, panel: Any) -> tuple[float, float]:
    if not isinstance(panel, tuple):
        return getattr(panel, "size", (PANEL, 0.8 * PANEL))
    _, cut = panel
    tall, wide = (lengths(grid)[axis] for axis in cut.shown)
    shape = tall / wide
    if cut.axis == 1 or not 0.1 < shape < 10:
        shape = np.clip(shape, _THINNEST, 1 / _THINNEST)
    width = min(PANEL, 1.4 * PANEL / shape)
    return width, width * shape


def _draw_marks(axes: Axes, grid: Grid, marks: Marks, cut: _Cut) -> list[tuple[str, float, float]]:
    """Returns the names of those on the slice, each with its place."""
    places = np.array([marks.places[axis] for axis in grid.axes])
    near = np.ones(places.shape[1], bool)
    if cut.axis is not None:
        reach = max(_NEAR * lengths(grid)[cut.axis], widths(grid)[cut.axis][cut.layer] / 2)
        near = np.abs(places[cut.axis] - grid.coordinates[cut.axis][cut.layer]) <= reach
    for chosen, alpha in ((~near, 0.3), (near, None)):
        if chosen.any():
            upright, level = np.unique(places[list(cut.shown)][:, chosen], axis=1)
            axes.plot(level, upright, linestyle="", clip_on=False, alpha=alpha, zorder=3, **marks.style)
    if "name" not in marks.places:
        return []
    upright, level = places[list(cut.shown)][:, near].tolist()
    return [entry for entry in zip(marks.places["name"][near].tolist(), level, upright, strict=True) if entry[0]]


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


def _draw_map(axes: Axes, grid: Grid, field: Map, cut: _Cut, size: np.ndarray) -> None:
    upright, level = (grid.axes[axis] for axis in cut.shown)
    values, title = field.values, field.title
    if cut.axis is not None:
        values = values.take(cut.layer, cut.axis)
        title += f", {grid.axes[cut.axis]} = {grid.coordinates[cut.axis][cut.layer]:.8g}"
    image = _draw_cells(axes, grid, values, cut, field.colours)
    named = [entry for marks in field.marks for entry in _draw_marks(axes, grid, marks, cut)]
    stretch = size[1] / size[0] * lengths(grid)[cut.shown[1]] / lengths(grid)[cut.shown[0]]
    note = "" if abs(stretch - 1) < 0.01 else f" (stretched {stretch:.3g}×)"
    xlim, ylim = _view(grid, field.marks, (level, upright))
    axes.set(xlim=xlim, ylim=ylim, xlabel=level, ylabel=upright + note)
    axes.set_title(title, y=1.0, pad=14, fontsize=11, parse_math=False)
    tick_coordinates(axes)
    if named and (unnamed := draw_names(axes, named)):
        axes.text(1, 1.015, f"no room for {unnamed:,} names", transform=axes.transAxes, ha="right", **SMALL_PRINT)
    if field.label is not None:
        colour_bar(axes, image, field.label, size[0])
    if field.finish is not None:
        field.finish(axes, (upright, level))


def tick_coordinates(axes: Axes, fewest_upright: int = 2) -> None:
    """Written in full, and as many as fit."""
    size = inches(axes)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    digits = len(f"{max(map(abs, axes.get_xlim())):.0f}")
    label_inches = 0.1 * max(digits, 4) + 0.2
    axes.xaxis.set_major_locator(MaxNLocator(max(int(size[0] / label_inches), 1), steps=_TICK_STEPS))
    axes.yaxis.set_major_locator(MaxNLocator(max(int(2 * size[1]), fewest_upright), steps=_TICK_STEPS))


def inches(axes: Axes) -> np.ndarray:
    return np.round(np.divide(axes.bbox.size, axes.figure.dpi), 6)


def figure_format(path: Path) -> str:
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"cannot draw {path}: its name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def save_figure(figure: Figure, path: Path) -> None:
    kind, image = figure_format(path), io.BytesIO()
    quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if kind == "png" else {}
    figure.savefig(image, format=kind, dpi=110, **quick)
    write_atomically(path, image.getbuffer())
