"""How well readings were fitted: in all, by experiment and by sensor, and which look wrong."""

import math
from typing import Any

import numpy as np

from invsolve.problem.outliers import robust_std
from invsolve.problem.positions import coordinates_of
from invsolve.problem.problem import Problem, mesh_of, points_of, setup
from invsolve.problem.rows import Rows

_FALSE_ALARMS = 0.05  # how many sound readings of a survey are called outliers, on average
_MOST_LISTED = 1000


def residual_summary(
    problem: Problem, errors: np.ndarray, residuals: np.ndarray, sigma: np.ndarray, used: np.ndarray
) -> dict[str, Any]:
    """`errors` are predicted − observed, and `residuals` what is left of them in sigmas. An unknown `sigma` is NaN."""
    (experiments, _, readings), points = setup(problem), points_of(problem)
    if not len(errors):
        return {}

    def statistics(rows: np.ndarray) -> dict[str, Any]:
        chi2, rms = float(np.mean(residuals[rows] ** 2)), float(np.sqrt(np.mean(errors[rows] ** 2)))
        return {"readings": len(errors[rows]), "chi2": chi2, "rms": rms, "mean": float(errors[rows].mean())}

    summary = {key: value for key, value in statistics(used).items() if key != "mean"}
    summary["sigma"] = float(sigma[0]) if (sigma == sigma[0]).all() else None
    if readings is None or points is None:
        return summary
    summary["by_experiment"] = [
        {"experiment": experiments[number], "held_out": not used[rows[0]], **statistics(rows)}
        for number, rows in _groups(readings.experiment)
    ]
    places, fitted = coordinates_of(mesh_of(problem), readings.positions), np.flatnonzero(used)
    sensors = [
        {axis: values[number] for axis, values in places.items()}
        | _name(points, fitted[rows[0]])
        | statistics(fitted[rows])
        for number, rows in _groups(readings.sensor[used])
    ]
    summary["by_sensor"] = sorted(sensors, key=lambda sensor: -np.nan_to_num(sensor["chi2"]))[:_MOST_LISTED]
    if not used.all():
        held = [entry["experiment"] for entry in summary["by_experiment"] if entry["held_out"]]
        summary["holdout"] = {"experiments": held, **statistics(~used)}
    return summary


def outliers(points: Rows | None, residuals: np.ndarray, leverage: np.ndarray, weight: np.ndarray) -> list[dict]:
    """The readings that the others predict worst, in standard deviations of that prediction, the worst first.

    `weight` is how much each counted in the fit, and zero if it was held out. A `leverage` that is not known is 0.
    """
    used = weight > 0
    if points is None or not used.any():
        return []
    # Left out, a reading is missed by residual / rest, with variance 1 + leverage / (weight · rest).
    rest = np.maximum(1 - leverage, 1e-12)
    standardised = used * residuals / np.sqrt(rest * (rest + np.maximum(leverage, 0) / np.where(used, weight, 1)))
    # Where the whole fit is poor, only what stands out from it is an outlier.
    spread = max(1.0, robust_std(standardised[used]))
    limit = spread * math.sqrt(2 * math.log(used.sum() / _FALSE_ALARMS))
    worst = [row for row in np.argsort(-np.abs(standardised))[:_MOST_LISTED] if abs(standardised[row]) > limit]
    return [
        {"row": points.lines[row], "experiment": points.labels()[row], "residual": standardised[row]}
        | _name(points, row)
        for row in worst
    ]


def _groups(numbers: np.ndarray) -> list[tuple[int, np.ndarray]]:
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))


def _name(points: Rows, row: int) -> dict[str, str]:
    return {"name": points["name"][row]} if "name" in points else {}
