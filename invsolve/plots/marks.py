"""How wells, sensors, fixed cells and leaks are shown on a map."""

from collections.abc import Mapping

import numpy as np

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_table
from invsolve.plots.maps import Marks

_STYLES = {
    "fixed cells": {"marker": "s", "markersize": 2.5, "color": "black", "markeredgewidth": 0},
    "leaks": {
        "marker": "D",
        "markersize": 3,
        "color": "deepskyblue",
        "markeredgecolor": "black",
        "markeredgewidth": 0.3,
    },
    "wells": {"marker": "v", "markersize": 9, "color": "red", "markeredgecolor": "white", "markeredgewidth": 0.7},
    "sensors": {"marker": "o", "markersize": 3.2, "color": "white", "markeredgecolor": "black", "markeredgewidth": 0.6},
}
_SAMPLES = {"marker": "s", "markersize": 9, "color": "white", "markeredgecolor": "black", "markeredgewidth": 0.8}
_GROUPED = ("fixed cells", "leaks")  # a name is that of many rows, such as a river

Table = Mapping[str, np.ndarray] | None


def marks_of(fixed: Table, leaks: Table, wells: Table, readings: Table) -> list[Marks]:
    found = []
    for (label, style), table in zip(_STYLES.items(), (fixed, leaks, wells, readings), strict=True):
        if table and len(table["x"]):
            axes = [axis for axis in "xyz" if axis in table]
            ends = [[table[axis + suffix] for axis in axes] for suffix in ("", "_ref") if f"x{suffix}" in table]
            places: np.ndarray = np.concatenate(ends, axis=1)
            blank = np.full(len(table["x"]), "")
            names = np.concatenate([table.get("name", blank), blank][: len(ends)])  # a reference point has none
            is_given = ~np.isnan(places[0])
            places, first = np.unique(places[:, is_given], axis=1, return_index=True)
            names = _once_each(names[is_given][first]) if label in _GROUPED else names[is_given][first]
            found.append(Marks(label, dict(zip(axes, places, strict=True)) | {"name": names}, style))
    return found


def stored_marks(result: Result, experiment: str | None = None, is_coloured: bool = False) -> list[Marks]:
    """With an `experiment`, only the wells that run in it. On the map of θ's field, samples are coloured."""
    fixed, leaks, wells = (stored_table(result, name) for name in ("fixed", "leaks", "wells"))
    if experiment is not None and wells and "experiment" in wells:
        running = np.isin(wells["experiment"], (experiment, ""))
        wells = {name: values[running] for name, values in wells.items()}
    names = [axis + suffix for axis in "xyz" for suffix in ("", "_ref")] + ["name"]
    readings = {name: result.arrays[f"data/{name}"] for name in names if f"data/{name}" in result.arrays}
    samples = {
        name.removeprefix("samples/"): each for name, each in result.arrays.items() if name.startswith("samples/")
    }
    return marks_of(fixed, leaks, wells, readings) + sample_marks(
        samples, samples.get("observed") if is_coloured else None
    )


def sample_marks(samples: Table, values: np.ndarray | None = None) -> list[Marks]:
    """Direct samples of θ's field. With their measured `values`, they take the colours of that field's map."""
    if not samples:
        return []
    places = {name: samples[name] for name in ("x", "y", "z", "name") if name in samples}
    if values is None or np.isnan(values).all():
        return [Marks("samples", places, _SAMPLES | {"markersize": 4.5})]
    return [Marks("samples", places | {"value": values}, _SAMPLES)]


def _once_each(names: np.ndarray) -> np.ndarray:
    """Only the middle row of each group keeps its name."""
    kept = np.zeros_like(names)
    for name in np.unique(names):
        rows = np.flatnonzero(names == name)
        kept[rows[len(rows) // 2]] = name
    return kept
