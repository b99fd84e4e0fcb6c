"""A problem inside its result, so that the result can be drawn and planned from without the input files."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io.result import Result
from invsolve.problem.boundary import Boundary
from invsolve.problem.data import Data, quantity
from invsolve.problem.equation import FIELDS, UNKNOWN, Equation, table
from invsolve.problem.grid import Grid
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.prior import Prior
from invsolve.problem.problem import (
    Problem,
    further_of,
    points_of,
    priors_of,
    survey_of,
    unknowns_of,
    warnings_on_reading,
)
from invsolve.problem.resistivity.holdout import experiments_of
from invsolve.problem.resistivity.survey import POLES, ElectrodeSurvey
from invsolve.problem.rows import FURTHER, READINGS, TEXT, Rows

_TABLES = ("wells", "fixed", "leaks")
_NEWER_KEYS = ("x_edges", "y_edges", "z_edges", "cell", "far")


def problem_arrays(problem: Problem) -> dict[str, np.ndarray]:
    arrays = {} if problem.grid.active is None else {"problem/active": np.asarray(problem.grid.active, np.int8)}
    zones = {name: prior.zones for name, prior in priors_of(problem).items() if prior.zones is not None}
    arrays |= {f"problem/{name}_zones": np.asarray(values, float) for name, values in zones.items()}
    for name in _TABLES:
        arrays |= {f"problem/{name}/{key}": values for key, values in (table(problem.equation, name) or {}).items()}
    if points := points_of(problem):
        # The sigmas and the values that the fit used are stored by the fit.
        arrays |= {f"data/{key}": values for key, values in points.items() if key not in (quantity(points), "sigma")}
        arrays["data/row"] = points.lines
        if "baseline" in points:
            arrays[f"data/{quantity(points)}"] = points[quantity(points)]
    for name, rows in further_of(problem).items():
        labels = {key: np.full(len(rows.lines), "") for key in FURTHER[name].optional if key in TEXT}
        arrays |= {f"{name}/{key}": values for key, values in (labels | dict(rows)).items() if key != "sigma"}
        arrays[f"{name}/row"] = rows.lines
        if "value" in rows:  # as it was given, and not through a logarithm
            arrays[f"{name}/observed"] = arrays.pop(f"{name}/value")
    if survey := survey_of(problem):
        arrays |= {f"data/{name}": numbers + 1 for name, numbers in zip(POLES, survey.poles, strict=True)}
        arrays |= {"data/row": survey.rows.lines, "data/experiment": experiments_of(survey)}
        for name in ("electrodes", "topography")[: 1 + bool(len(survey.topography))]:
            arrays |= {f"problem/{name}/{axis}": getattr(survey, name)[:, i] for i, axis in enumerate("xyz")}
    return arrays


def problem_settings(problem: Problem) -> dict[str, Any]:
    grid = {key.name: getattr(problem.grid, key.name) for key in fields(Grid) if key.name not in ("active", "crs")}
    boundary = {name: side and _as_released(side) for name, side in asdict(problem.boundary).items()}
    settings = {"title": problem.title, "grid": _as_released(grid), "boundary": boundary}
    settings |= {"crs": problem.grid.crs} if problem.grid.crs else {}
    settings |= {name: getattr(problem.equation, name) for name in ("vertical_ratio", "skin")}
    settings |= {"unknowns": unknowns_of(problem), "quantity": quantity(points_of(problem))}
    told = [*warnings_on_reading(problem), *about_the_input(problem)]  # for a design to repeat
    return settings | ({"input_warnings": told} if told else {})


def _as_released(keys: dict[str, Any]) -> dict[str, Any]:
    """Older readers refuse a key that they do not know, so it is written only where it is used."""
    return {key: value for key, value in keys.items() if value is not None or key not in _NEWER_KEYS}


def stored_names(result: Result) -> list[str]:
    """The unknowns that it estimates. Older files name only θ."""
    return [name for name in result.settings.get("unknowns", [result.settings.get("unknown")]) if name]


def stored_priors(result: Result) -> dict[str, dict[str, Any]]:
    """The keys of each unknown's prior, as a fit settled on them."""
    first = {name: result.settings["prior"] for name in stored_names(result)[:1] if result.settings.get("prior")}
    return first | result.settings.get("priors", {})


