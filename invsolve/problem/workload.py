"""About how much work a run is, as cells times the passes over them. A solve is a pass, and so is a row of J."""

import math

from invsolve.problem.equation import table
from invsolve.problem.footprint import MOST_EXACT
from invsolve.problem.problem import Problem, mesh_of, priors_of, rows_of, schedule, setup, survey_of
from invsolve.problem.sampling import Sampling
from invsolve.problem.wells import well_numbers

SHIFTS = 25  # solves that a transient problem needs for each well and sensor, roughly
WAVENUMBERS = 9  # and that a line needs for each electrode
_STEPS = 10  # of a fit
_ROUNDS = 4  # of fitting, while a field's prior is chosen
_GRADIENTS = 100  # for one draw of a chain


def work_to_solve(problem: Problem, rows: int = 0) -> int:
    """With error bars that need so many `rows` of J."""
    return _cells(problem) * (_solves(problem)[0] + min(rows, MOST_EXACT))


def work_to_fit(problem: Problem, further_rows: int = 0) -> int:
    readings = rows_of(problem)
    fields = [prior for prior in priors_of(problem).values() if readings and prior.kind != "uniform"]
    rows = min(len(readings.lines), MOST_EXACT) if readings and fields else 0
    rounds = _ROUNDS if any(prior.std is None and prior.weight is None for prior in fields) else 1
    return _cells(problem) * (rounds * (_STEPS * sum(_solves(problem)) + rows) + further_rows)


def work_to_fit_a_field(cells: int) -> int:
    return cells * _STEPS * 2


def work_to_sample(problem: Problem, sampling: Sampling) -> int:
    return work_to_solve(problem) * 2 * _GRADIENTS * sampling.chains * (sampling.warmup + sampling.per_chain)


def _cells(problem: Problem) -> int:
    return math.prod(mesh_of(problem).shape)


def _solves(problem: Problem) -> tuple[int, int]:
    """For the readings, and then for their derivatives."""
    if survey := survey_of(problem):  # each electrode is a sensor too
        return len(survey.spread.nearest) * (WAVENUMBERS if survey.spread.is_a_line else 1), 0
    experiments, _, readings = setup(problem)
    sensors = len(readings.positions) if readings and rows_of(problem) else 1
    if (wells := table(problem.equation, "wells")) and schedule(problem):
        return SHIFTS * int(well_numbers(wells).max() + 1), SHIFTS * sensors
    return len(experiments), sensors
