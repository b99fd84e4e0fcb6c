"""The charts of a pumping test: a few series against log time, and their logarithmic derivative."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from invsolve.plots.names import Room, abridged, draw_names
from invsolve.plots.panel import Legend, label_chart
from invsolve.plots.series import Series, log_derivative, periods
from invsolve.plots.ticks import label_logarithms

_MOST_ENTRIES = 10  # of a legend
_MOST_CHANGES = 12  # of rate: a meter's hundreds of small ones would black out a chart
_DENSE = 150  # readings in a series: more are drawn small and pale, so that the line shows
_DECADES = 3  # of the derivative, below its largest value
_SINCE_CHANGE = "time since the rate last changed"
_BAND = 0.2  # its opacity


class Group(NamedTuple):
    """The series that share a panel, all of one test. `quantity` is what was read."""

    title: str
    quantity: str
    series: Sequence[Series]
    colours: Sequence[Any]
    is_alone: bool = False  # on its page, so that each chart must name the test and the wells

    def legend(self, has_band: bool) -> Legend:
        styles: dict[str, Any] = {"model": {"linestyle": "-", "linewidth": 1.2, "color": "0.3"}}
        if any(np.isfinite(series.observed).any() for series in self.series):
            styles = {"readings": {"marker": "o", "markersize": 3.5, "color": "0.3"}} | styles
        if has_band and any(np.isfinite(series.reach).any() for series in self.series):
            styles["95% band"] = {
                "linestyle": "-",
                "linewidth": 8,
                "color": "0.3",
                "alpha": _BAND,
                "solid_capstyle": "butt",
            }
        return styles

    def titled(self, chart: str) -> str:
        return f"{self.title}: {chart.lower()}" if self.is_alone else chart

    @property
    def has_changes(self) -> bool:
        return any(number for series in self.series for number, _ in periods(series))

    @property
    def main_changes(self) -> list[int]:
        """The numbers of the later periods with readings that begin with the largest changes."""
        read = {number for series in self.series for number, _ in periods(series) if number}
        return sorted(read, key=lambda number: -abs(self.series[0].schedule.changes[number]))[:_MOST_CHANGES]


def draw_readings(group: Group, axes: Axes) -> None:
    """The whole test. Readings from before it have no logarithm, and stand at the left edge."""
    earlier = 0
    for series, colour in zip(group.series, group.colours, strict=True):
        later = series.time > 0
        curves = np.array([series.time, series.observed, series.predicted, series.reach])
        _draw(axes, series, colour, [curves[:, later]])
        if (odd := series.is_outlier & later).any():
            axes.plot(*curves[:2, odd], "x", color="black", markersize=6)
        if not later.all():
            values = np.where(np.isnan(series.observed), series.predicted, series.observed)[~later]
            edge: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "clip_on": False, "rasterized": True}
            axes.plot(np.zeros(len(values)), values, "<", color=colour, markersize=5, **edge)
            earlier += len(values)
    times = np.concatenate([series.time for series in group.series])
    _time_axis(axes, times)
    starts = group.series[0].schedule.times
    changes, dotted = starts[1:], "dotted: rate changes"
    if len(changes) > _MOST_CHANGES:
        changes, dotted = starts[group.main_changes], "dotted: the largest rate changes"
    axes.vlines(changes, 0, 1, "0.4", ":", linewidth=1, transform=axes.get_xaxis_transform())
    notes = [f"◀ {earlier:,} from before the start"] * bool(earlier) + [dotted] * group.has_changes
    notes += ["× suspected outlier"] * any(series.is_outlier.any() for series in group.series)
    _finish(axes, group.title, "time since pumping began", group.quantity, notes)
    _draw_legend(axes, group)


def draw_later_periods(group: Group, axes: Axes) -> None:
    """Steps and recovery, which the logarithm of the whole time squeezes together."""
    (starts, changes), main, times = group.series[0].schedule, group.main_changes, []
    beginnings: dict[int, np.ndarray] = {}  # of each period's curve in the nearest well
    for series, colour in zip(group.series, group.colours, strict=True):
        curves = np.array([series.time, series.observed, series.predicted, series.reach])
        parts = {n: curves[:, rows] - [[starts[n]], [0], [0], [0]] for n, rows in periods(series) if n in main}
        _draw(axes, series, colour, list(parts.values()))
        times += [part[0] for part in parts.values()]
        beginnings = {number: part[[0, 2], 0] for number, part in parts.items()} | beginnings
    _time_axis(axes, np.concatenate(times))
    is_off = np.abs(changes.cumsum()) < 1e-9 * np.abs(changes).max()
    title = "Recovery" if is_off[list(beginnings)].all() else "After each change of rate"
    notes = [f"the {len(main)} largest of {len(starts) - 1}"] * (len(main) == _MOST_CHANGES < len(starts) - 1)
    _finish(axes, group.titled(title), _SINCE_CHANGE, group.quantity, notes)
    if group.is_alone:
        _draw_legend(axes, group)
    if len(beginnings) > 1:
        named = [("off" if is_off[number] else f"step {number + 1}", t, s) for number, (t, s) in beginnings.items()]
        draw_names(Room(axes), named)


def draw_derivative(group: Group, axes: Axes) -> None:
    shown = [np.empty((3, 0))]
    for series, colour in zip(group.series, group.colours, strict=True):
        parts = {number: log_derivative(series, number, rows) for number, rows in periods(series)}
        # Levels fall as drawdowns rise, and injection turns both over.
        sign = -1 if sum(np.nansum(part[2]) for part in parts.values()) < 0 else 1
        parts = {number: part * [[1], [sign], [sign]] for number, part in parts.items()}
        _draw(axes, series, colour, [part for number, part in parts.items() if not number])
        _draw(axes, series, colour, [part for number, part in parts.items() if number], marker="^")
        shown += parts.values()
    time, observed, _ = curves = np.hstack(shown)
    values = curves[1:][curves[1:] > 0]
    least, most = (values.min(), values.max()) if values.size else (1.0, 1.0)
    margin = max(1.5, np.sqrt(10 * least / most))  # a decade at least, or noise would look like a trend
    low, high = max(least / margin, most / 10**_DECADES), most * margin
    axes.set_ylim(low, high)
    axes.set_yscale("log", nonpositive="mask")
    label_logarithms(axes.yaxis, low, high)
    _time_axis(axes, time)
    notes = ["▲ after a change"] * group.has_changes + ["too few readings, or no change"] * (not values.size)
    if below := np.sum(observed < low):
        notes.append(f"{below:,} below the axis")
    level = _SINCE_CHANGE if group.has_changes else "time since pumping began"
    against = " superposed ln t" if group.has_changes else " ln t"
    _finish(axes, group.titled("Logarithmic derivative"), level, f"d {group.quantity} / d{against}", notes)
    if group.is_alone:
        _draw_legend(axes, group)


def _draw(axes: Axes, series: Series, colour: Any, parts: Sequence[np.ndarray], marker: str = "o") -> None:
    """Each part holds times, readings, the model's values and perhaps their reach. The line breaks between parts."""
    if not parts:
        return
    time, observed, predicted, *reach = np.hstack(
        [np.column_stack([part, np.full(len(part), np.nan)]) for part in parts]
    )
    has_single = min(part.shape[1] for part in parts) == 1  # a line needs two points
    if np.isfinite(reach).any():
        low, high = predicted - reach[0], predicted + reach[0]
        axes.fill_between(time, low, high, color=colour, alpha=_BAND, linewidth=0, rasterized=len(time) > _DENSE)
        if has_single:
            axes.vlines(time, low, high, [colour], alpha=_BAND, linewidth=8)
    points: dict[str, Any] = {"markersize": 3.5, "markeredgewidth": 0.8, "alpha": 0.8}
    if max(part.shape[1] for part in parts) > _DENSE:
        points = {"markersize": 2, "markeredgewidth": 0, "rasterized": True}
        points["markerfacecolor"] = 0.6 + 0.4 * np.array(colour[:3])
    elif series.is_held_out:
        points["markerfacecolor"] = "none"
    line: dict[str, Any] = {"linewidth": 1.2, "linestyle": "--" if series.is_held_out else "-", "zorder": 3}
    if has_single:
        line["marker"] = "_"
    axes.add_line(Line2D(time, observed, color=colour, linestyle="", marker=marker, **points))
    axes.add_line(Line2D(time, predicted, color=colour, **line))


