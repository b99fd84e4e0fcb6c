"""A survey as inference takes it. Its readings are on a logarithmic scale, so that their errors are relative."""

from dataclasses import replace

import numpy as np

from invsolve.inference.estimate import InverseProblem, Observations, Pace
from invsolve.parallel.sharding import placed, require_same
from invsolve.physics.resistivity.from_problem import calibration_of, resistivity_of
from invsolve.priors.family import Family, Imaging
from invsolve.problem.options import Options
from invsolve.problem.outliers import repeats, robust_std
from invsolve.problem.problem import Problem, mesh_of, priors_of, survey_of
from invsolve.problem.resistivity.domain import is_paired
from invsolve.problem.resistivity.errors import LEAST_ERROR, errors_of
from invsolve.problem.resistivity.holdout import used_readings

_KNEE = 0.02  # of each measured value. Below it the scale is linear, and passes through zero
_WIDEST = 2.0  # times the spread of the apparent resistivities: the linearised evidence favours wilder priors wrongly
_TOLERANCE = 0.02  # of the cost that noise alone leaves


def measured(problem: Problem, backend: str) -> tuple[np.ndarray, np.ndarray]:
    """The apparent resistivities, and their geometric factors."""
    survey, true = survey_of(problem), 1 / calibration_of(problem, backend).true
    assert survey
    return survey.apparent(true), survey.factors(true)


def scaled(values: np.ndarray, apparent: np.ndarray) -> np.ndarray:
    """As a fit compares them with these measured ones."""
    return np.arcsinh(values / (_KNEE * np.abs(apparent)))


def relative_errors(problem: Problem) -> np.ndarray | None:
    survey, stated = survey_of(problem), problem.data and problem.data.sigma
    assert survey
    return np.full(len(survey.rows.lines), stated) if stated else errors_of(survey).relative


def imaging_problem(problem: Problem, options: Options, backend: str) -> InverseProblem:
    """A file's errors are often only the instrument's, so they may grow. A stated sigma may not."""
    survey, sigma, apparent = survey_of(problem), relative_errors(problem), measured(problem, backend)[0]
    assert survey and problem.data
    model = replace(resistivity_of(problem, options, backend), knee=_KNEE * np.abs(apparent))
    data = Observations(
        scaled(apparent, apparent),
        sigma,
        used := used_readings(survey, options.holdout),
        noise_floor=LEAST_ERROR,
        repeated=repeats(*survey.poles, apparent),
        sound=(apparent > 0) | (apparent[used] < 0).all(),
        may_grow=sigma is not None and not problem.data.sigma,
    )
    ((name, prior),), logarithms = priors_of(problem).items(), np.log(np.abs(apparent[used]))
    require_same((model, data[:3], repr((prior, model.equation.method))))
    middle = float(np.median(logarithms))
    widest = max(1.0, _WIDEST * robust_std(logarithms - middle))
    imaging = Imaging(widest, is_paired(problem.grid, survey))
    family = Family(prior, mesh_of(problem), logarithmic=True, imaging=imaging, guess=-middle)
    return InverseProblem(placed(model.shared_out()), data, {name: family}, pace=_pace(len(logarithms)))


def _pace(readings: int) -> Pace:
    """The data decides a share of as many parameters as it has readings, so the last step moves each by little."""
    tolerance = _TOLERANCE * readings / 2
    return Pace(tolerance, 5 * tolerance, settled=8.0, sample=300, readings_per_iteration=40, eases_in=True)
