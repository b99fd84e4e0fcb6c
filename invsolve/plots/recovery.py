"""The figure of a fit: truth where known, estimate, error, uncertainty, data, residual and loss."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.catalogue import picked
from invsolve.plots.colours import about_zero, sequential
from invsolve.plots.fields import describe_estimates, first_unknown, stored_as, unknown_fields
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map
from invsolve.problem.checks import describe_number, describe_shape


def plot(result: Result, path: Path | None) -> Figure:
    names = unknown_panels(result)
    if result.arrays.get("data/observed", np.empty(0)).ndim > 1:
        names += ["observed", "residuals"]
        if "theta_true" in result.arrays:  # the error says more, and a seventh panel would need a third row
            names = [name for name in names if name != "theta_std"]
    else:
        names += ["u"] * ("z" not in result.arrays) + ["predicted", "residuals"]
    last = "trace" if "sample_stats/lp" in result.arrays else "history"
    maps, charts = picked(result, [*names, "samples", "flows", last])
    notes = describe_estimates(result.summary)
    return draw_figure(stored_grid(result), _headline(result), maps, charts, path, notes=notes)


def unknown_panels(result: Result) -> list[str]:
    """The names of each unknown field, or of the mean of its draws, and after it of its uncertainty."""
    names = []
    for name in unknown_fields(result):
        estimate = mean if (mean := stored_as(result, name, "mean")) in result.arrays else name
        names += ["theta_true", estimate, "error"] if name == first_unknown(result) else [estimate]
        names.append(stored_as(result, name, "std"))
    return names


def estimate_maps(result: Result, name: str, estimate: np.ndarray, truth: Any) -> list[Map]:
    """Of an auxiliary model. Where the truth is known, it is drawn on the same scale, and so is the error."""
    if truth is None:
        return [Map(f"Estimated {name}", name, estimate, sequential(estimate))]
    shared, error, share = sequential(np.stack([estimate, truth])), estimate - truth, result.summary["relative_error"]
    return [
        Map(f"True {name}", name, truth, shared),
        Map(f"Estimated {name}", name, estimate, shared),
        Map(f"Error ({share:.2%} of the truth)", "estimate − truth", error, about_zero(error)),
    ]


def describe_effort(result: Result) -> str:
    summary = result.summary
    if summary.get("command") == "sample":
        rhat, ess = describe_number(summary["rhat"], ".3f"), describe_number(summary["ess"], ",.0f")
        return f"MCMC: {result.status} after {summary['draws']:,} draws, R-hat {rhat}, effective size {ess}"
    return f"{summary['optimizer']}: {result.status} after {summary['steps']} steps"


def _headline(result: Result) -> str:
    summary = result.summary
    model = f"{summary['sweeps']} {summary['solver']} sweeps" if summary["sweeps"] else f"{summary['solver']} multigrid"
    chi2 = "" if summary["chi2"] is None else f", χ² = {summary['chi2']:.3f}"
    subject = f"{(summary['unknown'] or 'parameter').capitalize()} recovery, {describe_shape(summary['shape'])}"
    title = result.settings["title"] or subject
    return f"{title}\n{model}, {describe_effort(result)}{chi2}"
