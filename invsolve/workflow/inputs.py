"""The problem that a set of options describes: one given whole, one from a data file, or a synthetic one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io.fields import FieldFile, read_field
from invsolve.io.generated import read_generated
from invsolve.io.problem_file import USUAL_NAMES, load_problem
from invsolve.io.provenance import just_read
from invsolve.parallel.memory import device_bytes
from invsolve.parallel.sharding import padded_count, shares
from invsolve.physics.steady.from_problem import plain_equation
from invsolve.problem.checks import describe_shape
from invsolve.problem.choices import GENERATORS, UNKNOWNS
from invsolve.problem.data import Data, quantity
from invsolve.problem.equation import UNKNOWN, Equation
from invsolve.problem.footprint import jacobian_bytes, require_room
from invsolve.problem.further import check_further_for_fitting
from invsolve.problem.grid import unit_grid
from invsolve.problem.mistakes import about_the_signs
from invsolve.problem.options import DEFAULT_N, DEFAULT_NOISE, Options, PathLike, is_path, refuse
from invsolve.problem.problem import (
    InputFile,
    Problem,
    files,
    mesh_of,
    observed_field,
    points_of,
    priors_of,
    reads_u,
    require_valid_field,
    schedule,
    setup,
    survey_of,
    unknowns_of,
)
from invsolve.problem.steady_state import is_at_rest
from invsolve.synthetic.observations import synthesise

_LARGEST = {"float64": 1e50, "float32": 1e15}  # and its inverse the smallest: sums of squares must stay in range


@dataclass(frozen=True)
class FitInput:
    """`truth` stays out of the problem, so that a fit cannot see it. `recipe` is how synthetic data was made."""

    problem: Problem
    truth: np.ndarray | None = None
    recipe: dict[str, Any] = field(default_factory=dict)


def input_files(options: object) -> dict[str, FieldFile]:
    given = {name: getattr(options, name, None) for name in ("data", "source", "factor")}
    return {name: FieldFile.named(value) for name, value in given.items() if is_path(value)}


def input_paths(options: object, problem: Problem | None = None) -> dict[str, Path]:
    paths = {name: file.path for name, file in input_files(options).items()}
    return paths | ({} if problem is None else {key: file.place for key, file in files(problem).items()})


def values_in(options: object, otherwise: int) -> int:
    """About how many the options' largest file holds, without reading it."""
    sizes = [os.path.getsize(path) for path in input_paths(options).values() if os.path.isfile(path)]  # noqa: PTH113, PTH202
    return max(sizes) // 8 if sizes else otherwise


def files_read(inputs: Mapping[str, Path], problem: Problem | None = None) -> dict[str, InputFile]:
    """Call it once all the `inputs` are read. A problem knows its own from when it was loaded."""
    known = {} if problem is None else files(problem)
    return {name: known.get(name) or just_read(path) for name, path in inputs.items()}


def as_problem(given: Problem | PathLike) -> Problem:
    if not isinstance(given, Problem) and not is_path(given):
        raise InputError(f"problem must be an invsolve.Problem or a problem file, not {type(given).__name__}")
    return given if isinstance(given, Problem) else load_problem(given)


def make_input(problem: Problem | None, options: Options, backend: str) -> FitInput:
    if problem is None:
        return _synthetic(options, backend) if options.data is None else _from_file(options)
    refuse(
        vars(options), ("unknown", "source", "data", "n", "generator", "noise"), "cannot go with a Problem or its file"
    )
    return FitInput(problem)


