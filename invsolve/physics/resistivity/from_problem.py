"""From a Problem with a survey to its model, which is set right on uniform ground."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import jax
import numpy as np

from invsolve.errors import InputError
from invsolve.parallel.memory import device_bytes
from invsolve.parallel.sharding import placed, shares
from invsolve.physics.resistivity.model import Resistivity
from invsolve.physics.resistivity.wavenumbers import choose_wavenumbers
from invsolve.physics.steady.from_problem import equation_of
from invsolve.problem.data import Data
from invsolve.problem.footprint import require_room_for_shifts
from invsolve.problem.layout import probe
from invsolve.problem.options import Options
from invsolve.problem.positions import locate
from invsolve.problem.problem import Problem, mesh_of, setup, survey_of
from invsolve.problem.resistivity.cut_cells import contacts, shares_under
from invsolve.problem.resistivity.domain import finest_grid, longest_array
from invsolve.problem.resistivity.survey import ElectrodeSurvey
from invsolve.problem.rows import Rows
from invsolve.solvers.elimination import MOST_ROWS

_PARTS, _MOST_WORK = (12, 8, 6, 4, 3, 2), 3e7  # cells to a spacing, and in all the fields, for the factors of a slope
_BEYOND = 3  # times the longest array: deep layers act as sources that far away
_MOST_CORRECTION = 2.0


class Calibration(NamedTuple):
    """Each reading's resistance over uniform ground of unit resistivity."""

    true: np.ndarray
    on_grid: np.ndarray


_KNOWN: WeakKeyDictionary[Problem, Calibration] = WeakKeyDictionary()


def resistivity_of(problem: Problem, options: Options, backend: str) -> Resistivity:
    """Dividing by the grid's own answer for uniform ground takes out most of its error.

    It cannot where the potentials of uniform ground all but cancel.
    """
    survey, (true, on_grid) = survey_of(problem), calibration_of(problem, backend)
    assert survey
    is_close = (true / on_grid > 1 / _MOST_CORRECTION) & (true / on_grid < _MOST_CORRECTION)
    factors = survey.factors(1 / true) * np.where(is_close, true / on_grid, 1)
    return replace(_resistances(problem, options, backend), factors=factors)


def calibration_of(problem: Problem, backend: str) -> Calibration:
    """It is worked out once, and outside any trace that `predict` may be under."""
    if problem not in _KNOWN:
        survey = survey_of(problem)
        assert survey
        with jax.core.eval_context(), jax.enable_x64(True):
            true = on_grid = _over_uniform_ground(problem, backend)
            if survey.spread.is_level:
                true = 1 / survey.flat_factors
            else:
                fields = len(_wavenumbers(survey)[0]) * len(survey.spread.nearest)
                fine = finest_grid(survey, _MOST_WORK / fields, _PARTS)
                if min(fine.spacing) < min(problem.grid.spacing):
                    true = _over_uniform_ground(Problem(grid=fine, data=Data(survey=survey)), backend)
        _KNOWN[problem] = Calibration(true, on_grid)
    return _KNOWN[problem]


def _over_uniform_ground(problem: Problem, backend: str) -> np.ndarray:
    """The model is put as a fit's would be, so that both use one compiled solve."""
    model = _resistances(problem, Options(), backend)
    model = placed(replace(model, equation=replace(model.equation, known={}), knee=model.factors).shared_out())
    resistances = np.sinh(model.solve(placed({"coefficient": np.zeros(mesh_of(problem).shape)})).predicted)
    if not np.isfinite(resistances).all():
        raise InputError("the solve for uniform ground did not converge: leave [grid] out, or make its cells more even")
    return resistances


def _resistances(problem: Problem, options: Options, backend: str) -> Resistivity:
    survey, mesh = survey_of(problem), mesh_of(problem)
    assert survey
    (wavenumbers, weights), used = _wavenumbers(survey), survey.spread.is_used
    require_room_for_shifts(mesh.shape, len(wavenumbers), int(used.sum()), shares() * device_bytes())
    inside = contacts(problem.grid, survey.spread)
    places = Rows(dict(zip(mesh.axes[::-1], inside.T, strict=True)), "the electrodes", np.flatnonzero(used) + 1)
    electrodes = probe(mesh, setup(problem).layout, locate(mesh, places))
    poles = np.append(np.cumsum(used) - 1, -1)[survey.poles]
    cut, ones = shares_under(mesh, survey.spread), np.ones(poles.shape[1])
    is_thin = survey.spread.is_a_line and mesh.shape[0] <= MOST_ROWS
    is_direct = is_thin and options.dtype == "float64" and options.backend == "auto"
    equation = equation_of(problem, options, backend)
    return Resistivity(equation, cut, electrodes, wavenumbers**2, weights, poles, ones, is_direct)


def _wavenumbers(survey: ElectrodeSurvey) -> tuple[np.ndarray, np.ndarray]:
    spread = survey.spread
    if not spread.is_a_line:
        return np.zeros(1), np.ones(1)
    near = max(spread.nearest.min(), spread.spacing / 4)
    return choose_wavenumbers(near, _BEYOND * (longest_array(survey) + 2 * spread.depths.max()))
