"""Each reading's relative error, as far as the file tells it."""

from typing import NamedTuple

import numpy as np

from invsolve.problem.resistivity.survey import ElectrodeSurvey


class Errors(NamedTuple):
    relative: np.ndarray | None  # None if the file says nothing of them
    source: str  # in words, such as "the file's"


def errors_of(survey: ElectrodeSurvey) -> Errors:
    return Errors(survey.rows["err"], "the file's") if "err" in survey.rows else Errors(None, "estimated")
