"""Maps of a result's fields in their own units, and its single numbers in words."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from invsolve.io.estimates import describe_interval, intervals, term
from invsolve.io.result import Result
from invsolve.plots.figure import Map, logarithmic, sequential, suited
from invsolve.plots.marks import stored_marks
from invsolve.problem.equation import FIELDS, LOGARITHMIC

_MOST_ESTIMATES = 12


def unknown_fields(result: Result) -> list[str]:
    """Those that are more than one number."""
    names = result.settings.get("unknowns") or [result.summary["unknown"]]
    return [name for name in FIELDS if name in names and name not in result.summary.get("estimates", {})]


def fitted_symbol(result: Result, name: str) -> str:
    _, symbol = term(result.summary, name)
    return f"ln {symbol}" if name in LOGARITHMIC else symbol


def std_of(result: Result, name: str) -> Any:
    """None without error bars."""
    return result.arrays.get("theta_std" if name == result.summary["unknown"] else f"{name}_std")


def unknown_maps(result: Result, without: Collection[str] = ()) -> list[Map]:
    """Each unknown field, and after it its uncertainty."""
    maps = []
    for name in (name for name in unknown_fields(result) if name not in without):
        maps.append(estimate := _field_map(result, name))
        if (std := std_of(result, name)) is not None:
            label = f"std of {fitted_symbol(result, name)}"
            maps.append(Map(f"Uncertainty of {estimate.label}", label, std, sequential(std, "magma"), estimate.marks))
    return maps


def known_maps(result: Result, names: Collection[str] = FIELDS) -> list[Map]:
    """Each field that varies."""
    fields = {name: result.arrays[name] for name in names if name in result.arrays}
    return [_field_map(result, name) for name, values in fields.items() if np.nanmin(values) < np.nanmax(values)]


def _field_map(result: Result, name: str) -> Map:
    values, (word, symbol) = result.arrays[name], term(result.summary, name)
    colours = logarithmic if name != "source" and np.nanmin(values) > 0 else suited
    return Map(f"{word.capitalize()} {symbol}", symbol, values, colours(values), stored_marks(result))


def describe_estimates(summary: Mapping[str, Any]) -> list[str]:
    found, notes = intervals(summary), []
    for interval in found[:_MOST_ESTIMATES]:
        words = *term(summary, interval.name), interval.zone and f"in zone {interval.zone}"
        notes.append(f"{' '.join(filter(None, words))} = {describe_interval(interval)}")
    if len(found) > _MOST_ESTIMATES:
        notes.append(f"and {len(found) - _MOST_ESTIMATES:,} more, which inspect lists")
    return notes
