"""From a Problem to its equation and its readings."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.estimate import Observations
from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.problem.anchoring import is_floating
from invsolve.problem.checks import suggestion
from invsolve.problem.data import quantity
from invsolve.problem.equation import FIELDS, Equation, has_term
from invsolve.problem.far_field import is_endless
from invsolve.problem.grid import Grid, box
from invsolve.problem.layout import Layout, side_patterns
from invsolve.problem.mesh import first_stated, padding
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, known_field, mesh_of, observed_field, points_of, setup
from invsolve.problem.readings import Readings, readings_at


def plain_equation(grid: Grid, equation: Equation, options: Options, backend: str) -> Poisson:
    """On the whole box, with u = 0 all round."""
    fields = {"coefficient": equation.coefficient, "source": equation.source}
    known = {name: np.asarray(values, float) for name, values in fields.items() if not isinstance(values, str)}
    return Poisson(known, Discretisation(box(grid), options.solver, options.sweeps, backend, options.dtype))


def equation_of(problem: Problem, options: Options, backend: str, layout: Layout | None = None) -> Poisson:
    """On the mesh, and with the problem's own layout unless another is given."""
    mesh, equation, layout = mesh_of(problem), problem.equation, layout or setup(problem).layout
    plain = Discretisation(box(mesh), options.solver, options.sweeps, backend, options.dtype)
    ratio, has_leakance = float(equation.vertical_ratio), layout.has_leakance
    method = replace(plain, vertical_ratio=ratio, floating=is_floating(layout), has_leakance=has_leakance)
    names = [name for name in (*FIELDS, "skin") if has_term(equation, name)]
    known = {name: np.asarray(values, float) for name in names if (values := known_field(problem, name)) is not None}
    supplied = None
    if is_endless(mesh, problem.boundary, layout):
        supplied = np.pad(np.ones(problem.grid.shape, bool), padding(mesh))
    return Poisson(known, method, layout, side_patterns(mesh, problem.boundary, layout), supplied)


def readings_of(problem: Problem) -> Readings:
    """A field counts as one reading for each point observed."""
    field, first = observed_field(problem), first_stated(mesh_of(problem))
    if field is not None:
        return readings_at(np.argwhere(~np.isnan(field)) + first)
    return setup(problem).readings or readings_at(np.zeros((0, len(first))))


def observations_of(problem: Problem, holdout: Collection[str] = ()) -> Observations:
    assert problem.data is not None
    field, points, given = observed_field(problem), points_of(problem), problem.data.sigma
    columns = dict(points or {}) if field is None else {"value": field[~np.isnan(field)]}
    value = columns.get(quantity(points), np.full(len(columns.get("x", ())), np.nan))
    sigma = columns.get("sigma")
    if given is not None:  # it serves wherever a row has none
        sigma = np.full(len(value), float(given)) if sigma is None else np.where(np.isnan(sigma), given, sigma)
    used = ~np.isin(readings_of(problem).experiment, held_out(problem, holdout))
    if len(used) and not used.any():
        raise InputError(f"holding out {', '.join(holdout)} leaves no reading of u to fit: hold out less")
    return Observations(value, sigma, used)


def baseline_of(problem: Problem) -> np.ndarray | None:
    return dict(points_of(problem) or {}).get("baseline")


def held_out(problem: Problem, holdout: Collection[str]) -> list[int]:
    """The numbers of these experiments."""
    names = setup(problem).experiments
    if holdout and (len(names) == 1 or set(names) <= set(holdout)):
        raise InputError(f"holding out {', '.join(holdout)} needs another experiment to fit, and the problem has none")
    for name in holdout:
        if name not in names:
            raise InputError(f"there is no experiment {name!r} to hold out: {suggestion(name, names)}")
    return [names.index(name) for name in holdout]
