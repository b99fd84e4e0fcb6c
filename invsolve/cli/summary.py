"""A result's summary, for people."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import click

from invsolve.auxiliary import module_of
from invsolve.cli.chains import chain_lines
from invsolve.cli.predictions import Lines, Summary, budget_lines, describe_place, forecast_lines, further_lines
from invsolve.io.estimates import aquifer_terms, describe_interval, intervals
from invsolve.io.output import figure_beside
from invsolve.problem.checks import describe_number, describe_shape, listed

_EXIT_STATUS, _NOT_CONVERGED = {"converged": 0, "interrupted": 130}, 3
_SIGMA_SOURCES = {
    "given": "given",
    "differences": "estimated from the data's roughness",
    "residual": "estimated from the residual, so chi² tests nothing",
    "likelihood": "estimated with the prior, so chi² tests nothing",
    "floor": "the least that the solver resolves",
}
_ERROR_NOTES = {"grown": ", scaled up to match the misfit", "floor": ", at their floor"}


def report(summary: Summary, out: Path, quiet: bool) -> int:
    """Say what a command wrote, and return its exit status."""
    if not quiet:
        click.echo(f"{describe(summary)}\nwrote {out} and {figure_beside(out)}")
    return _EXIT_STATUS.get(summary["status"], _NOT_CONVERGED)


def describe(summary: Summary) -> str:
    if summary["model"] != "poisson":
        return tabulate(_auxiliary(summary))
    if summary.get("command") == "sample":
        return tabulate([*chain_lines(summary), _ran_on(summary), *_estimates(summary), *_meaning(summary)])
    if "electrodes" in summary:
        table = tabulate(_survey(summary))
    else:
        own = (_forward, forecast_lines) if summary.get("command") == "forward" else (_fit, _estimates)
        table = tabulate(
            line for part in (*own, further_lines, budget_lines, _meaning, _unused) for line in part(summary)
        )
    if not summary.get("chosen") or "weight_source" in summary:
        return table
    heading = f"Chosen from the data: {', '.join(summary['chosen'])}. To keep them, put in the problem file:"
    note = "\nThe error bars would then take that prior as certain, and be narrower.\n" * ("averaged_priors" in summary)
    return f"{table}\n\n{heading}\n\n{summary['prior_toml']}\n{note}"


def tabulate(lines: Iterable[tuple[str, str]]) -> str:
    """Control characters in users' labels are not passed on to the terminal."""
    return "\n".join(f"{name:<15} {''.join(c if c.isprintable() else ' ' for c in text)}" for name, text in lines)


def _ran_on(summary: Summary) -> tuple[str, str]:
    devices, processes = summary.get("devices", 1), summary.get("processes", 1)
    hardware = f"{devices} × {summary['hardware']}" if devices > 1 else summary["hardware"]
    if processes > 1:
        hardware += f" in {processes} processes"
    reason = f"; the {summary['device'].upper()}, as {summary['device_reason']}" if summary.get("device_reason") else ""
    return "ran on", f"{summary['backend']} backend, {hardware}, {summary['dtype']}{reason}"


def _solver(summary: Summary) -> str:
    count = summary.get("fallback_solves")
    fallback = f"; {count:,} solve(s) fell back to algebraic multigrid, which is slower" if count else ""
    shifts = f", with {summary['shifts']} shifts for time" if summary.get("shifts") else ""
    shifts += f", with {summary['wavenumbers']} wavenumbers across the line" if summary.get("wavenumbers") else ""
    method = "block elimination" if summary.get("direct_solve") else f"{summary['solver']} multigrid"
    return method + shifts + fallback


def _grid(summary: Summary) -> Lines:
    if summary.get("grid"):
        yield "grid", summary["grid"].removeprefix("chosen: ")


def _estimates(summary: Summary) -> Lines:
    for interval in intervals(summary):
        yield interval.name, (f"zone {interval.zone}: " if interval.zone else "") + describe_interval(interval)


