"""A result's summary, for people."""

from collections.abc import Mapping
from typing import Any

from invsolve.cli.auxiliary import describe_auxiliary

_SIGMA_SOURCES = {
    "given": "given",
    "differences": "estimated from the data's roughness",
    "residual": "estimated from the residual, so chi² tests nothing",
    "floor": "the least that the solver resolves",
}


def describe(summary: Mapping[str, Any]) -> str:
    if summary["model"] != "poisson":
        return describe_auxiliary(summary)

    def number(name: str, style: str = ".4g") -> str:
        return "not available" if summary[name] is None else format(summary[name], style)

    shape = " × ".join(map(str, summary["shape"]))
    solver = f"{summary['solver']} multigrid"
    if summary["sweeps"] is not None:
        distance = number("distance_from_converged", ".2%")
        solver = f"{summary['sweeps']} plain {summary['solver']} sweeps; their u is {distance} off the converged one"
    effort = f"{summary['steps']} {summary['optimizer']} steps, {number('seconds', '.1f')} s"
    lines = {
        "status": f"{summary['status']} after {effort}",
        "problem": f"{summary['unknown']} on {shape} points, from {summary['readings']:,} readings",
        "solver": solver,
        "ran on": f"{summary['backend']} backend, {summary['hardware']}, {summary['dtype']}",
        "cost": number("cost", ".6g"),
        "chi²": number("chi2"),
        "sigma": f"{number('sigma')} ({_SIGMA_SOURCES[summary['sigma_source']]})",
        "weight": f"{number('weight')} ({summary['weight_source']}; {number('freedom', '.0f')} degrees of freedom)",
    }
    if "relative_error" in summary:
        lines["relative error"] = number("relative_error", ".2%")
    return "\n".join(f"{name:<16}{text}" for name, text in lines.items())
