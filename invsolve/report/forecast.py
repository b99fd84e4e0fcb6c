"""Predictions with their 95% intervals, as a summary lists them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import scipy

from invsolve.io.result import Result
from invsolve.problem.further import is_logarithmic
from invsolve.problem.problem import Problem, further_of, points_of
from invsolve.status import Status

_MOST_LISTED, _SHORT_SERIES = 1000, 6
_PLACE = ("name", "x", "y", "z", "x_ref", "y_ref", "z_ref", "experiment")


def forecast_summary(problem: Problem, arrays: Mapping[str, np.ndarray], degrees: float | None) -> dict[str, Any]:
    """`degrees` are those of Student's t. Of a long series in time, only the greatest change and the end are listed."""
    reach, places = float(scipy.special.stdtrit(degrees or math.inf, 0.975)), dict[str, list[dict[str, Any]]]()
    for entry in _entries(problem, arrays, reach):
        places.setdefault(repr([entry.get(key) for key in ("kind", *_PLACE)]), []).append(entry)
    listed = [entry for series in places.values() for entry in _shortened(series)]
    return {"reach": reach} | ({"forecasts": listed[:_MOST_LISTED]} if listed else {})


def about_the_fit(fit: Result, purpose: str) -> Iterator[str]:
    if (status := fit.summary.get("fit_status", fit.status)) != Status.CONVERGED:
        yield f"the fit did not converge (its status is {status}), so the {purpose} rests on a poor estimate"


def _shortened(series: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len(series) <= _SHORT_SERIES or "time" not in series[0]:
        return series
    first, *later = sorted(series, key=lambda entry: entry["time"])
    peak = max(later, key=lambda entry: abs(entry["value"] - first["value"]))
    return [peak] if peak is later[-1] else [peak, later[-1]]


def _entries(problem: Problem, arrays: Mapping[str, np.ndarray], reach: float) -> Iterator[dict[str, Any]]:
    for group, rows in {"data": points_of(problem), **further_of(problem)}.items():
        if not rows:
            continue
        value, std = arrays[f"{group}/predicted"], arrays[f"{group}/predicted_std"]
        low, high = value - reach * std, value + reach * std
        if is_logarithmic(problem, group):
            low, high = value * np.exp(-reach * std), value * np.exp(reach * std)
        columns = {key: rows[key] for key in (*_PLACE, "time") if key in rows}
        columns |= {"value": value, "std": std, "low": low, "high": high}
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield {"kind": group, **dict(zip(columns, values, strict=True))}
