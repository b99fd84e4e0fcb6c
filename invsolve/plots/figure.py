"""A page of panels, or one panel alone, and the file that it is saved as."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from invsolve.errors import InputError
from invsolve.io.output import write_atomically
from invsolve.plots.maps import Map, Marks, map_panels
from invsolve.plots.names import printable
from invsolve.plots.panel import LEFT, PANEL, RIGHT, Chart, Legend, Panel

_ABOVE, _BELOW, _LINE, _LEGEND = 0.5, 0.62, 0.24, 0.35  # inches
_STACKED = 0.15  # inches below a panel that leaves its level axis to the next
_ON_A_PAGE = 4.6, 6.2  # inches: with its margins, a panel of this size fits the text of an A4 or Letter page
_HEADLINE_POINTS, _NOTE_POINTS, _LETTER = (9, 12), 11, 0.0085  # a letter takes that many inches a point of its size
_DOTS, _PRINT_DOTS = 110, 250  # to an inch
_FORMATS = ("png", "pdf", "svg", "jpg")
_AS_TEXT: Any = {"svg.fonttype": "none", "pdf.fonttype": 42}  # so that it can be searched and edited

Rows = Sequence[Sequence[Panel | None]]  # None leaves a gap


def draw_figure(
    grid: Any,
    headline: str,
    maps: Sequence[Map],
    charts: Sequence[Chart | Panel],
    path: Path | None,
    focus: Marks | None = None,
    notes: Sequence[str] = (),
) -> Figure:
    """The maps and then the charts, three to a row. Charts alone need no grid."""
    panels = map_panels(grid, maps, focus) + [each if isinstance(each, Panel) else Panel(each) for each in charts]
    is_square = len(panels) == 4 and bool(maps) and maps[0].values.ndim == 2
    return draw_page(headline, wrapped(panels, 2 if is_square else 3), path, notes)


def wrapped(items: Sequence[Any], columns: int) -> list[list[Any]]:
    return [list(items[start : start + columns]) for start in range(0, len(items), columns)]


def draw_page(headline: str, rows: Rows, path: Path | None, notes: Sequence[str] = ()) -> Figure:
    figure = _laid_out(headline, rows, notes, _DOTS)
    save_figure(figure, path)
    return figure


def draw_alone(headline: str, panels: Sequence[Panel], path: Path | None, notes: Sequence[str] = ()) -> Figure:
    """What one name stands for, in a column as large as a report's page holds. A wide section keeps its size."""
    sizes = np.array([panel.size for panel in panels])
    scale = max(min(_ON_A_PAGE / np.array([sizes[:, 0].max(), sizes[:, 1].sum()])), 0.8 if len(panels) > 1 else 1)
    column = [[replace(panel, size=tuple(scale * size))] for panel, size in zip(panels, sizes, strict=True)]
    headline = textwrap.fill(headline, 66, max_lines=3, placeholder="…", break_on_hyphens=False)
    figure = _laid_out(headline, column, notes, _PRINT_DOTS)
    save_figure(figure, path)
    return figure


def _laid_out(headline: str, rows: Rows, notes: Sequence[str], dots: int) -> Figure:
    """Sizes are worked out here: Matplotlib's layout engines would double the time that a figure takes."""
    filled = [[panel for panel in row if panel] for row in rows]
    heights = [max(panel.size[1] for panel in row) for row in filled]
    rooms = [max(PANEL, *(panel.size[0] for panel in row)) for row in filled]
    stacked = [row[0].is_stacked and row is not filled[-1] for row in filled]
    gaps = [_STACKED if is_stacked else _BELOW for is_stacked in stacked]
    legend = {label: style for row in filled for panel in row for label, style in panel.legend.items()}
    notes = list(dict.fromkeys([*(note for row in filled for panel in row for note in panel.notes), *notes]))
    wide = max(len(row) * (LEFT + room + RIGHT) for row, room in zip(rows, rooms, strict=True))
    entries = sorted((0.5 + 0.075 * len(label) for label in legend), reverse=True)  # their widths
    across = max(1, int(np.sum(np.cumsum(entries) <= wide)))
    lines = _note_lines(notes, wide)
    below_headline = 0.07 + _LINE * len(headline.splitlines())
    above = below_headline + _LINE * len(lines) + 0.1 * bool(lines)
    below = _LEGEND + _LINE * (math.ceil(len(legend) / across) - 1) if legend else 0
    tall = above + sum(heights) + sum(gaps) + len(rows) * _ABOVE + below
    page = np.array([wide, tall])
    figure, top = Figure(figsize=tuple(page), dpi=dots), tall - above
    for row, room, height, gap, is_stacked in zip(rows, rooms, heights, gaps, stacked, strict=True):
        for column, panel in enumerate(row):
            if panel is None:
                continue
            size = np.array(panel.size)
            corner = np.array([column * (LEFT + room + RIGHT) + LEFT + (room - size[0]) / 2, top - _ABOVE - size[1]])
            panel.draw(axes := figure.add_axes((*corner / page, *size / page)))
            if is_stacked:
                axes.set(xticks=[], xlabel="")
        top -= _ABOVE + height + gap
    _draw_legend(figure, legend, across)
    for number, line in enumerate(lines, 1):
        level = 1 - (below_headline + _LINE * number) / tall
        figure.text(0.5, level, line, ha="center", fontsize=_NOTE_POINTS, parse_math=False)
    _draw_headline(figure, headline)
    return figure


def _note_lines(notes: Sequence[str], wide: float) -> list[str]:
    """Short ones share a line, and a long one is broken."""
    letters = int(wide / (_LETTER * _NOTE_POINTS))
    notes = [line for note in notes for line in textwrap.wrap(printable(note), letters)]
    across = max(1, letters // (max(map(len, notes), default=0) + 2))
    return ["        ".join(line) for line in wrapped(notes, across)]


def _draw_legend(figure: Figure, legend: Legend, across: int) -> None:
    if legend:
        handles = [Line2D([], [], **{"linestyle": "", **style}) for style in legend.values()]
        style: dict[str, Any] = {"frameon": False, "columnspacing": 1, "handletextpad": 0.4}
        for text in figure.legend(handles, legend, loc="lower center", ncols=across, **style).get_texts():
            text.set_parse_math(False)


def _draw_headline(figure: Figure, headline: str) -> None:
    """A long one is set smaller, and then cut short."""
    (wide, tall), (smallest, largest) = figure.get_size_inches(), _HEADLINE_POINTS
    most = int(wide / (_LETTER * smallest))
    lines = [line if len(line) <= most else f"{line[: most - 1]}…" for line in map(printable, headline.split("\n"))]
    size = min(largest, wide / (_LETTER * max(1, *map(len, lines))))
    if headline:
        figure.suptitle("\n".join(lines), y=1 - 0.1 / tall, fontsize=size, parse_math=False)


def rehearse() -> None:
    """Matplotlib loads its fonts, its renderer and its image formats only when it first draws."""
    panel = Panel(lambda axes: axes.contour(np.eye(2)))
    rendered(_laid_out("χ²", [[panel]], (), _DOTS), "png")


def figure_format(path: Path) -> str:
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"cannot draw {path}: its name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def save_figure(figure: Figure, path: Path | None) -> None:
    if path is not None:
        write_atomically(path, rendered(figure, figure_format(path)))


def rendered(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if kind == "png" else {}
    with rc_context(_AS_TEXT):
        figure.savefig(image, format=kind, dpi=figure.dpi, **quick)
    return image.getvalue()
