"""A problem inside its result, so that the result can be drawn and planned from without the input files."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io.result import Result
from invsolve.problem.boundary import Boundary
from invsolve.problem.data import Data
from invsolve.problem.equation import UNKNOWN, Equation, table
from invsolve.problem.grid import Grid
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.prior import Prior
from invsolve.problem.problem import Problem, points_of, warnings_on_reading
from invsolve.problem.rows import READINGS

_TABLES = ("wells", "fixed", "leaks")


def problem_arrays(problem: Problem) -> dict[str, np.ndarray]:
    arrays = {} if problem.grid.active is None else {"problem/active": np.asarray(problem.grid.active, np.int8)}
    for name in _TABLES:
        arrays |= {f"problem/{name}/{key}": values for key, values in (table(problem.equation, name) or {}).items()}
    if points := points_of(problem):
        # The sigmas and the values that the fit used are stored by the fit.
        arrays |= {f"data/{key}": values for key, values in points.items() if key not in ("value", "sigma")}
        arrays["data/row"] = points.lines
        if "baseline" in points:
            arrays["data/value"] = points["value"]
    return arrays


def problem_settings(problem: Problem) -> dict[str, Any]:
    grid = {key.name: getattr(problem.grid, key.name) for key in fields(Grid) if key.name != "active"}
    ratio = problem.equation.vertical_ratio
    settings = {"title": problem.title, "grid": grid, "boundary": asdict(problem.boundary), "vertical_ratio": ratio}
    told = [*warnings_on_reading(problem), *about_the_input(problem)]  # for a design to repeat
    return settings | ({"input_warnings": told} if told else {})


def stored_grid(result: Result) -> Grid:
    return Grid(**result.settings["grid"] | {"active": result.arrays.get("problem/active")})


def stored_table(result: Result, name: str) -> dict[str, np.ndarray] | None:
    group = f"problem/{name}/"
    return {key.removeprefix(group): values for key, values in result.arrays.items() if key.startswith(group)} or None


def stored_problem(result: Result) -> Problem:
    """The problem of a fit to points, with the prior and the sigmas that the fit settled on."""
    arrays, settings = result.arrays, result.settings
    if "data/x" not in arrays or not settings.get("prior"):
        raise InputError("this result is not that of a fit to point readings: fit a problem file that has points")
    given: dict[str, Any] = {name: arrays[name] for name in ("coefficient", "source")} | {settings["unknown"]: UNKNOWN}
    given |= {name: stored_table(result, name) for name in _TABLES}
    names = [name for name in READINGS.required + READINGS.optional if name not in ("value", "baseline")]
    points = {name: arrays[f"data/{name}"] for name in names if f"data/{name}" in arrays}
    return Problem(
        grid=stored_grid(result),
        equation=Equation(**given, vertical_ratio=settings["vertical_ratio"]),
        boundary=Boundary(**settings["boundary"]),
        data=Data(points=points | {"value": arrays["data/observed"]}),
        prior=Prior(**settings["prior"] | {"bounds": None}),  # JSON cannot hold an infinite one, and none is needed
        title=settings["title"],
    )
