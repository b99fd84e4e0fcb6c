"""Readings as the model takes them: distinct sensors, and for each reading an experiment and one or two of those."""

import itertools
from typing import NamedTuple

import numpy as np

from invsolve.problem.checks import suggestion
from invsolve.problem.data import quantity
from invsolve.problem.grid import Grid
from invsolve.problem.positions import locate
from invsolve.problem.rows import Rows


class Readings(NamedTuple):
    positions: np.ndarray  # of the sensors, in cells of the mesh
    experiment: np.ndarray
    sensor: np.ndarray
    reference: np.ndarray  # −1 for none

    def chosen(self, keep: np.ndarray) -> "Readings":
        return Readings(self.positions, self.experiment[keep], self.sensor[keep], self.reference[keep])


def name_experiments(wells: Rows | None, points: Rows | None, flows: Rows | None = None) -> tuple[str, ...]:
    """In the order in which they first appear. One that has no name is called ""."""
    tables = [rows for rows in (points, flows) if rows]
    driven, read = _distinct([wells] if wells else []), _distinct(tables)
    names = driven or read or ("",)
    for rows in tables if len(names) > 1 else ():
        complaint = f"no experiment is named, but there are {len(names)}; add a column 'experiment'"
        rows.refuse(rows.labels() == "", complaint)
    if wells is None or not driven or not read:
        return names
    for name, rows in itertools.product(read, tables):
        if name not in driven:
            remedy = f"{suggestion(name, driven)} (A test with no pumping needs a well of rate 0.)"
            rows.refuse(rows.labels() == name, f"experiment {name!r} is not in {wells.origin}; {remedy}")
    for name in driven:
        if points and name not in read:
            remedy = "add its readings, or remove its wells"
            wells.refuse(wells.labels() == name, f"experiment {name!r} has no readings in {points.origin}; {remedy}")
    return names


def _distinct(tables: list[Rows]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label for rows in tables for label in rows.labels().tolist() if label))


def experiment_numbers(rows: Rows, experiments: tuple[str, ...]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(experiments)}
    return np.array([numbers.get(label, 0) for label in rows.labels().tolist()])


def point_readings(grid: Grid, points: Rows, experiments: tuple[str, ...]) -> Readings:
    places, count = locate(grid, points), len(points.lines)
    references = [name for name in points if name.endswith("_ref")]
    given = sum((~np.isnan(points[name]) for name in references), np.zeros(count, int))
    paired = given > 0
    points.refuse(paired & (given < len(references)), f"give all of {', '.join(references)} or none of them")
    if paired.any():
        places = np.concatenate([places, locate(grid, points.chosen(paired), "_ref")])
    positions, sensors = np.unique(places, axis=0, return_inverse=True)
    reference = np.full(count, -1)
    reference[paired] = sensors[count:]
    if quantity(points) in points:  # a prediction alone is simply 0
        points.refuse(reference == sensors[:count], "the point and its reference are the same, so it reads nothing")
    return Readings(positions, experiment_numbers(points, experiments), sensors[:count], reference)


def series_of(readings: Readings) -> np.ndarray:
    """One number for the readings of one sensor, or pair, in one experiment."""
    return np.unique(np.column_stack(readings[1:]), axis=0, return_inverse=True)[1].ravel()


def readings_at(positions: np.ndarray) -> Readings:
    """One experiment, read once at each position."""
    count = len(positions)
    return Readings(positions.astype(float), np.zeros(count, int), np.arange(count), np.full(count, -1))
