"""The figure of a transient fit or forward solve: each test's curves, and then the maps."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.charts import draw_agreement
from invsolve.plots.curves import Group, draw_derivative, draw_later_periods, draw_readings
from invsolve.plots.fields import describe_estimates, known_maps, unknown_maps
from invsolve.plots.figure import BLUE, GREEN, ORANGE, Chart, draw_page, map_panels, wrapped
from invsolve.plots.names import abridged
from invsolve.plots.recovery import describe_effort, solution_map
from invsolve.plots.series import Series, series_of
from invsolve.problem.checks import describe_number

_COLUMNS, _MOST_GROUPS = 4, 12
_FEW_SERIES, _FEW_GROUPS = 6, 8  # a panel takes more series only if there would be more panels
_INKS = [to_rgb(ink) for ink in (BLUE, ORANGE, GREEN, "#CC79A7", "#444444", "#56B4E9", "#E69F00", "#5D3A9B")]


def plot(result: Result, path: Path) -> None:
    summary, every = result.summary, series_of(result)
    is_forward, has_data = summary.get("command") == "forward", not np.isnan(result.arrays["data/observed"]).all()
    shown = _worst_tests(every)
    rows = _chart_rows(_groups(shown, "drawdown" if result.settings.get("quantity") == "drawdown" else "level"))
    grid = stored_grid(result)
    others = map_panels(grid, [solution_map(result), *known_maps(result)] if is_forward else unknown_maps(result))
    notes = describe_estimates(summary)
    if len(shown) < len(every):
        which = "those held out and those fitted worst" if has_data else "the first"
        notes.append(f"{_MOST_GROUPS} of {len({series.test for series in every})} tests are drawn: {which}")
        others += [partial(draw_agreement, result)] * has_data
    if len(rows) == 1 and len(rows[0]) + len(others) <= 3:
        rows, others = [rows[0] + others], []
    rows += wrapped(others, 3 if len(grid.shape) == 3 else max(len(rows[0]), 2))
    title = result.settings["title"] or "Pumping test"
    outcome = [f"forward solve: {result.status}" if is_forward else describe_effort(result)]
    outcome += [f"RMS {describe_number(summary.get('rms'), '.3g')}", "points are readings, lines the model"] * has_data
    draw_page(grid, f"{title}\n{'; '.join(outcome)}", rows, path, notes)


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


def _groups(every: Sequence[Series], quantity: str) -> list[Group]:
    """A panel for each test. Where there is room, a pumped well has its own, as it dwarfs the rest, and crowds part."""
    tests = list(_by_test(every).values())
    apart = [[each for each in own if each.is_in_well == inside] for own in tests for inside in (True, False)]
    parts = [part for part in apart if part]
    parts, most = parts if len(parts) <= _MOST_GROUPS else tests, _FEW_SERIES
    while sum(math.ceil(len(part) / most) for part in parts) > max(_FEW_GROUPS, len(parts)):
        most += 1
    places, groups = list(dict.fromkeys((series.name, series.place) for series in every)), []
    for part in parts:
        count = math.ceil(len(part) / most)
        for own in (part[first::count] for first in range(count)):  # near and far together, so that curves differ
            if len(places) <= len(_INKS):  # a well keeps its colour from test to test
                colours = [_INKS[places.index((series.name, series.place))] for series in own]
            elif len(own) <= len(_INKS):
                colours = _INKS[: len(own)]
            else:
                colours = colormaps["viridis"](np.linspace(0, 0.9, len(own))).tolist()
            groups.append(Group(_title(own, quantity, len(tests) > 1), quantity, own, colours))
    return groups


def _title(own: Sequence[Series], quantity: str, is_one_of_several: bool) -> str:
    title = f"Test {abridged(own[0].test, 18)}" if is_one_of_several else quantity.capitalize()
    title += ", in the well" * all(series.is_in_well for series in own)
    return title + " (held out)" * bool(own[0].is_held_out)


def _chart_rows(groups: Sequence[Group]) -> list[list[Chart | None]]:
    """A column for each group. One alone lies along a row."""
    rows: list[list[Chart | None]] = []
    for block in wrapped(groups, math.ceil(len(groups) / math.ceil(len(groups) / _COLUMNS))):
        rows.append([partial(draw_readings, group) for group in block])
        if any(group.has_changes for group in block):
            rows.append([partial(draw_later_periods, group) if group.has_changes else None for group in block])
        rows.append([partial(draw_derivative, group) for group in block])
    return [[row[0] for row in rows]] if len(groups) == 1 else rows
