"""Charts with a named row for each number: predictions, flows and the budget."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from invsolve.io.result import Result
from invsolve.plots.charts import quantity_of, reading_names
from invsolve.plots.colours import BLUE, INKS, ORANGE
from invsolve.plots.names import abridged
from invsolve.plots.panel import LEFT, MOST_SHAPES, PANEL, RIGHT, Z95, Panel, inches, label_chart

_MOST_ROWS, _ROW = 30, 0.16  # the second in inches
_LONGEST, _LETTER = 30, 0.075  # letters of a name, and inches of a letter
_MODEL: dict[str, Any] = {"marker": "o", "markersize": 4.5, "color": BLUE}
_MEASURED: dict[str, Any] = {"marker": "x", "markersize": 6, "color": "black"}
_INTERVAL: dict[str, Any] = {"linestyle": "-", "linewidth": 1.5, "color": BLUE}


def predictions(result: Result) -> Panel:
    """Each with its 95% interval, if it has one."""
    arrays, (rows, which) = result.arrays, _listed_readings(result)
    values, observed = arrays["data/predicted"][rows], arrays["data/observed"][rows]
    reach = (
        result.summary.get("reach", Z95) * arrays["data/predicted_std"][rows]
        if "data/predicted_std" in arrays
        else np.full(len(rows), np.nan)
    )
    tests = arrays["data/experiment"][rows] if "data/experiment" in arrays else np.full(len(rows), "")
    inks = dict(zip(dict.fromkeys(tests.tolist()), INKS * len(rows), strict=False))
    is_forecast = np.isfinite(reach).any()
    title = ("Forecast" if is_forecast else "Predictions") + which
    legend = {
        f"in {abridged(test)}": _MODEL | {"color": ink} for test, ink in inks.items() if 1 < len(inks) <= len(INKS)
    }
    legend |= {"95% interval": _INTERVAL} if is_forecast else {}
    legend |= {"observed": _MEASURED} if np.isfinite(observed).any() else {}

    def draw(axes: Axes) -> None:
        places, colours = np.arange(len(rows)), [inks[test] for test in tests.tolist()]
        if is_many := len(rows) > _MOST_ROWS:
            places = arrays["data/row"][rows]
        style: dict[str, Any] = {"rasterized": len(rows) > MOST_SHAPES, "color": colours}
        axes.hlines(places, values - reach, values + reach, linewidth=0.6 if is_many else 1.5, **style)
        axes.scatter(values, places, 6 if is_many else 20, linewidths=0, zorder=3, **style)
        axes.plot(observed, places, linestyle="", rasterized=len(rows) > MOST_SHAPES, **_MEASURED)
        if is_many:
            axes.invert_yaxis()
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        else:
            names = [_describe_reading(result, row) for row in rows]
            _name_rows(axes, names, list(map(_with_its_reach, values, reach)))
        _finish(axes, title, quantity_of(result), "row" * is_many)

    return Panel(draw, _size(len(rows)), legend)


def flows(result: Result) -> Panel:
    arrays = result.arrays
    observed, predicted, sigma = (arrays[f"flows/{key}"] for key in ("observed", "predicted", "sigma"))
    columns = (arrays[f"flows/{key}"].tolist() for key in ("name", "experiment") if f"flows/{key}" in arrays)
    names = [", ".join(filter(None, parts)) for parts in zip(*columns, strict=True)]
    shown = np.sort(np.argsort(-np.nan_to_num(np.abs(predicted - observed) / sigma), kind="stable")[:_MOST_ROWS])
    small_print = [f"{len(shown)} of {len(names):,}, with any fitted worst"] * (len(shown) < len(names))

    reach = result.summary.get("reach", Z95) * arrays.get("flows/predicted_std", np.full(len(names), np.nan))
    legend = {"predicted flow": _MODEL} | ({"95% interval": _INTERVAL} if np.isfinite(reach).any() else {})
    legend |= {"measured, 95% interval": _MEASURED | {"linestyle": "-"}} if np.isfinite(observed).any() else {}

    def draw(axes: Axes) -> None:
        places = np.arange(len(shown))
        for values, half, style in ((observed, Z95 * sigma, _MEASURED), (predicted, reach, _MODEL)):
            axes.hlines(places, (values - half)[shown], (values + half)[shown], style["color"], linewidth=1.5)
            axes.plot(values[shown], places, linestyle="", **style)
        _name_rows(axes, [names[row] for row in shown], list(map(_with_its_reach, predicted[shown], reach[shown])))
        _finish(axes, "Flows", "inflow", small_print=small_print)

    return Panel(draw, _size(len(shown)), legend)


def budget(result: Result, experiment: str | None = None) -> Panel:
    """The terms that are not zero, in their own order. Beyond those that fit, the smallest are added up."""
    terms, time = result.summary["budget"], result.summary.get("budget_time")
    if experiment is not None:
        terms, time = terms[experiment], time[experiment] if isinstance(time, dict) else time
    names, values = list(terms), np.array(list(terms.values()), float)
    kept = np.sort(np.argsort(-np.abs(values))[: min(np.count_nonzero(values), _MOST_ROWS - 1)])
    names, shown, rest = [names[row] for row in kept], values[kept], np.delete(values, kept)
    if rest.any():
        names, shown = [*names, f"{np.count_nonzero(rest):,} more"], np.append(shown, rest.sum())
    title = "Budget" + (f" in {abridged(experiment, 20)}" if experiment else "")
    title += "" if time is None else f", at time {time:.6g}"
    totals = [f"in {values[values > 0].sum():.4g}", f"out {abs(values[values < 0].sum()):.4g}"]

    def draw(axes: Axes) -> None:
        axes.use_sticky_edges = False
        axes.barh(range(len(shown)), shown, 0.6, color=np.where(shown > 0, BLUE, ORANGE))
        axes.axvline(0, color="0.3", linewidth=0.7)
        _name_rows(axes, names, [f"{value:.4g}" for value in shown])
        _finish(axes, title, "inflow (outflow is negative)", small_print=totals)

    return Panel(draw, _size(len(shown)))


def _listed_readings(result: Result) -> tuple[np.ndarray, str]:
    """Their numbers, and which they are. Of long series in time, only each one's extreme."""
    arrays, predicted = result.arrays, result.arrays["data/predicted"]
    if "data/time" not in arrays or len(predicted) <= _MOST_ROWS:
        return np.arange(len(predicted)), ""
    columns = [arrays[f"data/{key}"] for key in ("experiment", "name", "x", "y", "z") if f"data/{key}" in arrays]
    series = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    is_drawdown = quantity_of(result) == "drawdown"
    order = np.argsort(-np.abs(predicted) if is_drawdown else predicted, kind="stable")
    extremes = np.sort(order[np.unique(series[order], axis=0, return_index=True)[1]])
    return extremes, ": greatest drawdown" if is_drawdown else ": lowest level"


