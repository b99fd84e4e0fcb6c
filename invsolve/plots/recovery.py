"""The figure of a fit: truth where known, estimate, error, uncertainty, data, residual and loss."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.charts import draw_agreement, draw_history, draw_residuals
from invsolve.plots.fields import describe_estimates, fitted_symbol, unknown_fields, unknown_maps
from invsolve.plots.figure import Map, Marks, about_zero, draw_figure, sequential, suited
from invsolve.plots.marks import stored_marks
from invsolve.problem.checks import describe_shape


def plot(result: Result, path: Path) -> None:
    arrays, observed = result.arrays, result.arrays["data/observed"]
    maps = _theta_maps(result) + unknown_maps(result, without=[result.summary["unknown"]])
    charts: list[Any] = [draw_history]
    if observed.ndim == 1:
        charts = [draw_agreement, draw_residuals, *charts]
        if "z" not in arrays:
            maps.append(solution_map(result))
    else:
        residual = (arrays["data/predicted"] - observed) / arrays["data/sigma"]
        title = "Observed u (grey: none)" if np.isnan(observed).any() else "Observed u"
        maps.append(Map(title, "u", observed, suited(observed)))
        maps.append(Map("Data residual", "(predicted − observed) / σ", residual, about_zero(residual)))
    charts, notes = [partial(chart, result) for chart in charts], describe_estimates(result.summary)
    draw_figure(stored_grid(result), _headline(result), maps, charts, path, notes=notes)


def _theta_maps(result: Result) -> list[Map]:
    if result.summary["unknown"] not in unknown_fields(result):
        return []
    arrays, name, marks = result.arrays, fitted_symbol(result, result.summary["unknown"]), stored_marks(result)
    # Zero is no special value of ln κ.
    colours = suited if name == "f" else sequential
    maps = estimate_maps(result, name, result.theta, arrays.get("theta_true"), colours, marks)
    if (std := arrays.get("theta_std")) is not None:
        maps.append(Map("Posterior standard deviation", f"std of {name}", std, sequential(std, "magma"), marks))
    return maps


def estimate_maps(
    result: Result, name: str, estimate: np.ndarray, truth: Any, colours: Any = sequential, marks: Sequence[Marks] = ()
) -> list[Map]:
    """Where the truth is known, it is drawn on the same scale, and so is the error."""
    if truth is None:
        return [Map(f"Estimated {name}", name, estimate, colours(estimate), marks)]
    shared, error, share = colours(np.stack([estimate, truth])), estimate - truth, result.summary["relative_error"]
    return [
        Map(f"True {name}", name, truth, shared),
        Map(f"Estimated {name}", name, estimate, shared, marks),
        Map(f"Error ({share:.2%} of the truth)", "estimate − truth", error, about_zero(error)),
    ]


def describe_effort(result: Result) -> str:
    return f"{result.summary['optimizer']}: {result.status} after {result.summary['steps']} steps"


def solution_map(result: Result, number: int = 0) -> Map:
    u, title, name = result.arrays["u"], "u", None
    if "experiment" in result.arrays:
        name = str(result.arrays["experiment"][number])
        u, title = u[number], f"u in {name[:20]}"
    if "data/time" in result.arrays:
        title += ", at the end"
    return Map(title, "u", u, suited(u), stored_marks(result, name))


def _headline(result: Result) -> str:
    summary = result.summary
    model = f"{summary['sweeps']} {summary['solver']} sweeps" if summary["sweeps"] else f"{summary['solver']} multigrid"
    chi2 = "" if summary["chi2"] is None else f", χ² = {summary['chi2']:.3f}"
    subject = f"{(summary['unknown'] or 'parameter').capitalize()} recovery, {describe_shape(summary['shape'])}"
    title = result.settings["title"] or subject
    return f"{title}\n{model}, {describe_effort(result)}{chi2}"
