"""From a Problem to its equation and its readings, and back to a result's arrays."""

from collections.abc import Collection

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.estimate import Observations
from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.problem.anchoring import is_floating
from invsolve.problem.checks import suggestion
from invsolve.problem.equation import Equation
from invsolve.problem.grid import Grid, active_cells, box
from invsolve.problem.layout import side_patterns
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, observed_field, points_of, setup
from invsolve.problem.readings import Readings, readings_at


def equation_of(problem: Problem, options: Options, backend: str) -> Poisson:
    grid, layout, active = problem.grid, setup(problem).layout, active_cells(problem.grid)
    method = Discretisation(
        grid=box(grid),
        solver=options.solver,
        sweeps=None,
        backend=backend,
        dtype=options.dtype,
        vertical_ratio=float(problem.equation.vertical_ratio),
        floating=is_floating(layout),
    )
    known = {name: np.where(active, values, name == "coefficient") for name, values in _known(problem.equation).items()}
    return Poisson(known, method, layout, side_patterns(grid, problem.boundary, layout))


def plain_equation(grid: Grid, equation: Equation, options: Options, backend: str) -> Poisson:
    """On the whole box, with u = 0 all round."""
    return Poisson(_known(equation), Discretisation(box(grid), options.solver, options.sweeps, backend, options.dtype))


def _known(equation: Equation) -> dict[str, np.ndarray]:
    fields = {"coefficient": equation.coefficient, "source": equation.source}
    return {name: np.asarray(values, float) for name, values in fields.items() if not isinstance(values, str)}


def readings_of(problem: Problem) -> Readings:
    """A field counts as one reading for each point observed."""
    field = observed_field(problem)
    readings = setup(problem).readings if field is None else readings_at(np.argwhere(~np.isnan(field)))
    assert readings is not None
    return readings


def observations_of(problem: Problem, holdout: Collection[str] = ()) -> Observations:
    assert problem.data is not None
    field, points, given = observed_field(problem), points_of(problem), problem.data.sigma
    columns = dict(points or {}) if field is None else {"value": field[~np.isnan(field)]}
    value = columns.get("value", np.full(len(columns.get("x", ())), np.nan))
    sigma = columns.get("sigma")
    if given is not None:  # it serves wherever a row has none
        sigma = np.full(len(value), float(given)) if sigma is None else np.where(np.isnan(sigma), given, sigma)
    return Observations(value, sigma, _used(problem, holdout))


def baseline_of(problem: Problem) -> np.ndarray | None:
    return dict(points_of(problem) or {}).get("baseline")


def _used(problem: Problem, holdout: Collection[str]) -> np.ndarray:
    names = setup(problem).experiments
    if holdout and (len(names) == 1 or set(names) <= set(holdout)):
        raise InputError(f"holding out {', '.join(holdout)} needs another experiment to fit, and the problem has none")
    for name in holdout:
        if name not in names:
            raise InputError(f"there is no experiment {name!r} to hold out: {suggestion(name, names)}")
    return ~np.isin(readings_of(problem).experiment, [names.index(name) for name in holdout])


def solution_of(equation: Poisson, fields: np.ndarray) -> np.ndarray:
    """u as a result stores it, from each experiment's u − level."""
    u = equation.completed({}, fields)
    return u if len(u) > 1 else u[0]


def data_arrays(problem: Problem, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Values by reading, as a result stores them: in the order of the rows, or on the grid."""
    field = observed_field(problem)

    def stored(values: np.ndarray) -> np.ndarray:
        if field is None:
            return values
        if len(values) == field.size:
            return values.reshape(field.shape)
        on_grid = field.copy()
        on_grid[~np.isnan(field)] = values
        return on_grid

    return {f"data/{name}": stored(values) for name, values in columns.items()}
