"""The charts beside a fit's maps."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from invsolve.io.estimates import term
from invsolve.io.result import Result
from invsolve.plots.colours import BLUE, INKS, ORANGE, about_zero
from invsolve.plots.fields import first_unknown
from invsolve.plots.names import Room, abridged, draw_names
from invsolve.plots.panel import MOST_SHAPES, PANEL, Panel, colour_bar, inches, label_chart
from invsolve.plots.ticks import label_logarithms
from invsolve.problem.equation import LOGARITHMIC

_MOST_LABELS, _MOST_NAMED, _NAMES_AN_INCH = 12, 40, 7
_FLAT = 1e-3  # of the cost: an axis of a smaller range would need too many digits
_SQUARE = 0.9 * PANEL, 0.9 * PANEL


def has_readings(result: Result, table: str = "data") -> bool:
    return bool(np.isfinite(result.arrays.get(f"{table}/observed", np.nan)).any())


def quantity_of(result: Result) -> str:
    if result.settings.get("quantity") == "drawdown":
        return "drawdown"
    return "level" if "data/time" in result.arrays else "u"


def reading_names(result: Result) -> np.ndarray:
    return result.arrays.get("data/name", np.full(result.arrays["data/observed"].shape, ""))


def history(result: Result) -> Panel:
    return Panel(partial(draw_history, result))


def trace(result: Result) -> Panel:
    """Chains that have mixed lie on top of each other, with no trend."""
    chains = result.arrays["sample_stats/lp"]

    def draw(axes: Axes) -> None:
        axes.set_prop_cycle(color=INKS)
        axes.plot(
            np.arange(chains.shape[1]) + 1, chains.T, linewidth=0.6, alpha=0.8, rasterized=chains.size > MOST_SHAPES
        )
        axes.ticklabel_format(useOffset=False)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        label_chart(axes, "Trace of each chain", "draw", "log posterior density")

    return Panel(draw)


def agreement(result: Result) -> Panel:
    return Panel(partial(_draw_agreement, result), _SQUARE)


def samples(result: Result) -> Panel:
    return Panel(partial(_draw_samples, result), _SQUARE)


def residuals(result: Result) -> Panel:
    return Panel(partial(_draw_residuals, result))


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


def _draw_agreement(result: Result, axes: Axes) -> None:
    arrays, quantity = result.arrays, quantity_of(result)
    observed, predicted = arrays["data/observed"].ravel(), arrays["data/predicted"].ravel()
    held = arrays.get("data/held_out", np.zeros(len(observed))) > 0
    odd = np.isin(arrays.get("data/row", held - 1), [entry["row"] for entry in result.summary.get("outliers", ())])
    groups = {
        "readings": (~held & ~odd, BLUE, "o"),
        "held out": (held, ORANGE, "s"),
        "suspected outliers": (odd, "black", "x"),
    }
    style: dict[str, Any] = {"markersize": np.clip(50 / np.sqrt(len(observed)), 2, 5)}
    style["rasterized"] = len(observed) > MOST_SHAPES
    for label, (chosen, colour, marker) in groups.items():
        if chosen.any():
            size: dict[str, Any] = {"markersize": 5} if marker == "x" else {"markeredgewidth": 0}
            axes.plot(observed[chosen], predicted[chosen], marker, color=colour, label=label, **style | size)
    if held.any() or odd.any():
        axes.legend(frameon=False, loc="upper left", fontsize=9)
    errors = (predicted - observed)[np.isfinite(predicted - observed)]
    scores = (
        [f"RMS {np.sqrt(np.mean(errors**2)):.3g}", f"mean error {errors.mean():.2g}".replace(" -", " −")]
        if len(errors)
        else []
    )
    _on_equal_axes(axes, observed, predicted, reading_names(result).ravel())
    small_print = [f"n = {len(errors):,}", *scores]
    label_chart(axes, "Observed against predicted", f"observed {quantity}", f"predicted {quantity}", small_print)


def _draw_samples(result: Result, axes: Axes) -> None:
    arrays, name = result.arrays, first_unknown(result) or "coefficient"
    observed, predicted, symbol = arrays["samples/observed"], arrays["samples/predicted"], term(result.summary, name)[1]
    axes.plot(observed, predicted, "s", color=BLUE, markersize=4, rasterized=len(observed) > MOST_SHAPES)
    _on_equal_axes(axes, observed, predicted, arrays.get("samples/name", np.array([])), name in LOGARITHMIC)
    label_chart(axes, "Direct samples", f"measured {symbol}", f"{symbol} in the model")


def _on_equal_axes(axes: Axes, x: np.ndarray, y: np.ndarray, names: np.ndarray, is_logarithmic: bool = False) -> None:
    """With the line of perfect agreement."""
    if is_logarithmic:
        axes.set(xscale="log", yscale="log")
    ends = [np.nanmin([x, y]), np.nanmax([x, y])]
    axes.plot(ends, ends, color="0.3", linewidth=0.7, zorder=1)
    axes.set_ylim(limits := axes.get_xlim())
    for axis in (axes.xaxis, axes.yaxis):
        if is_logarithmic:
            label_logarithms(axis, *limits)
        else:
            axes.ticklabel_format(useOffset=False, scilimits=(-3, 5))
            axis.set_major_locator(MaxNLocator(round(1.6 * inches(axes)[0]), steps=(1, 2, 2.5, 5, 10)))
    _name_points(axes, x, y, names, np.linspace(0, 1, 80)[:, None] * 72 * inches(axes))


def _name_points(axes: Axes, x: np.ndarray, y: np.ndarray, names: np.ndarray, line: Any = ()) -> None:
    """Only a few, in a panel that is enlarged. They keep off the `line`, which is in points."""
    if 0 < len(names) <= _MOST_NAMED and inches(axes)[0] > PANEL:
        room, named = Room(axes), zip(names.tolist(), x.tolist(), y.tolist(), strict=True)
        room.take(np.reshape(line, (-1, 2)), 0)
        draw_names(room, [entry for entry in named if entry[0] and np.isfinite(entry[1:]).all()])


def _draw_residuals(result: Result, axes: Axes) -> None:
    """By experiment and sensor. With one experiment, by row."""
    arrays, label = result.arrays, "predicted − observed"
    residuals = arrays["data/predicted"] - arrays["data/observed"]
    if has_sigma := bool(np.isfinite(arrays.get("data/sigma", np.nan)).all()):
        residuals, label = residuals / arrays["data/sigma"], f"({label}) / σ"
    if "experiment" not in arrays:
        axes.axhspan(-2 * has_sigma, 2 * has_sigma, color="0.92")
        axes.plot(arrays["data/row"], residuals, ".", color=BLUE, markersize=5, rasterized=len(residuals) > MOST_SHAPES)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        label_chart(axes, "Residuals", "row", label, ["shaded: ±2σ"] * has_sigma)
        axes.autoscale_view()
        _name_points(axes, arrays["data/row"], residuals, reading_names(result))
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
    colour_bar(axes, image, label)
    shown = range(0, len(names), math.ceil(len(names) / _MOST_LABELS))
    axes.set_yticks(shown, [abridged(names[number], 10) for number in shown], fontsize=8, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    sensors, level = reading_names(result)[np.sort(first)].tolist(), "sensor, in order of first reading"
    if all(sensors) and len(sensors) <= _NAMES_AN_INCH * inches(axes)[0]:
        labels, level = [abridged(name, 7) for name in sensors], ""
        axes.set_xticks(range(1, len(labels) + 1), labels, fontsize=7, rotation=90, parse_math=False)
    title = ("Mean residuals" if count.max() > 1 else "Residuals") + " (grey: none)" * (not count.all())
    label_chart(axes, title, level, "experiment")
