"""The figure of a fit: truth where known, estimate, error, data, residual and loss."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from invsolve.io.result import Result
from invsolve.plots.saving import save_figure

_GAP_COLOUR = "0.6"


def plot_recovery(result: Result, path: Path) -> None:
    arrays, summary = result.arrays, result.summary
    theta, truth, observed = result.theta, arrays.get("theta_true"), arrays["data/observed"]
    name = "f" if summary["unknown"] == "source" else "ln κ"
    columns = 2 if truth is None else 3
    # Fixed margins: Matplotlib's layout engines would double the time that the figure takes.
    figure = Figure(figsize=(4.7 * columns, 8))
    margins = {"left": 0.16 / columns, "right": 1 - 0.22 / columns, "bottom": 0.07, "top": 0.89}
    panels = iter(figure.subplots(2, columns, gridspec_kw=margins | {"wspace": 0.5, "hspace": 0.28}).flat)

    shared = _colours(theta if truth is None else np.stack([theta, truth]))
    maps = [(f"Estimated {name}", name, theta, shared)]
    if truth is not None:
        error = theta - truth
        title = f"Error ({summary['relative_error']:.2%} of the truth)"
        maps = [
            (f"True {name}", name, truth, shared),
            *maps,
            (title, "estimate − truth", error, _about_zero(error)),
        ]
    residual = (arrays["data/predicted"] - observed) / arrays["data/sigma"]
    maps += [
        (
            "Observed u" + (" (grey: gaps)" if np.isnan(observed).any() else ""),
            "u",
            observed,
            _colours(observed),
        ),
        ("Data residual", "(predicted − observed) / σ", residual, _about_zero(residual)),
    ]
    for title, label, values, colours in maps:
        _draw_map(next(panels), result, title, label, values, colours)
    _draw_history(next(panels), result)
    figure.suptitle(_headline(result), parse_math=False)
    save_figure(figure, path)


def _headline(result: Result) -> str:
    summary = result.summary
    model = f"{summary['sweeps']} {summary['solver']} sweeps" if summary["sweeps"] else f"{summary['solver']} multigrid"
    chi2 = "" if summary["chi2"] is None else f", χ² = {summary['chi2']:.3f}"
    title = result.settings["title"] or f"{summary['unknown'].capitalize()} recovery"
    shape = " × ".join(map(str, summary["shape"]))
    return f"{title}, {shape}\n{model}, {summary['optimizer']}: {result.status} after {summary['steps']} steps{chi2}"


def _about_zero(values: np.ndarray) -> dict[str, Any]:
    limit = np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
    return {"cmap": colormaps["RdBu_r"].with_extremes(bad=_GAP_COLOUR), "vmin": -limit, "vmax": limit}


def _colours(values: np.ndarray) -> dict[str, Any]:
    """Diverging colours for a field that has both signs in earnest, and sequential ones otherwise."""
    low, high = np.nanmin(values), np.nanmax(values)
    if min(-low, high) > 0.2 * max(-low, high):
        return _about_zero(values)
    return {"cmap": colormaps["viridis"].with_extremes(bad=_GAP_COLOUR), "vmin": low, "vmax": high}


def _draw_map(axes: Axes, result: Result, title: str, label: str, values: np.ndarray, colours: dict[str, Any]) -> None:
    def edges(centres: np.ndarray) -> tuple[float, float]:
        half = (centres[1] - centres[0]) / 2
        return centres[0] - half, centres[-1] + half

    extent = (*edges(result.arrays["x"]), *edges(result.arrays["y"]))
    image = axes.imshow(values, origin="lower", extent=extent, interpolation="nearest", **colours)
    axes.set(xlabel="x", ylabel="y")
    axes.set_title(title, y=1.0)
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=label)
    bar.formatter.set_powerlimits((-2, 3))  # type: ignore[attr-defined]
    bar.ax.yaxis.set_offset_position("left")


def _draw_history(axes: Axes, result: Result) -> None:
    steps, loss, weight = (result.arrays[f"history/{name}"] for name in ("step", "loss", "weight"))
    axes.plot(steps, loss, marker=".")
    if len(loss) and loss.max() > 10 * loss.min() > 0:
        axes.set_yscale("log")
        # The usual labels are typeset as mathematics, whose parser is slow to build.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    for number, step in enumerate(steps[1:][np.abs(np.diff(np.log(weight))) > 0.1]):
        axes.axvline(step - 0.5, color="0.6", linestyle=":", label=None if number else "weight revised")
        axes.legend(frameon=False, loc="upper right")
    axes.set(xlabel="step", ylabel="cost")
    axes.set_title("Loss history", y=1.0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    # On the right, where the maps have their colour bars: the left belongs to the neighbour's.
    axes.yaxis.tick_right()
    axes.yaxis.set_label_position("right")
    axes.set_box_aspect(1)