def _describe_reading(result: Result, number: int) -> str:
    arrays = result.arrays
    name = abridged(reading_names(result)[number], 16) or f"row {arrays['data/row'][number]}"
    return f"{name} at t = {arrays['data/time'][number]:.8g}" if "data/time" in arrays else name


def _with_its_reach(value: float, reach: float) -> str:
    """To the second digit of the interval's half width."""
    if not (reach > 0 and np.isfinite(value + reach)):
        return f"{value:.5g}"
    digits = 1 - int(np.floor(np.log10(reach)))
    if 0 <= digits <= 5:
        return f"{value:.{digits}f} ± {reach:.{digits}f}"
    return f"{value:.4g} ± {float(f'{reach:.2g}'):g}"


def _size(rows: int) -> tuple[float, float]:
    return PANEL, 0.8 * PANEL if rows > _MOST_ROWS else max(_ROW * rows, 0.7 + 0.11 * rows)


def _name_rows(axes: Axes, names: Sequence[str], numbers: Sequence[str]) -> None:
    """From the top, with the names on the left and the numbers on the right."""
    names = [abridged(name, _LONGEST) for name in names]
    needed = [_LETTER * max(map(len, column), default=0) + 0.1 for column in (names, numbers)]
    left, bottom, width, height = axes.get_position().bounds
    before, after = np.maximum(np.subtract(needed, (LEFT, RIGHT)), 0) * width / inches(axes)[0]  # what the margins lack
    axes.set_position((left + before, bottom, width - before - after, height))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_yticks([])
    write = partial(axes.annotate, xycoords=axes.get_yaxis_transform(), textcoords="offset points", parse_math=False)
    for row, (name, number) in enumerate(zip(names, numbers, strict=True)):
        write(name, (0, row), (-4, 0), ha="right", va="center", fontsize=8)
        write(number.replace("-", "−"), (1, row), (4, 0), va="center", fontsize=8)
    axes.hlines(range(len(names)), 0, 1, "0.92", linewidth=0.8, zorder=0, transform=axes.get_yaxis_transform())


def _finish(axes: Axes, title: str, level: str, upright: str = "", small_print: Sequence[str] = ()) -> None:
    axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-4, 6))
    axes.xaxis.set_major_locator(MaxNLocator(round(1.3 * inches(axes)[0]), steps=(1, 2, 2.5, 5, 10)))
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    label_chart(axes, title, level, upright, small_print)
