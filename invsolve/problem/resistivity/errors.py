"""Each reading's relative error, as far as the file tells it."""

from typing import NamedTuple

import numpy as np

from invsolve.problem.resistivity.survey import ElectrodeSurvey

LEAST_ERROR = 0.01  # for what no repeated reading shows: misplaced electrodes, and ground that the grid cannot draw
_LEAST_PAIRS = 10
_BAD_PAIR = 3  # standard deviations
_MEDIAN_OF_NORMAL = 0.6745  # of its absolute value
_FREEDOM = 4  # of the Student's t that judges an error model


class Errors(NamedTuple):
    relative: np.ndarray | None  # None if the file says nothing of them
    source: str  # in words, such as "the file's"


def errors_of(survey: ElectrodeSurvey) -> Errors:
    rows = survey.rows
    reciprocal, pairs = _reciprocal_errors(survey)
    if not pairs and "err" in rows:
        return Errors(rows["err"], "the file's")
    if not pairs and "deviation" not in rows:
        return Errors(None, "estimated")
    stacks = np.nan_to_num(rows.get("deviation", 0.0), posinf=1.0, neginf=1.0)
    relative = np.hypot(np.hypot(reciprocal, stacks), LEAST_ERROR)
    sources = [f"{pairs:,} reciprocal pairs"] * bool(pairs) + ["the stacks' scatter"] * ("deviation" in rows)
    source = f"from {', '.join(sources)} and a floor of {LEAST_ERROR:.0%}"
    if "err" in rows:
        return Errors(np.maximum(rows["err"], relative), f"the file's or, where larger, {source}")
    return Errors(relative, source)


def _reciprocal_errors(survey: ElectrodeSurvey) -> tuple[np.ndarray, int]:
    """With the count of the pairs. Both are zero unless there are enough."""
    none = np.zeros(len(survey.rows.lines)), 0
    if not survey.has_values:
        return none
    flat = survey.flat_factors
    resistances = survey.apparent(flat) / np.abs(survey.factors(flat))  # swapping A and B leaves their sign alone
    groups, is_swapped = _reciprocal_groups(survey.poles)
    cells, size = 2 * groups + is_swapped, 2 * groups.max() + 2
    counts = np.bincount(cells, minlength=size).reshape(-1, 2)
    paired = counts.all(axis=1)
    if paired.sum() < _LEAST_PAIRS:
        return none
    means = np.bincount(cells, resistances, size).reshape(-1, 2)[paired] / counts[paired]
    sizes = np.maximum(np.abs(means).mean(axis=1), np.finfo(float).tiny)
    scatter = np.zeros(len(counts))
    scatter[paired] = np.abs(means[:, 0] - means[:, 1]) / np.sqrt(2) / sizes  # of one reading
    proportional, knee = _error_model(sizes, scatter[paired])
    modelled = np.minimum(proportional * np.hypot(1, knee / resistances), 1)
    own = scatter[groups]
    return np.where(own > _BAD_PAIR * modelled, own, modelled), int(paired.sum())


def _reciprocal_groups(poles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Readings of the same two dipoles share a number. Which of them carries the current tells the two ways apart."""
    dipoles = np.sort(poles.reshape(2, 2, -1) + 1, axis=1)
    base = dipoles.max() + 1
    current, potential = dipoles[:, 0] * base + dipoles[:, 1]
    keys = np.minimum(current, potential) * base**2 + np.maximum(current, potential)
    return np.unique(keys, return_inverse=True)[1], current > potential


def _error_model(sizes: np.ndarray, scatter: np.ndarray) -> tuple[float, float]:
    """b and R₀ of the relative error b·√(1 + (R₀/R)²): proportional for a large resistance R, and fixed for a small."""
    knees = np.append(0, np.geomspace(sizes.min() / 3, sizes.max(), 40))[:, None]
    shapes = np.hypot(1, knees / sizes)
    scales = np.maximum(np.median(scatter / shapes, axis=1, keepdims=True) / _MEDIAN_OF_NORMAL, 1e-9)
    sigmas = scales * shapes
    best = np.sum(np.log(sigmas) + (_FREEDOM + 1) / 2 * np.log1p((scatter / sigmas) ** 2 / _FREEDOM), axis=1).argmin()
    return float(scales[best, 0]), float(knees[best, 0])