def _require_room_to_fit(problem: Problem) -> None:
    """The shifts of a transient problem or a survey are checked where they are chosen."""
    (experiments, _, readings), shape, available = setup(problem), mesh_of(problem).shape, device_bytes()
    solves, jacobian = 1 if schedule(problem) else padded_count(len(experiments)) // shares(), 0.0
    if readings and not schedule(problem):
        has_rows = any(prior.kind != "uniform" and prior.zones is None for prior in priors_of(problem).values())
        sensors, count = (padded_count(len(each)) // shares() for each in (readings.positions, readings.sensor))
        jacobian = jacobian_bytes(shape, solves, sensors, count if has_rows else sensors, available)
    require_room(shape, solves, True, available, "each device" if shares() > 1 else "the device", jacobian)


def check_for_fitting(problem: Problem, dtype: str) -> None:
    """Refuse a valid problem that a fit cannot take."""
    if not unknowns_of(problem):
        raise InputError(
            'a fit needs coefficient or source, or another term, to be "unknown"; with all known, use forward'
        )
    if problem.data is None:
        raise InputError("a fit needs data: give points or a field under [data]")
    _require_room_to_fit(problem)
    if survey := survey_of(problem):
        if not survey.has_values:
            raise InputError(f"{survey.rows.origin} has no values to fit: add a column rhoa or r, or use forward")
        if np.mean(survey.apparent(survey.flat_factors) < 0) > 0.5:
            raise InputError(
                f"{survey.rows.origin}: most apparent resistivities are negative, which no ground gives: "
                "check the order of the electrodes, and that resistances kept their signs"
            )
        return
    check_further_for_fitting(problem)
    if not reads_u(problem):
        return
    points, name = points_of(problem), quantity(points_of(problem))
    if points and name not in points:
        remedy = "add a column 'value' or 'drawdown', or name it in columns"
        raise InputError(f"{points.origin} has no values to fit: {remedy}")
    if (schedule(problem) or is_at_rest(problem)) and all(p.median is None for p in priors_of(problem).values()):
        for complaint in about_the_signs(problem):
            raise InputError(f"{complaint}. To fit all the same, give the prior a median")
    size, limit = np.nanmax(np.abs(points[name] if points else np.asarray(observed_field(problem)))), _LARGEST[dtype]
    if not 1 / limit <= size <= limit:
        raise InputError(
            f"the data's largest value is {size:.3g} in size, and a fit in {dtype} needs {1 / limit:g} to {limit:g}: "
            "change its units"
        )


def _equation(unknown: str, options: Options, default_source: Any = 1.0) -> Equation:
    if unknown == "source":
        refuse(vars(options), ("source",), "gives the known f of a coefficient recovery: add unknown coefficient")
        return Equation(source=UNKNOWN)
    file = input_files(options).get("source")
    if file is None:
        value: Any = options.source
        return Equation(coefficient=UNKNOWN, source=default_source if value is None else value)
    source = read_field(file, USUAL_NAMES["source"])
    require_valid_field(unit_grid(source.shape), "source", source, f"{file.path}: source")
    return Equation(coefficient=UNKNOWN, source=source)


def _synthetic(options: Options, backend: str) -> FitInput:
    unknown = options.unknown or UNKNOWNS[0]
    equation = _equation(unknown, options)
    shape = np.shape(equation.source) or (options.n or DEFAULT_N,) * 2
    _check_n(options, shape, options.source)
    require_room(shape, 1, True, device_bytes(), "the device")
    grid, generator = unit_grid(shape), options.generator or GENERATORS[0]
    Problem(grid=grid, equation=equation)  # refuses a bad equation before the solve
    noise = DEFAULT_NOISE if options.noise is None else float(options.noise)
    theta, observed, sigma = synthesise(
        plain_equation(grid, equation, options, backend), generator, noise, options.seed
    )
    recipe = {
        "unknown": unknown,
        "generator": generator,
        "noise": noise,
        "sigma": sigma,
        "seed": options.seed,
        "solver": options.solver,
        "sweeps": options.sweeps,
    }
    return FitInput(Problem(grid=grid, equation=equation, data=Data(field=observed)), theta, recipe)


def _from_file(options: Options) -> FitInput:
    file = input_files(options)["data"]
    observed = read_field(file, USUAL_NAMES["field"])
    _check_n(options, observed.shape, file.path)
    generated = read_generated(file.path) if file.dataset in (None, "u_obs") else None
    unknown = options.unknown or (generated and generated.recipe.get("unknown")) or UNKNOWNS[0]
    if generated and (generated.recipe.get("unknown"), generated.theta.shape) != (unknown, observed.shape):
        generated = None  # its θ is not the one being sought
    equation = _equation(unknown, options, 1.0 if generated is None or generated.source is None else generated.source)
    try:
        given = FitInput(Problem(grid=unit_grid(observed.shape), equation=equation, data=Data(field=observed)))
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from error
    return replace(given, truth=generated.theta, recipe=generated.recipe) if generated else given


def _check_n(options: Options, shape: tuple[int, ...], path: object) -> None:
    if options.n is not None and shape != (options.n, options.n):
        raise InputError(f"{path} is {describe_shape(shape)}, but n is {options.n}: leave n out")
