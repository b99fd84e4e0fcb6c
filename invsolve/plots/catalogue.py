"""The panels that a steady or a transient result has, each under the name of what it shows."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots import charts, fields, lists
from invsolve.plots.maps import Map, map_panels, slice_panel
from invsolve.plots.panel import Catalogue, Panel
from invsolve.problem.equation import FIELDS


def panels(result: Result) -> Catalogue:
    def sliced(make: Callable[[], Map]) -> list[Panel]:
        return map_panels(stored_grid(result), [make()])

    found: Catalogue = {name: partial(sliced, make) for name, make in maps_of(result).items()}
    return found | {name: partial(lambda make: [make(result)], make) for name, make in charts_of(result).items()}


def one_slice(result: Result, name: str) -> list[Panel]:
    """Of a map in 3D, by a name such as "coefficient@z=-12". For any other name, none."""
    asked, maps = re.fullmatch(r"(.+)@([xyz])=([-+]?\d*\.?\d+(?:e[-+]?\d+)?)", name), maps_of(result)
    if not (asked and asked[1] in maps and "z" in result.arrays):
        return []
    return [slice_panel(stored_grid(result), maps[asked[1]](), asked[2], float(asked[3]))]


def picked(result: Result, names: Iterable[str]) -> tuple[list[Map], list[Panel]]:
    """The maps and the charts among the `names` that the result has. The maps can then share their slices."""
    names, maps, others = list(dict.fromkeys(names)), maps_of(result), charts_of(result)
    return [maps[name]() for name in names if name in maps], [others[name](result) for name in names if name in others]


def maps_of(result: Result) -> dict[str, Callable[[], Map]]:
    arrays, first = result.arrays, fields.first_unknown(result)
    found: dict[str, Any] = {name: partial(fields.field_map, result, name) for name in FIELDS}
    for statistic, make in {"std": fields.std_map, "mean": fields.mean_map}.items():
        found |= {fields.stored_as(result, name, statistic): partial(make, result, name) for name in FIELDS}
    if first:
        makers = {"theta": fields.theta_map, "theta_true": fields.truth_map}
        found |= {name: partial(make, result, first) for name, make in makers.items()}
    found = {name: make for name, make in found.items() if name in arrays}
    if first and "theta_true" in arrays:
        found["error"] = partial(fields.error_map, result, first)
    if "u" in arrays:
        labels = [f"u:{label}" for label in arrays.get("experiment", ())]
        found["u"] = partial(fields.solution_map, result)
        found |= {name: partial(fields.solution_map, result, number) for number, name in enumerate(labels)}
    if charts.has_readings(result) and arrays["data/observed"].ndim > 1:
        found |= {"observed": partial(fields.observed_map, result), "residuals": partial(fields.residual_map, result)}
    return found


def charts_of(result: Result) -> dict[str, Callable[[Result], Panel]]:
    arrays, has_readings = result.arrays, charts.has_readings(result)
    has_points = len(arrays.get("data/row", ())) > 0
    offered = {
        "predicted": (has_readings or has_points, charts.agreement if has_readings else lists.predictions),
        "forecast": (has_points and "data/predicted_std" in arrays, lists.predictions),
        "residuals": (has_points and has_readings, charts.residuals),
        "samples": (charts.has_readings(result, "samples"), charts.samples),
        "flows": ("flows/predicted" in arrays, lists.flows),
        "history": (len(arrays.get("history/loss", np.empty(0))) > 0, charts.history),
        "trace": ("sample_stats/lp" in arrays, charts.trace),
    }
    found: dict[str, Any] = {name: make for name, (is_there, make) in offered.items() if is_there}
    if budget := result.summary.get("budget"):
        experiments = [name for name, terms in budget.items() if isinstance(terms, dict)]
        found["budget"] = partial(lists.budget, experiment=next(iter(experiments), None))
        found |= {f"budget:{name}": partial(lists.budget, experiment=name) for name in experiments}
    return found
