"""The auxiliary models' part of the commands: their options, and their summary."""

from collections.abc import Mapping
from typing import Any

import click
from click.core import ParameterSource

from invsolve.cli.options import number_or_file, together
from invsolve.problem.auxiliary import FORMS, SAMPLERS, WEIGHTINGS, FlowOptions
from invsolve.problem.checks import describe_shape


def _option(name: str, text: str, default: object, **details: Any) -> Any:
    return click.option(name, help=f"{text}  [default: {default}]", **details)


fit_options = together(
    _option("--factor", "cubic: A, with --data.", "the data file's A", metavar="VALUE|FILE", callback=number_or_file),
    _option("--form", "epidemic: c = C·exp(−Iφ), or C − Iφ.", FORMS[0], type=click.Choice(FORMS)),
    _option("--weighting", "flow: how the losses are weighed.", WEIGHTINGS[0], type=click.Choice(WEIGHTINGS)),
    _option("--alpha", "flow: fixed weight of the physics; the data has 1 − α.", FlowOptions.alpha, type=float),
    _option("--adapt-every", "flow: steps between changes of the weights.", FlowOptions.adapt_every, type=int),
    _option("--sampler", "flow: the collocation points.", SAMPLERS[0], type=click.Choice(SAMPLERS)),
    _option("--depth", "flow: hidden layers of each network.", FlowOptions.depth, type=int),
    _option("--width", "flow: units in each hidden layer.", FlowOptions.width, type=int),
)


def typed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user gave. The command's own defaults are the Poisson model's."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}


def describe_auxiliary(summary: Mapping[str, Any]) -> str:
    def number(name: str, style: str = ".4g") -> str:
        return "not available" if summary[name] is None else format(summary[name], style)

    def each(name: str, style: str) -> str:
        return ", ".join(f"{key} {value:{style}}" for key, value in summary[name].items())

    model, measure = summary["model"], ""
    if model == "cubic":
        lines = {"problem": f"p on {describe_shape(summary['shape'])} cells, from {summary['readings']:,} readings"}
    elif model == "gamma":
        lines = {"problem": f"k and θ from {summary['readings']:,} samples"}
        lines |= {name: f"{number(name, '.7g')} ± {number(f'{name}_std', '.2g')}" for name in ("k", "theta")}
    elif model == "epidemic":
        residuals = f"Euler {number('euler_rms', '.2g')}, Bellman {number('bellman_rms', '.2g')}"
        lines = {"problem": f"the policy in the {summary['form']} form, on {summary['points']:,} states"}
        lines["residuals"] = f"{residuals} (RMS on fresh states)"
        measure = " (RMS of the policy, against the solution on a grid)"
    else:
        points = f"{summary['points']:,} {summary['sampler']} points"
        lines = {
            "problem": f"the pressure, from {summary['readings']:,} readings of eight other fields",
            "training": f"{summary['weighting']} weights, {points}, depth {summary['depth']}, width {summary['width']}",
            "residuals": each("residuals", ".2g"),
            "chi²": number("chi2"),
            "field errors": each("field_errors", ".2%"),
        }
        measure = " (the pressure, means removed)"
    if "relative_error" in summary:
        lines["relative error"] = number("relative_error", ".2%") + measure
    effort = f"{summary['steps']} {summary['optimizer']} steps, {number('seconds', '.1f')} s"
    lines = {
        "status": f"{summary['status']} after {effort}",
        "model": model,
        "ran on": f"{summary['backend']} backend, {summary['hardware']}, {summary['dtype']}",
        "cost": number("cost", ".6g"),
        **lines,
    }
    return "\n".join(f"{name:<16}{text}" for name, text in lines.items())
