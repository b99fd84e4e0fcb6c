"""Resistivity surveys, and results for them that are made up rather than fitted."""

from dataclasses import asdict

import numpy as np

from invsolve.io.result import Result
from invsolve.problem.grid import Grid
from invsolve.problem.resistivity.survey import from_columns

X = 2.0 * np.arange(16)
HILL = 100 + np.minimum(4 * np.exp(-(((X - 12) / 6) ** 2)), 3.5)
WENNER = [(i, i + 3 * a, i + a, i + 2 * a) for a in range(1, 5) for i in range(1, 17 - 3 * a)]
SECTION = Grid(x_edges=np.linspace(-4, 34, 39), y_edges=105 - np.geomspace(20, 1, 25) + 1)


def columns(readings, x=X, **others):
    return {"x": x, **dict(zip("abmn", np.transpose(readings), strict=True)), **others}


def line(**others):
    return columns(WENNER, **{"z": HILL} | others)


def boreholes():
    x, z = np.repeat([0.0, 4.0], 8), np.tile(-np.arange(1.0, 9), 2)
    return columns([(i, i + 8, j, j + 8) for i in range(1, 9) for j in range(i + 1, 9)], x, z=z)


def area():
    x, y = np.tile(X[:8], 5), np.repeat(X[:5], 8)
    readings = [
        np.array([1, 2, 2 + n, 3 + n]) + 8 * row + i for row in range(5) for n in (1, 2, 3) for i in range(6 - n)
    ]
    return columns(readings, x + 500000, y=y + 5400000, z=50 + 0.2 * x)


def result_of(table, grid=SECTION, resistivity=lambda *_: 100.0, **data):
    """`resistivity` takes x, perhaps y, and the depth. The variance reduction falls to a half at a depth of 3."""
    survey = from_columns(table)
    *across, level = np.meshgrid(*grid.coordinates, indexing="ij")[::-1]
    depth = survey.spread.elevation(*across) - level
    values, count = np.where(depth > -1.5, resistivity(*across, depth), np.nan), len(table["a"])
    fields = {
        "theta": -np.log(values),
        "resistivity": values,
        "theta_std": np.log(1.2 + np.abs(depth) / 10) + 0 * values,
    }
    fields["variance_reduction"] = np.clip(1 - depth / 6, 0, 1) + 0 * values
    observed = np.linspace(50, 200, count)
    data = {name: table[name] for name in "abmn"} | {"observed": observed, "predicted": 1.02 * observed} | data
    data = {f"data/{name}": np.asarray(column) for name, column in data.items()}
    data |= {"data/row": np.arange(count), "data/factor": survey.flat_factors}
    arrays = {f"problem/electrodes/{axis}": column for axis, column in zip("xyz", survey.electrodes.T, strict=True)}
    return Result(
        arrays=arrays | fields | data | dict(zip(grid.axes, grid.coordinates, strict=True)),
        dimensions=dict.fromkeys(fields, grid.axes) | dict.fromkeys(data, ("data/reading",)),
        summary={
            "status": "converged",
            "steps": 5,
            "trusted_depth": 3.0,
            "relative_rms": 0.02,
            "relative_median": 0.02,
        },
        settings={"grid": asdict(grid), "title": ""},
        versions={},
        input_hashes={},
    )
