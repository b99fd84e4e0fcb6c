"""The charts beside a fit's maps."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from invsolve.io.result import Result
from invsolve.plots.figure import about_zero, colour_bar

_MOST_LABELS = 12
_FLAT = 1e-3  # of the cost: an axis of a smaller range would need too many digits
_RESIDUAL = "(predicted − observed) / σ"


def draw_history(result: Result, axes: Axes, name: str = "loss") -> None:
    steps, loss = result.arrays["history/step"], result.arrays[f"history/{name}"]
    axes.plot(steps, loss, marker="." if len(steps) < 100 else "")
    if len(loss) and loss.max() > 10 * loss.min() >= 0:
        axes.set_yscale("log")
        if loss.max() < 300 * loss.min():
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        # The usual labels are typeset as mathematics, whose parser is slow to build.
        axes.yaxis.set_major_formatter("{x:.0e}" if loss.max() > 5e5 else "{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
        if len(loss) and np.ptp(loss) < _FLAT * loss.max():  # as for a source, where the first step is the last
            axes.set_ylim(loss.min() * (1 - _FLAT), loss.max() * (1 + _FLAT))
    weight = result.arrays.get("history/weight", np.ones(len(steps)))
    for number, step in enumerate(steps[1:][np.abs(np.diff(np.log(weight))) > 0.1]):
        axes.axvline(step - 0.5, color="0.6", linestyle=":", label=None if number else "weight revised")
        axes.legend(frameon=False, loc="upper right")
    # Each choice of prior is another cost, which may be higher than the last.
    label, note = name.replace("_", " "), ", as the prior is chosen" if result.summary.get("prior_rounds") else ""
    label_chart(axes, f"{label.capitalize()} history{note}", "step", label.replace("loss", "cost"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def draw_agreement(result: Result, axes: Axes) -> None:
    observed, predicted = result.arrays["data/observed"], result.arrays["data/predicted"]
    held = result.arrays.get("data/held_out", np.zeros(len(observed))) > 0
    odd = np.isin(result.arrays["data/row"], [entry["row"] for entry in result.summary.get("outliers", ())])
    groups = {
        "readings": (~held & ~odd, "C0", "."),
        "held out": (held, "C1", "."),
        "suspected outliers": (odd, "C3", "x"),
    }
    for label, (chosen, colour, marker) in groups.items():
        if chosen.any():
            axes.plot(observed[chosen], predicted[chosen], marker, color=colour, markersize=4, label=label)
    ends = [np.nanmin(observed), np.nanmax(observed)]
    axes.plot(ends, ends, color="0.3", linewidth=0.7)
    if held.any() or odd.any():
        axes.legend(frameon=False, loc="upper left", fontsize=9)
    axes.ticklabel_format(useOffset=False, scilimits=(-3, 5))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    label_chart(axes, "Readings", "observed", "predicted")


def draw_residuals(result: Result, axes: Axes) -> None:
    """By experiment and sensor. With one experiment, by row."""
    arrays = result.arrays
    residuals = (arrays["data/predicted"] - arrays["data/observed"]) / arrays["data/sigma"]
    if "experiment" not in arrays:
        axes.axhspan(-2, 2, color="0.92")
        axes.plot(arrays["data/row"], residuals, ".", markersize=4)
        label_chart(axes, "Residuals", "row", _RESIDUAL)
        return
    names = arrays["experiment"].tolist()
    places = np.column_stack([arrays[f"data/{axis}"] for axis in "xyz" if f"data/{axis}" in arrays])
    _, first, sensor = np.unique(places, axis=0, return_index=True, return_inverse=True)
    rows = np.array([names.index(name) for name in arrays["data/experiment"].tolist()])
    columns = first.argsort().argsort()[sensor]  # each sensor's rank by its first reading
    total, count = np.zeros((2, len(names), len(first)))
    np.add.at(total, (rows, columns), residuals)
    np.add.at(count, (rows, columns), 1)
    table = total / np.where(count, count, np.nan)
    extent = 0.5, len(first) + 0.5, len(names) - 0.5, -0.5
    image = axes.imshow(table, aspect="auto", extent=extent, interpolation="nearest", **about_zero(table))
    colour_bar(axes, image, _RESIDUAL)
    shown = range(0, len(names), math.ceil(len(names) / _MOST_LABELS))
    axes.set_yticks(shown, [names[number][:10] for number in shown], fontsize=8, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    title = "Residuals" if count.all() else "Residuals (grey: none)"
    label_chart(axes, title, "sensor, in order of first reading", "experiment")


def label_chart(axes: Axes, title: str, level: str, upright: str) -> None:
    axes.set(xlabel=level, ylabel=upright)
    axes.set_title(title, y=1.0, pad=14, fontsize=11, parse_math=False)
