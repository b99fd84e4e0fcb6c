"""Which model reads a problem at points."""

from typing import Any

import jax
import numpy as np

from invsolve.inference.forward import Unknowns
from invsolve.parallel.sharding import gathered, placed
from invsolve.physics.pumping.from_problem import final_weights, pumping_of, wells_off
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.equation import table
from invsolve.problem.grid import is_chosen
from invsolve.problem.mesh import cropped
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, is_read_in_a_well, mesh_of, schedule, setup
from invsolve.problem.readings import Readings
from invsolve.problem.steady_state import is_at_rest, is_driven

Model = Survey | Pumping


def is_superposed(problem: Problem) -> bool:
    """Whether each well's response is worked out apart. Otherwise one solve serves a whole experiment."""
    if not (table(problem.equation, "wells") and setup(problem).readings):
        return False
    return bool(schedule(problem) or is_at_rest(problem) or is_chosen(problem.grid) or is_read_in_a_well(problem).any())


def model_of(
    problem: Problem, options: Options, backend: str, readings: Readings | None = None, times: np.ndarray | None = None
) -> Model:
    """Of the problem's own readings, unless others are given."""
    if readings is None:
        readings, times = readings_of(problem), timing.time if (timing := schedule(problem)) else None
    if is_superposed(problem):
        return pumping_of(problem, options, backend, readings, times)
    return Survey.of(equation_of(problem, options, backend), readings)


def solution_of(problem: Problem, options: Options, model: Model, unknowns: Unknowns, state: Any) -> np.ndarray:
    """u on the stated grid, from the state of the problem's model."""
    backend = model.equation.method.backend
    if isinstance(model, Survey):
        fields = gathered(state)[: len(setup(problem).experiments)]
        return as_stored(problem, equation_of(problem, options, backend).completed(unknowns, fields))
    weights = final_weights(problem, np.unique(model.aquifer.shifts), options.dtype)
    change = np.asarray(model.change(placed(unknowns), state, placed(weights)))
    steady, fields = wells_off(problem, options, backend), state.background
    if fields is None and is_driven(problem) and not steady.method.floating:  # a drawdown has no need of it
        fields = _steady_fields(placed(steady.shared_out()), placed(unknowns))
    at_rest = 0 * change[:1] if fields is None else gathered(fields)[:1]
    if schedule(problem):  # storage fixes the level of the change, even where nothing fixes that of u
        return as_stored(problem, steady.completed(unknowns, at_rest) + change)
    return as_stored(problem, steady.completed(unknowns, at_rest + change))


def as_stored(problem: Problem, u: np.ndarray) -> np.ndarray:
    return cropped(mesh_of(problem), u if len(u) > 1 else u[0])


@jax.jit
def _steady_fields(equation: Poisson, unknowns: Unknowns) -> Fields:
    return equation.solve(*equation.system(unknowns))
