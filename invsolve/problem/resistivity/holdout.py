"""Which readings of a survey a fit uses."""

import re
from collections.abc import Collection

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.resistivity.survey import ElectrodeSurvey


def experiments_of(survey: ElectrodeSurvey) -> np.ndarray:
    """Each reading's pair of current electrodes, such as "3-4"."""
    return np.array([f"{a}-{b}" for a, b in survey.poles[:2].T + 1])


def used_readings(survey: ElectrodeSurvey, holdout: Collection[str]) -> np.ndarray:
    """A name is that of an experiment, the number of an electrode, or such as "5th" for every fifth reading."""
    experiments = experiments_of(survey)
    used = np.ones(len(experiments), bool)
    for name in holdout:
        if every := re.fullmatch(r"([1-9]\d{0,8})(?:st|nd|rd|th)", name.lower()):
            held = np.arange(1, len(used) + 1) % int(every[1]) == 0
        else:
            held = (experiments == name) | ((survey.poles + 1).astype(str) == name).any(axis=0)
        if not held.any():
            raise InputError(
                f"no reading has {name!r} to hold out: give a pair of current electrodes such as {experiments[0]}, "
                "the number of one electrode, or 5th for every fifth reading"
            )
        used &= ~held
    if not used.any():
        raise InputError(f"holding out {', '.join(holdout)} leaves no reading to fit")
    return used
