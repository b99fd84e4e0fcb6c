"""A survey's readings: as pseudosections, or else in charts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from invsolve.plots.colours import BLUE, ORANGE
from invsolve.plots.panel import MOST_SHAPES, PANEL, Panel, colour_bar
from invsolve.plots.resistivity.colours import resistivity_scale
from invsolve.plots.resistivity.ground import Ground
from invsolve.plots.resistivity.pseudosection import has_pseudosection, tiles
from invsolve.plots.ticks import label_logarithms, tick_coordinates

_MARKS: dict[str, dict[str, Any]] = {
    "negative": {"marker": "v", "markersize": 4.5, "color": "white", "mec": "black", "mew": 0.6},
    "held out": {"marker": ".", "markersize": 3, "color": "black", "mew": 0},
    "discounted": {"marker": "x", "markersize": 4, "color": "black", "mew": 0.8},
}
_POINTS = _MARKS | {"held out": {"marker": ".", "markersize": 4, "color": ORANGE}}
_PSEUDOSECTION, _CHART, _SQUARE = 1.55, (PANEL, 0.8 * PANEL), (0.8 * PANEL, 0.8 * PANEL)  # inches
_NAMES = {"measured": "observed", "predicted": "predicted"}  # of the panels
_LEAST_MISFIT = 1.0  # percent, at the end of its scale

Flags = Mapping[str, np.ndarray]  # the readings that get each of the marks


def reading_panels(ground: Ground, apparent: Mapping[str, np.ndarray], flags: Flags) -> dict[str, Panel]:
    """By name. `apparent` has the "measured" apparent resistivities, the "predicted" ones, or both."""
    size, panels = (max(ground.size(0)[0], PANEL), _CHART[1]), {}
    for name, values in apparent.items():
        panels[_NAMES[name]] = _panel(partial(_draw_values, name, values), size, {"negative": values < 0}, _POINTS)
    misfit = None
    if len(apparent) == 2:
        measured, predicted = apparent["measured"], apparent["predicted"]
        misfit, signed = 100 * (predicted / measured - 1), {**flags, "negative": (measured < 0) | (predicted < 0)}
        panels["crossplot"] = _panel(partial(_draw_agreement, measured, predicted), _SQUARE, signed, _POINTS)
        panels["residuals"] = _panel(partial(_draw_misfit, misfit), _CHART, flags, _POINTS)
    if apparent and has_pseudosection(ground.survey):
        panels |= _pseudosections(ground, apparent, misfit, flags)
    return panels


def _pseudosections(
    ground: Ground, apparent: Mapping[str, np.ndarray], misfit: np.ndarray | None, flags: Flags
) -> dict[str, Panel]:
    draw, size = partial(_draw_tiles, ground, tiles(ground.survey)), (ground.size(0)[0], _PSEUDOSECTION)
    scale, panels = resistivity_scale(np.concatenate([*apparent.values()])), {}
    for name, values in apparent.items():
        chart = partial(draw, f"{name.capitalize()} apparent resistivity", "Ω·m", np.abs(values), scale)
        panels[_NAMES[name]] = _panel(chart, size, {"negative": values < 0}, _MARKS, is_stacked=True)
    if misfit is not None:
        limit = max(np.quantile(np.abs(misfit), 0.98), _LEAST_MISFIT)
        scale = ScalarMappable(Normalize(-limit, limit), "coolwarm")
        chart = partial(draw, "Misfit: predicted / measured − 1", "%", misfit, scale)
        panels["residuals"] = _panel(chart, size, flags, _MARKS)
    return panels


def _panel(draw: Any, size: tuple[float, float], flags: Flags, styles: Any, is_stacked: bool = False) -> Panel:
    """`draw` returns the place of each reading, where it is then marked."""
    legend = {label: styles[label] for label, chosen in flags.items() if chosen.any()}

    def marked(axes: Axes) -> None:
        places = draw(axes)
        for label, style in legend.items():
            axes.plot(*places[flags[label]].T, linestyle="", rasterized=len(places) > MOST_SHAPES, **style)

    return Panel(marked, size, legend, is_stacked=is_stacked)


def _draw_tiles(
    ground: Ground, corners: np.ndarray, title: str, unit: str, values: np.ndarray, scale: ScalarMappable, axes: Axes
) -> np.ndarray:
    style: dict[str, Any] = {"linewidths": 0, "antialiaseds": False, "rasterized": len(values) > MOST_SHAPES}
    axes.add_collection(PolyCollection(corners, facecolors=scale.to_rgba(values), **style), autolim=False)  # type: ignore[arg-type]
    axes.set(xlim=ground.limits[0], ylim=(1.03 * corners[..., 1].max(), 0))
    _label(axes, title, "x (m)", "pseudo-depth (m)")
    tick_coordinates(axes, fewest_upright=5)
    colour_bar(axes, scale, unit, "both")
    return corners.mean(axis=1)


def _draw_values(name: str, values: np.ndarray, axes: Axes) -> np.ndarray:
    axes.set(yscale="log", ylim=(ends := _ends(values)))
    label_logarithms(axes.yaxis, *ends)
    _label(axes, f"{name.capitalize()} apparent resistivity", "reading", "Ω·m")
    return _draw_in_order(np.abs(values), axes)


def _draw_misfit(misfit: np.ndarray, axes: Axes) -> np.ndarray:
    axes.axhline(0, color="0.3", linewidth=0.7)
    axes.yaxis.set_major_locator(MaxNLocator(5))
    _label(axes, "Misfit: predicted / measured − 1", "reading", "%")
    return _draw_in_order(misfit, axes)


def _draw_agreement(measured: np.ndarray, predicted: np.ndarray, axes: Axes) -> np.ndarray:
    ends = _ends(np.append(measured, predicted))
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    for axis in (axes.xaxis, axes.yaxis):
        label_logarithms(axis, *ends)
    axes.plot(ends, ends, color="0.3", linewidth=0.7)
    _label(axes, "Apparent resistivity", "measured (Ω·m)", "predicted (Ω·m)")
    return _draw_points(np.abs(measured), np.abs(predicted), axes)


def _draw_in_order(values: np.ndarray, axes: Axes) -> np.ndarray:
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return _draw_points(np.arange(len(values)) + 1, values, axes)


def _draw_points(level: np.ndarray, upright: np.ndarray, axes: Axes) -> np.ndarray:
    axes.plot(level, upright, ".", color=BLUE, markersize=3, rasterized=len(level) > MOST_SHAPES)
    return np.column_stack([level, upright])


def _ends(values: np.ndarray) -> tuple[float, float]:
    sizes = np.abs(values[values != 0])
    return sizes.min() / 1.1, sizes.max() * 1.1


def _label(axes: Axes, title: str, level: str, upright: str) -> None:
    axes.set(xlabel=level, ylabel=upright)
    axes.set_title(title, y=1.0, fontsize=11)
