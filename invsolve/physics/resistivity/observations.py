"""A survey's readings as a fit takes them: on a logarithmic scale, so that their errors are relative."""

from collections.abc import Collection

import numpy as np

from invsolve.inference.estimate import Observations
from invsolve.physics.resistivity.from_problem import calibration_of
from invsolve.problem.problem import Problem, survey_of
from invsolve.problem.resistivity.errors import errors_of
from invsolve.problem.resistivity.holdout import used_readings

_KNEE = 0.02  # of each measured value. Below it the scale is linear, and passes through zero


def measured(problem: Problem, backend: str) -> tuple[np.ndarray, np.ndarray]:
    """The apparent resistivities, and their geometric factors."""
    survey, true = survey_of(problem), 1 / calibration_of(problem, backend).true
    assert survey
    return survey.apparent(true), survey.factors(true)


def knee_of(apparent: np.ndarray) -> np.ndarray:
    return _KNEE * np.abs(apparent)


def relative_observations(problem: Problem, apparent: np.ndarray, holdout: Collection[str] = ()) -> Observations:
    """A file's errors are often only the instrument's, so they may grow. A stated sigma may not."""
    survey, stated = survey_of(problem), problem.data and problem.data.sigma
    assert survey
    sigma = np.full(len(apparent), stated) if stated else errors_of(survey).relative
    value, used = np.arcsinh(apparent / knee_of(apparent)), used_readings(survey, holdout)
    return Observations(value, sigma, used, may_grow=sigma is not None and not stated)
