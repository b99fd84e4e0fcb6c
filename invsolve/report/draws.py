"""The draws of chains as a result's arrays, intervals and warnings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from invsolve.inference.sampling.diagnostics import LEAST_ESS, MOST_RHAT, Chains
from invsolve.io.result import Result
from invsolve.priors.joint import JointPrior
from invsolve.problem.grid import active_cells
from invsolve.problem.problem import Problem, unknown_field, unknowns_of
from invsolve.report.estimates import in_own_units, on_the_grid, spread_arrays
from invsolve.status import Status

_QUANTILES = {"low": 0.025, "median": 0.5, "high": 0.975}
_GROUPS = ("posterior/", "sample_stats/")  # as ArviZ names them
_FEW_DIVERGENCES = 0.01  # of the transitions

_Arrays = dict[str, tuple[np.ndarray, tuple[str, ...]]]  # each with its axes


def without_spread(fit: Result) -> Result:
    """Less the error bars, intervals and draws that it had."""

    def is_kept(name: str) -> bool:
        return not (name == "sample" or name.startswith(_GROUPS) or name.endswith(("_std", "_samples", "_mean")))

    return replace(
        fit,
        arrays={name: values for name, values in fit.arrays.items() if is_kept(name)},
        dimensions={name: axes for name, axes in fit.dimensions.items() if is_kept(name)},
        summary={**fit.summary, **_intervals(fit.summary, {})},
    )


def with_draws(fit: Result, problem: Problem, prior: JointPrior, chains: Chains, count: int) -> Result:
    """The chains may hold a few more than `count` draws. The last of them are then in ArviZ's groups alone."""
    parameters = prior.clipped(chains.parameters)  # by rounding alone
    chain, draw = np.indices(parameters.shape[:2])
    is_counted = draw * len(parameters) + chain < count
    found = _fields(problem, prior, parameters[is_counted]) | _posterior(problem, prior, parameters)
    axes = "sample_stats/chain", "sample_stats/draw"
    found |= {f"sample_stats/{name}": (values, axes) for name, values in chains.statistics.items()}
    numbers = {
        (name, zone): in_own_units(name, values)
        for name, part in prior.space.split(parameters[is_counted]).items()
        if not (family := prior.families[name]).grid
        for zone, values in zip(map(str, family.zones or [""]), part.reshape(len(part), -1).T, strict=True)
    }
    return replace(
        fit,
        arrays={**fit.arrays, **{name: values for name, (values, _) in found.items()}},
        dimensions={**fit.dimensions, **{name: axes for name, (_, axes) in found.items() if axes}},
        summary={**fit.summary, **_intervals(fit.summary, numbers)},
    )


def about_the_chains(summary: Mapping[str, Any]) -> Iterator[str]:
    status, transitions = Status(summary["status"]), summary["draws"] * summary["thinning"]
    if status == Status.INTERRUPTED:
        yield f"the chains stopped short: {status.message}"
    if status == Status.UNMIXED:
        rhat = "undefined" if summary["rhat"] is None else f"{summary['rhat']:.3f}"
        yield (
            f"R-hat is {rhat} with {summary['ess']:.0f} effective draws, where at most {MOST_RHAT} and at least "
            f"{LEAST_ESS} are needed: {status.message}"
        )
    if failed := summary["failed_solves"]:
        yield (
            f"{failed:,} moves were rejected as a solve failed, so the draws leave out the fields that cannot be "
            "solved: give the prior bounds, or a smaller std"
        )
    if summary["divergences"] - failed > _FEW_DIVERGENCES * transitions:
        yield (
            f"{summary['divergences']:,} trajectories diverged, so the draws may miss a narrow part of the posterior: "
            "give the prior bounds, or a smaller std"
        )


def _fields(problem: Problem, prior: JointPrior, draws: np.ndarray) -> _Arrays:
    grid, found = problem.grid, _Arrays()
    for name, values in spread_arrays(problem, "samples", prior.space.unknowns(draws)).items():
        values, stem = np.where(active_cells(grid), values, np.nan), name.removesuffix("_samples")
        found[f"{stem}_mean"], found[f"{stem}_std"] = (values.mean(axis=0), grid.axes), (values.std(axis=0), grid.axes)
        found[name] = values, ("sample", *grid.axes)
    return found


def _posterior(problem: Problem, prior: JointPrior, parameters: np.ndarray) -> _Arrays:
    """As in the rest of a result, a field is in its own units unless it is θ."""
    grid, found, parts = problem.grid, _Arrays(), prior.space.split(parameters)
    for name in unknowns_of(problem):
        family, values, key = prior.families[name], parts[name], name
        lines = {} if family.zones is None else {f"{name}_zone": np.array(family.zones)}
        if family.grid:
            fields = on_the_grid(problem, family.partition.expanded(values), is_stack=True)
            values = np.where(active_cells(grid), fields, np.nan)
            lines = dict(zip(grid.axes, grid.coordinates, strict=True))
            key = "theta" if name == unknown_field(problem) else name
        axes = tuple(f"posterior/{axis}" for axis in ("chain", "draw", *lines))
        found[f"posterior/{key}"] = in_own_units(key, values), axes
        found |= {f"posterior/{axis}": (line, ()) for axis, line in lines.items()}
    return found


def _intervals(summary: Mapping[str, Any], draws: Mapping[tuple[str, str], np.ndarray]) -> dict[str, Any]:
    """`draws` are those of each number, by its name and its zone. Each `value` stays the fit's."""

    def entry(old: Mapping[str, Any], name: str, zone: str = "") -> dict[str, Any]:
        own = draws.get((name, zone))
        return {**old} | {key: None if own is None else np.quantile(own, q).item() for key, q in _QUANTILES.items()}

    estimates = {name: entry(old, name) for name, old in summary.get("estimates", {}).items()}
    zones = {
        name: {zone: entry(old, name, zone) for zone, old in own.items()}
        for name, own in summary.get("zones", {}).items()
    }
    return {key: entries for key, entries in {"estimates": estimates, "zones": zones}.items() if entries}
