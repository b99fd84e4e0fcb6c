"""The figure of a transient fit or forward solve: each test's curves, and then the maps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots import catalogue
from invsolve.plots.charts import has_readings, quantity_of
from invsolve.plots.colours import INKS
from invsolve.plots.curves import Group, draw_derivative, draw_later_periods, draw_readings
from invsolve.plots.fields import describe_estimates, varying_fields
from invsolve.plots.figure import draw_page, wrapped
from invsolve.plots.maps import map_panels
from invsolve.plots.names import abridged
from invsolve.plots.panel import Catalogue, Panel
from invsolve.plots.recovery import describe_effort, unknown_panels
from invsolve.plots.series import Series, series_of
from invsolve.problem.checks import describe_number

_COLUMNS, _MOST_GROUPS = 4, 12
_FEW_SERIES, _FEW_GROUPS = 6, 8  # a panel takes more series only if there would be more panels
_CHARTS = {"curves": draw_readings, "recovery": draw_later_periods, "derivative": draw_derivative}


def plot(result: Result, path: Path | None) -> Figure:
    summary, every, has_data = result.summary, series_of(result), has_readings(result)
    is_forward, shown = summary.get("command") == "forward", _worst_tests(every)
    rows = _chart_rows(_groups(shown, quantity_of(result), len(_by_test(every)) > 1, _FEW_GROUPS))
    names = ["u", *varying_fields(result), "forecast"] if is_forward else unknown_panels(result)
    notes = describe_estimates(summary)
    if len(shown) < len(every):
        which = "those held out and those fitted worst" if has_data else "the first"
        notes.append(f"{_MOST_GROUPS} of {len(_by_test(every))} tests are drawn: {which}")
        names += ["predicted"] * has_data
    grid, (maps, charts) = stored_grid(result), catalogue.picked(result, [*names, "samples", "flows", "trace"])
    others = map_panels(grid, maps) + charts
    if len(rows) == 1 and len(rows[0]) + len(others) <= 3:
        rows, others = [rows[0] + others], []
    rows += wrapped(others, 3 if len(grid.shape) == 3 else max(len(rows[0]), 2))
    title = result.settings["title"] or "Pumping test"
    outcome = [f"forward solve: {result.status}" if is_forward else describe_effort(result)]
    outcome += [f"RMS {describe_number(summary.get('rms'), '.3g')}"] * has_data
    return draw_page(f"{title}\n{'; '.join(outcome)}", rows, path, notes)


def panels(result: Result) -> Catalogue:
    """A chart's name alone stands for the first test that has it."""
    tests, found = _by_test(series_of(result)), catalogue.panels(result)

    def charts(name: str, test: str) -> list[Panel]:
        groups = _groups(tests[test], quantity_of(result), len(tests) > 1, 1)
        notes = describe_estimates(result.summary)
        return [replace(panel, notes=notes) for group in groups if (panel := _chart(name, group, is_alone=True))]

    for name in _CHARTS:
        having = [test for test, own in tests.items() if name != "recovery" or Group("", "", own, ()).has_changes]
        found |= {name: partial(charts, name, having[0])} if having else {}
        found |= {f"{name}:{test}": partial(charts, name, test) for test in having if test}
    return found


def _chart(name: str, group: Group, is_alone: bool = False) -> Panel | None:
    if name == "recovery" and not group.has_changes:
        return None
    draw = partial(_CHARTS[name], group._replace(is_alone=is_alone))
    return Panel(draw, legend=group.legend(has_band=name != "derivative"))


def _by_test(every: Sequence[Series]) -> dict[str, list[Series]]:
    tests: dict[str, list[Series]] = {}
    for series in every:
        tests.setdefault(series.test, []).append(series)
    return tests


def _worst_tests(every: Sequence[Series]) -> list[Series]:
    """The series of as many tests as a page holds."""

    def urgency(own: list[Series]) -> tuple[bool, float]:
        errors = np.concatenate([series.predicted - series.observed for series in own])
        return own[0].is_held_out, np.mean(np.nan_to_num(errors) ** 2)

    kept = {own[0].test for own in sorted(_by_test(every).values(), key=urgency, reverse=True)[:_MOST_GROUPS]}
    return [series for series in every if series.test in kept]


def _groups(every: Sequence[Series], quantity: str, is_one_of_several: bool, few_groups: int) -> list[Group]:
    """A panel for each test. Where there is room, a pumped well has its own, as it dwarfs the rest, and crowds part."""
    tests = list(_by_test(every).values())
    apart = [[each for each in own if each.is_in_well == inside] for own in tests for inside in (True, False)]
    parts = [part for part in apart if part]
    parts, most = parts if len(parts) <= _MOST_GROUPS else tests, _FEW_SERIES
    while sum(math.ceil(len(part) / most) for part in parts) > max(few_groups, len(parts)):
        most += 1
    places, groups = list(dict.fromkeys((series.name, series.place) for series in every)), []
    for part in parts:
        count = math.ceil(len(part) / most)
        for own in (part[first::count] for first in range(count)):  # near and far together, so that curves differ
            if len(places) <= len(INKS):  # a well keeps its colour from test to test
                colours = [INKS[places.index((series.name, series.place))] for series in own]
            elif len(own) <= len(INKS):
                colours = INKS[: len(own)]
            else:
                colours = colormaps["viridis"](np.linspace(0, 0.9, len(own))).tolist()
            groups.append(Group(_title(own, quantity, is_one_of_several), quantity, own, colours))
    return groups


def _title(own: Sequence[Series], quantity: str, is_one_of_several: bool) -> str:
    title = f"Test {abridged(own[0].test, 18)}" if is_one_of_several else quantity.capitalize()
    title += ", in the well" * all(series.is_in_well for series in own)
    return title + " (held out)" * bool(own[0].is_held_out)


def _chart_rows(groups: Sequence[Group]) -> list[list[Panel | None]]:
    """A column for each group. One alone lies along a row."""
    blocks = wrapped(groups, math.ceil(len(groups) / math.ceil(len(groups) / _COLUMNS)))
    rows = [row for block in blocks for name in _CHARTS if any(row := [_chart(name, group) for group in block])]
    return [[row[0] for row in rows]] if len(groups) == 1 else rows