def _meaning(summary: Summary) -> Lines:
    """Specific storage given for storativity is a common slip."""
    terms, dimensions = aquifer_terms(summary), len(summary["shape"])
    coefficient, storage = (" ".join(terms[name]) for name in ("coefficient", "storage"))
    if summary.get("shifts"):
        yield "meaning", f"in {dimensions}D, coefficient is the {coefficient}, and storage the {storage}"
    elif any(interval.name == "coefficient" for interval in intervals(summary)):
        yield "meaning", f"for an aquifer in {dimensions}D, coefficient is the {coefficient}"


def _unknowns(summary: Summary) -> str:
    """Such as "coefficient, storage and skin"."""
    groups = (summary.get(key, {}) for key in ("priors", "zones", "estimates"))
    *others, last = filter(None, dict.fromkeys([summary["unknown"], *chain(*groups)]))
    return f"{', '.join(others)} and {last}" if others else last


def _unused(summary: Summary) -> Lines:
    for key, headers in summary.get("unused_columns", {}).items():
        yield "not used", f"in {key}: {listed(list(map(repr, headers)), 20)}"


def _size(summary: Summary) -> str:
    return "the chosen grid" if summary.get("grid") else f"{describe_shape(summary['shape'])} points"


def _experiments(summary: Summary) -> str:
    count = summary["experiments"] - len(summary.get("holdout", {}).get("experiments", ()))
    return f" in {count} experiments" if count > 1 else ""


def _status(summary: Summary) -> str:
    return f"{summary['status']} after {summary['steps']} {summary['optimizer']} steps, {summary['seconds']:.1f} s"


def _auxiliary(summary: Summary) -> Lines:
    own = module_of(summary["model"]).describe(summary)
    if "relative_error" in summary:
        own.setdefault("relative error", describe_number(summary["relative_error"], ".2%"))
    yield "status", _status(summary)
    yield "model", summary["model"]
    yield _ran_on(summary)
    yield "cost", describe_number(summary["cost"], ".6g")
    yield from own.items()


def _forward(summary: Summary) -> Lines:
    effort = f"{summary['iterations']} iterations, {summary['seconds']:.1f} s"
    residual = describe_number(summary["residual"], ".2g")
    yield "status", f"{summary['status']} after {effort}; relative residual {residual}"
    yield "problem", f"u on {_size(summary)}{_experiments(summary)}, read {summary['readings']:,} times"
    yield from _grid(summary)
    yield "solver", _solver(summary)
    yield _ran_on(summary)
    if "rms" in summary:
        yield "misfit", f"RMS {describe_number(summary['rms'])}, chi² {describe_number(summary['chi2'])}"


def _fit(summary: Summary) -> Lines:
    solver = _solver(summary)
    if summary["sweeps"] is not None:
        distance = describe_number(summary["distance_from_converged"], ".2%")
        solver = f"{summary['sweeps']} plain {summary['solver']} sweeps; their u is {distance} off the converged one"
    readings = f"{summary['readings']:,} readings{_experiments(summary)}"
    yield "status", _status(summary) + (" (matrix-free)" if summary.get("matrix_free") else "")
    yield "problem", f"{_unknowns(summary)} on {_size(summary)}, from {readings}"
    yield from _grid(summary)
    yield "solver", solver
    yield _ran_on(summary)
    yield "cost", describe_number(summary["cost"], ".6g") + (" (Huber)" if summary.get("loss") == "huber" else "")
    yield "chi²", describe_number(summary["chi2"])
    if "rms" in summary:
        yield "RMS error", describe_number(summary["rms"])
    sigma = "one a reading" if summary["sigma"] is None else describe_number(summary["sigma"])
    yield "sigma", f"{sigma} ({_SIGMA_SOURCES[summary['sigma_source']]})"
    if summary.get("series_sigma") is not None:
        yield "shared error", f"{describe_number(summary['series_sigma'])}, among the readings of one well in one test"
    if "weight_source" in summary:
        yield "weight", f"{describe_number(summary['weight'])} ({summary['weight_source']}; {_freedom(summary)})"
        if summary.get("uncertainty") == "laplace":
            yield "uncertainty", "Laplace approximation, in /theta_std"
    else:
        yield from _posterior(summary)
        yield from _evidence(summary)
    if "relative_error" in summary:
        yield "relative error", describe_number(summary["relative_error"], ".2%")


