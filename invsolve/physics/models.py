"""Which model reads a problem at points."""

from typing import Any, NamedTuple

import jax
import numpy as np

from invsolve.inference.forward import Forward, Unknowns
from invsolve.parallel.sharding import gathered, placed
from invsolve.physics.budget import Moment
from invsolve.physics.further import further_models, stacked
from invsolve.physics.pumping.from_problem import final_moment, final_weights, pumping_of, wells_off
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.resistivity.from_problem import resistivity_of
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.equation import table
from invsolve.problem.grid import is_chosen
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, is_read_in_a_well, schedule, setup, survey_of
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


def reader_of(problem: Problem, options: Options, backend: str) -> Forward | None:
    """The model of all that a problem reads: u or a survey, then its samples as θ, and then its flows."""
    if problem.data is None:
        return None
    if survey_of(problem):
        return resistivity_of(problem, options, backend)
    others = further_models(problem, options, backend, is_superposed(problem))
    return stacked(problem, model_of(problem, options, backend), len(readings_of(problem).sensor), others)


class Solved(NamedTuple):
    u: np.ndarray  # on the mesh, in each experiment
    moment: Moment | None = None  # at which that is, in a transient problem


def solution_of(problem: Problem, options: Options, model: Model, unknowns: Unknowns, state: Any) -> Solved:
    """From the state of the problem's model."""
    backend = model.equation.method.backend
    if isinstance(model, Survey):
        fields = gathered(state)[: len(setup(problem).experiments)]
        return Solved(equation_of(problem, options, backend).completed(unknowns, fields))
    shifts = np.unique(model.aquifer.shifts)
    weights = final_weights(problem, shifts, options.dtype)
    change = np.asarray(model.change(placed(unknowns), state, placed(weights))[0])
    steady, fields = wells_off(problem, options, backend), state.background
    if fields is None and is_driven(problem) and not steady.method.floating:  # a drawdown has no need of it
        fields = _steady_fields(placed(steady.shared_out()), placed(unknowns))
    at_rest = 0 * change[:1] if fields is None else gathered(fields)[:1]
    if not schedule(problem):
        return Solved(steady.completed(unknowns, at_rest + change))
    # In each solve the shift stands for ∂/∂t.
    rises = jax.device_get(model.change(placed(unknowns), state, placed(weights * shifts[:, None, None])))
    # Storage fixes the level of the change, even where nothing fixes that of u.
    return Solved(steady.completed(unknowns, at_rest) + change, final_moment(problem, *rises))


@jax.jit
def _steady_fields(equation: Poisson, unknowns: Unknowns) -> Fields:
    return equation.solve(*equation.system(unknowns))
