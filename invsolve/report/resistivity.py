"""A survey's part of a result: its readings in Ω·m, how well they agree, and how deep the section holds."""

from typing import Any

import numpy as np

from invsolve.problem.grid import active_cells, edges
from invsolve.problem.problem import Problem, survey_of
from invsolve.problem.resistivity.domain import sensed_depth
from invsolve.problem.resistivity.errors import errors_of
from invsolve.problem.resistivity.holdout import experiments_of

TRUSTED = 0.5  # of the prior's variance, that the data must remove
_DEEPEST = 0.75  # of the sensed depth: about the longest array's median depth of investigation
_MOST_LISTED = 20


def in_ohm_metres(
    columns: dict[str, np.ndarray], measured: tuple[np.ndarray, np.ndarray], predicted: Any
) -> dict[str, np.ndarray]:
    """The columns of /data, from those whose sigma is relative."""
    (observed, factor), error = measured, columns["sigma"]
    own = {"observed": observed, "predicted": np.asarray(predicted), "sigma": error * np.abs(observed)}
    return columns | own | {"error": error, "factor": factor}


def survey_summary(problem: Problem, columns: dict[str, np.ndarray], residuals: np.ndarray) -> dict[str, Any]:
    """`residuals` are in sigmas."""
    survey, observed, error = survey_of(problem), columns["observed"], columns["error"]
    assert survey and problem.data
    used, misses = columns.get("held_out", np.zeros(len(observed))) == 0, columns["predicted"] - observed

    def statistics(rows: np.ndarray) -> dict[str, Any]:
        relative = np.abs(misses / observed)[rows]
        sizes = {"rms": misses[rows], "relative_rms": relative}
        summary = {"readings": len(relative), "chi2": float(np.mean(residuals[rows] ** 2))}
        summary |= {name: float(np.sqrt(np.mean(values**2))) for name, values in sizes.items()}
        return summary | {"relative_median": float(np.median(relative))}

    summary = statistics(used) if survey.has_values else {"readings": len(used)}
    summary |= {"sigma": float(error[0]) if (error == error[0]).all() else None, "median_error": np.median(error)}
    summary |= {"electrodes": len(survey.electrodes), "experiments": len(np.unique(experiments_of(survey)))}
    summary |= {"error_source": "given" if problem.data.sigma else errors_of(survey).source}
    summary |= {"left_out": {reason: len(lines) for reason, lines in survey.left_out.items()}}
    if survey.has_values:
        touched = ((number, used & (survey.poles == number).any(axis=0)) for number in np.unique(survey.poles))
        entries = [{"electrode": n + 1, **statistics(rows)} for n, rows in touched if n >= 0 and rows.any()]
        summary["by_electrode"] = sorted(entries, key=lambda entry: -entry["relative_median"])[:_MOST_LISTED]
    return summary | ({} if used.all() else {"holdout": statistics(~used)})


def trusted_depth(problem: Problem, reduction: np.ndarray) -> float:
    """How far down from the ground the data removes half the prior's variance: the median over the middle half.

    Deeper than the arrays look, only the prior's own correlation could do that.
    """
    survey, grid = survey_of(problem), problem.grid
    assert survey
    ground = survey.spread.elevation(*np.meshgrid(*grid.coordinates[1:], indexing="ij")[::-1])
    is_trusted, levels = active_cells(grid) & (reduction >= TRUSTED), edges(grid)[0]
    depths = np.where(is_trusted.any(axis=0), ground - levels[is_trusted.argmax(axis=0)], 0)
    for axis, (centres, places) in enumerate(
        zip(grid.coordinates[1:], survey.spread.places[survey.spread.is_used].T[-2::-1], strict=True)
    ):
        first, last = np.abs(centres[:, None] - np.quantile(places, [0.25, 0.75])).argmin(axis=0)
        depths = depths.take(np.arange(first, last + 1), axis)
    return float(min(np.median(depths), survey.spread.depths.max() + _DEEPEST * sensed_depth(survey)))
