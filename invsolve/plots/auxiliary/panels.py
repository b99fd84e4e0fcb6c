"""Panels that the figures share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from invsolve.io.result import Result

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
UNIT_SQUARE = (0.0, 1.0, 0.0, 1.0)


def panels(rows: int, columns: int) -> tuple[Figure, Iterator[Axes]]:
    figure = Figure(figsize=(4.5 * columns, 3.5 * rows + 0.7), layout="constrained")
    return figure, iter(figure.subplots(rows, columns).flat)


def about_zero(values: np.ndarray) -> dict[str, Any]:
    limit = np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
    return {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}


def spanning(*fields: np.ndarray) -> dict[str, Any]:
    return {"vmin": np.nanmin(fields), "vmax": np.nanmax(fields)}


def draw_map(
    axes: Axes, title: str, values: np.ndarray, labels: str = "xy", cmap: str = "viridis", **style: Any
) -> None:
    colours = colormaps[cmap].with_extremes(bad="0.85")
    image = axes.imshow(values, origin="lower", interpolation="nearest", aspect="auto", cmap=colours, **style)
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1])
    axes.figure.colorbar(image, ax=axes)


def draw_history(axes: Axes, result: Result, name: str = "loss") -> None:
    steps, values = result.arrays["history/step"], result.arrays[f"history/{name}"]
    axes.plot(steps, values, color=BLUE, marker="." if len(steps) < 100 else "", linewidth=1)
    label = name.replace("_", " ")
    axes.set(title=f"{label.capitalize()} history", xlabel="step", ylabel=label)
    axes.set_yscale("log" if values.max() > 0 else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
