"""From a Problem to the model and the observations that inference works on."""

from collections.abc import Collection

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.bayes.estimate import Observations
from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.anchoring import is_floating
from invsolve.problem.checks import suggestion
from invsolve.problem.grid import active_cells, box
from invsolve.problem.layout import FREE, interior
from invsolve.problem.options import Options
from invsolve.problem.prior import blocks_along
from invsolve.problem.problem import Problem, known_field, observed_field, points_of, setup, unknown_field
from invsolve.problem.readings import Readings, readings_at


def equation_of(problem: Problem, options: Options, backend: str) -> Poisson:
    """With no unknown field, θ is the source."""
    layout, unknown = setup(problem).layout, unknown_field(problem) or "source"
    method = Discretisation(
        grid=box(problem.grid),
        solver=options.solver,
        sweeps=None,
        backend=backend,
        dtype=options.dtype,
        vertical_ratio=float(problem.equation.vertical_ratio),
        floating=is_floating(layout),
    )
    known = np.where(active_cells(problem.grid), known_field(problem), 1.0 if unknown == "source" else 0.0)
    return Poisson(known, unknown, method, layout)


def readings_of(problem: Problem) -> Readings:
    """A field counts as one reading for each point observed."""
    field = observed_field(problem)
    readings = setup(problem).readings if field is None else readings_at(np.argwhere(~np.isnan(field)))
    assert readings is not None
    return readings


def survey_of(problem: Problem, options: Options, backend: str) -> Survey:
    blocks = blocks_along(problem.prior, problem.grid.axes)
    return Survey.of(equation_of(problem, options, backend), readings_of(problem), blocks)


def observations_of(problem: Problem, holdout: Collection[str] = ()) -> Observations:
    assert problem.data is not None
    field, points, given = observed_field(problem), points_of(problem), problem.data.sigma
    columns = dict(points or {}) if field is None else {"value": field[~np.isnan(field)]}
    value = columns.get("value", np.full(len(columns.get("x", ())), np.nan))
    sigma = columns.get("sigma")
    if given is not None:  # it serves wherever a row has none
        sigma = np.full(len(value), float(given)) if sigma is None else np.where(np.isnan(sigma), given, sigma)
    return Observations(value, sigma, columns.get("baseline"), _used(problem, holdout))


def _used(problem: Problem, holdout: Collection[str]) -> np.ndarray:
    names = setup(problem).experiments
    if holdout and (len(names) == 1 or set(names) <= set(holdout)):
        raise InputError(f"holding out {', '.join(holdout)} needs another experiment to fit, and the problem has none")
    for name in holdout:
        if name not in names:
            raise InputError(f"there is no experiment {name!r} to hold out: {suggestion(name, names)}")
    return ~np.isin(readings_of(problem).experiment, [names.index(name) for name in holdout])


def solution_of(problem: Problem, fields: np.ndarray) -> np.ndarray:
    """u as a result stores it, from each experiment's u − level. Where nothing fixes its level, its mean is zero."""
    layout = setup(problem).layout
    free = interior(layout.kind) == FREE
    u = layout.level + np.where(free, fields, interior(layout.held))
    if is_floating(layout):
        u -= np.expand_dims(u[:, free].mean(axis=1), tuple(range(1, u.ndim)))
    return u if len(u) > 1 else u[0]


def data_arrays(problem: Problem, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Values by reading, as a result stores them: in the order of the rows, or on the grid."""
    field = observed_field(problem)

    def stored(values: np.ndarray) -> np.ndarray:
        if field is None:
            return values
        on_grid = field.copy()
        on_grid[~np.isnan(field)] = values
        return on_grid

    return {f"data/{name}": stored(values) for name, values in columns.items()}