def stored_grid(result: Result) -> Grid:
    kept_apart = {"active": result.arrays.get("problem/active"), "crs": result.settings.get("crs")}
    return Grid(**result.settings["grid"] | kept_apart)


def stored_table(result: Result, name: str) -> dict[str, np.ndarray] | None:
    group = f"problem/{name}/"
    return {key.removeprefix(group): values for key, values in result.arrays.items() if key.startswith(group)} or None


def stored_survey(result: Result) -> ElectrodeSurvey | None:
    """With the apparent resistivities, and their factors, that the result has."""
    arrays, tables = result.arrays, (stored_table(result, name) for name in ("electrodes", "topography"))
    if "data/factor" not in arrays:
        return None
    electrodes, topography = (np.column_stack([table[axis] if table else [] for axis in "xyz"]) for table in tables)
    columns = {name: arrays[f"data/{name}"] for name in POLES}
    if not np.isnan(arrays["data/observed"]).all():
        columns |= {"rhoa": arrays["data/observed"], "k": arrays["data/factor"]}
    return ElectrodeSurvey(electrodes, Rows(columns, "the survey", arrays["data/row"]), topography)


def stored_problem(result: Result) -> Problem:
    """The problem of a fit, with the prior and the sigmas that the fit settled on."""
    arrays, settings = result.arrays, result.settings
    if not settings.get("prior"):
        raise InputError("this result is not that of a fit of the poisson model: give one that `invsolve fit` wrote")
    given: dict[str, Any] = {name: arrays[name] for name in FIELDS if name in arrays}
    given |= {name: UNKNOWN for name in stored_names(result) if name in FIELDS}
    given |= {name: stored_table(result, name) for name in _TABLES}
    priors: dict[str, Any] = {
        name: keys | {"bounds": _bounds(keys.get("bounds")), "zones": arrays.get(f"problem/{name}_zones")}
        for name, keys in stored_priors(result).items()
    }
    return Problem(
        grid=stored_grid(result),
        equation=Equation(**given, skin=settings.get("skin", 0.0), vertical_ratio=settings["vertical_ratio"]),
        boundary=Boundary(**settings["boundary"]),
        data=_stored_data(result),
        prior=Prior(**priors),
        title=settings["title"],
    )


def _stored_data(result: Result) -> Data:
    """Readings that share an error have no sigma, as that would make their errors independent."""
    arrays = result.arrays
    if survey := stored_survey(result):
        return Data(survey=survey)
    further: dict[str, Any] = {name: _stored_readings(result, name) for name in FURTHER if f"{name}/row" in arrays}
    if "data/observed" not in arrays:
        return Data(**further)
    if "data/x" not in arrays:
        return Data(field=arrays["data/observed"], sigma=result.summary["sigma"], **further)
    left_out = ("value", "baseline", "sigma" if result.summary.get("series_sigma") else "")
    names = [name for name in READINGS.required + READINGS.optional if name not in left_out]
    points = {name: arrays[f"data/{name}"] for name in names if f"data/{name}" in arrays}
    return Data(points=points | {result.settings.get("quantity", "value"): arrays["data/observed"]}, **further)


def _stored_readings(result: Result, name: str) -> dict[str, np.ndarray]:
    paths = {key: f"{name}/{'observed' if key == 'value' else key}" for keys in FURTHER[name] for key in keys}
    return {key: result.arrays[path] for key, path in paths.items() if path in result.arrays}


def _bounds(stored: list[float | None] | None) -> tuple[float, float] | None:
    """JSON holds an infinite one as null."""
    if stored is None:
        return None
    low, high = stored
    return -np.inf if low is None else low, np.inf if high is None else high
