"""What the models' figures share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from invsolve.auxiliary import module_of
from invsolve.io.result import Result
from invsolve.plots.figure import about_zero, sequential
from invsolve.plots.saving import save_figure

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
UNIT_SQUARE = (0.0, 1.0, 0.0, 1.0)


def plot_auxiliary(result: Result, path: Path) -> None:
    summary = result.summary
    figure, subject = module_of(summary["model"], "figure").draw(result)
    effort = f"{summary['optimizer']}, {summary['dtype']}: {result.status} after {summary['steps']} steps"
    figure.suptitle(f"{subject}\n{effort}")
    save_figure(figure, path)


def panels(rows: int, columns: int) -> tuple[Figure, Iterator[Axes]]:
    figure = Figure(figsize=(4.5 * columns, 3.5 * rows + 0.7), layout="constrained")
    return figure, iter(figure.subplots(rows, columns).flat)


def draw_map(axes: Axes, title: str, values: np.ndarray, labels: str = "xy", **style: Any) -> None:
    image = axes.imshow(values, origin="lower", interpolation="nearest", aspect="auto", **sequential(values) | style)
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1])
    axes.figure.colorbar(image, ax=axes)


def draw_recovery(
    axes: Iterator[Axes], titles: tuple[str, str], pair: np.ndarray, result: Result, **style: Any
) -> None:
    """Three maps: the `pair` of truth and estimate on one scale, and the error."""
    for title, values in zip(titles, pair, strict=True):
        draw_map(next(axes), title, values, **sequential(pair), **style)
    error, title = pair[1] - pair[0], f"Error ({result.summary['relative_error']:.2%} of the truth)"
    draw_map(next(axes), title, error, **about_zero(error), **style)


def draw_history(axes: Axes, result: Result, name: str = "loss") -> None:
    steps, values = result.arrays["history/step"], result.arrays[f"history/{name}"]
    axes.plot(steps, values, color=BLUE, marker="." if len(steps) < 100 else "", linewidth=1)
    label = name.replace("_", " ")
    axes.set(title=f"{label.capitalize()} history", xlabel="step", ylabel=label)
    axes.set_yscale("log" if values.max() > 0 else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