def _freedom(summary: Summary) -> str:
    shared = ", with those of the shared error" if summary.get("series_sigma") else ""
    return f"{describe_number(summary['freedom'], '.0f')} degrees of freedom{shared}"


def _posterior(summary: Summary) -> Lines:
    further = (f", {prior['kind']} for {name}" for name, prior in summary.get("priors", {}).items())
    kind = summary["prior"]["kind"] + "".join(further)
    yield "prior", kind if summary["freedom"] is None else f"{kind}; the data decides {_freedom(summary)}"
    stored = [] if summary["unknown"] in (None, *summary.get("estimates", {})) else ["theta"]
    stds = ", ".join(f"/{name}_std" for name in [*stored, *summary.get("priors", {})])
    where = stds and f", in {stds}"
    how = f" of rank {summary['rank']:,}" if "rank" in summary else ""
    how += ", averaged over the plausible priors" * ("averaged_priors" in summary)
    yield "uncertainty", summary["uncertainty"].replace("laplace", f"Laplace approximation{how}{where}")
    if summary.get("on_bounds"):
        yield "bounds", f"{summary['on_bounds']:,} values lie on one"


def _survey(summary: Summary) -> Lines:
    is_fit, left_out = summary.get("command") != "forward", sum(summary["left_out"].values())
    yield "status", _status(summary) if is_fit else f"{summary['status']} after {summary['seconds']:.1f} s"
    counts = f"{summary['readings']:,} readings on {summary['electrodes']:,} electrodes"
    yield "survey", counts + f"; {left_out:,} more are left out" * bool(left_out)
    yield from _grid(summary)
    yield "solver", _solver(summary)
    yield _ran_on(summary)
    if "relative_rms" in summary:
        yield "misfit", _relative_misfit(summary)
        worst = (f"{entry['electrode']} ({entry['relative_median']:.1%})" for entry in summary["by_electrode"][:3])
        yield "worst fitted", f"electrodes {', '.join(worst)}, by the median misfit of their readings"
    if is_fit:
        note = _ERROR_NOTES.get(summary["sigma_source"], "")
        yield "errors", f"median {summary['median_error']:.2%} ({summary['error_source']}{note})"
        yield from ((name, f"{text}, in S/m") for name, text in _estimates(summary))
        yield from _posterior(summary)
    if "trusted_depth" in summary:
        depth = f"{summary['trusted_depth']:.3g} m under the middle of the survey"
        yield "trusted depth", f"{depth}: down to there, the data removes half the prior's variance"
    if held := summary.get("holdout"):
        yield "held out", f"{', '.join(held['experiments'])}: {held['readings']:,} readings, {_relative_misfit(held)}"


def _relative_misfit(entry: Summary) -> str:
    sizes = (describe_number(entry[key], ".2%") for key in ("relative_rms", "relative_median"))
    return "RMS {}, median {}, ".format(*sizes) + f"chi² {describe_number(entry['chi2'])}"


def _evidence(summary: Summary) -> Lines:
    fitted = [entry for entry in summary.get("by_experiment", ()) if not entry["held_out"] and entry["chi2"]]
    if len(fitted) > 1:
        worst = sorted(fitted, key=lambda entry: -entry["chi2"])[:3]
        yield "worst tests", ", ".join(f"{entry['experiment']} (chi² {entry['chi2']:.3g})" for entry in worst)
    if sensors := [entry for entry in summary.get("by_sensor", ()) if entry["chi2"]][:3]:
        yield "worst sensors", ", ".join(f"{describe_place(entry)} (chi² {entry['chi2']:.3g})" for entry in sensors)
    if held := summary.get("holdout"):
        quality = f"RMS error {describe_number(held['rms'])}, chi² {describe_number(held['chi2'])}"
        if "predictive_chi2" in held:
            quality += f" ({describe_number(held['predictive_chi2'], '.3g')} allowing for the estimate's uncertainty)"
        yield "held out", f"{', '.join(held['experiments'])}: {held['readings']:,} readings predicted with {quality}"