def _time_axis(axes: Axes, times: np.ndarray) -> None:
    times = times[times > 0]
    low, high = (times.min() / 1.3, times.max() * 1.3) if times.size else (1.0, 10.0)
    axes.set_xlim(low, high)
    axes.set_xscale("log")
    label_logarithms(axes.xaxis, low, high)


def _finish(axes: Axes, title: str, level: str, upright: str, notes: Sequence[str] = ()) -> None:
    if axes.get_yscale() == "linear":
        axes.autoscale_view(scalex=False)
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-5, 6))
        axes.locator_params(axis="y", nbins=6)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    label_chart(axes, title, level, upright, notes)


def _draw_legend(axes: Axes, group: Group) -> None:
    count = len(group.series)
    chosen = np.linspace(0, count - 1, min(count, _MOST_ENTRIES)).round().astype(int)
    handles = [Line2D([], [], color=group.colours[number], linewidth=3) for number in chosen]
    title = "well (distance)" + (f"\n{len(chosen)} of {count}" if len(chosen) < count else "")
    tight: dict[str, Any] = {"handlelength": 0.7, "handletextpad": 0.5, "borderaxespad": 0.2, "borderpad": 0.2}
    labels = [_entry(group.series[number]) for number in chosen]
    style: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "alignment": "left"}
    legend = axes.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), **style, **tight)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _entry(series: Series) -> str:
    name = abridged(series.name, 13) or abridged(", ".join(f"{value:.7g}" for value in series.place), 15)
    distance = "in it" if series.is_in_well else f"{float(f'{series.distance:.3g}'):g}"
    gap = " " if len(name) + len(distance) < 11 else "\n"
    return f"{name}{gap}({distance})" if np.isfinite(series.distance) else name
