"""Predictions with their 95% intervals, as a summary lists them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.problem import Problem, further_of, points_of, unknown_field

_MOST_LISTED = 1000
_REACH = 1.96  # standard deviations
_LABELS = ("name", "x", "y", "z", "experiment", "time")


def forecast_summary(problem: Problem, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Of a series in time, the last reading."""
    entries = [*_entries(problem, arrays)]
    latest = {tuple(entry.get(key) for key in ("kind", *_LABELS[:-1])): entry for entry in sorted(entries, key=_time)}
    return (
        {"forecasts": [*(latest.values() if any(map(_time, entries)) else entries)][:_MOST_LISTED]} if entries else {}
    )


def _time(entry: Mapping[str, Any]) -> float:
    return entry.get("time", 0)


def _entries(problem: Problem, arrays: Mapping[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    for group, rows in {"data": points_of(problem), **further_of(problem)}.items():
        if not rows:
            continue
        value, std = arrays[f"{group}/predicted"], arrays[f"{group}/predicted_std"]
        low, high = value - _REACH * std, value + _REACH * std
        if group == "samples" and unknown_field(problem) in LOGARITHMIC:
            low, high = value * np.exp(-_REACH * std), value * np.exp(_REACH * std)
        columns = {key: rows[key] for key in _LABELS if key in rows}
        columns |= {"value": value, "std": std, "low": low, "high": high}
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield {"kind": group, **dict(zip(columns, values, strict=True))}
