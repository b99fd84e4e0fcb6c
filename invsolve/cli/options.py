"""Options that several commands share."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from invsolve.auxiliary import OPTIONS
from invsolve.problem import choices
from invsolve.problem.options import DEFAULT_N, DEFAULT_NOISE

Decorator = Callable[[Any], Any]


def one_of(name: str, values: Sequence[str], text: str) -> Decorator:
    return click.option(name, type=click.Choice(values), default=values[0], help=text)


def together(*options: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def out(metavar: str, text: str, folder: str = "outputs") -> Decorator:
    text = f"{text}  [default: a new name under {folder}/]"
    return click.option("--out", type=_file_name, metavar=metavar, help=text)


def _file_name(value: str) -> Path:
    """`Path` would drop the slash that says a folder was meant."""
    if value.endswith(("/", os.sep)):
        raise click.BadParameter(f"{value} is a folder: add the name of a file")
    return Path(value)


def number_or_file(_context: click.Context, _option: click.Parameter, value: str | None) -> float | str | None:
    try:
        return None if value is None else float(value)
    except ValueError:
        return value


def _count_or_all(_context: click.Context, _option: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value == "all":
        return value
    if not value.isdecimal() or int(value) < 1:
        raise click.BadParameter(f"{value!r} is neither a positive whole number nor 'all'.")
    return int(value)


def _model_flag(model: str, option: Field[Any]) -> Decorator:
    name, text, among = f"--{option.name.replace('_', '-')}", option.metadata["help"], option.metadata["choices"]
    if option.default is None:
        return click.option(name, metavar="VALUE|FILE", callback=number_or_file, help=f"{model}: {text}")
    kind = click.Choice(among) if among else option.type
    return click.option(name, type=kind, help=f"{model}: {text}  [default: {option.default}]")


def typed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user gave. The command's own defaults are the Poisson model's."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}


model_flags = together(*(_model_flag(model, option) for model, kind in OPTIONS.items() for option in kind.flags()))
seed = click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="INTEGER", help="Random seed.")
device = one_of("--device", choices.DEVICES, "auto takes a GPU, unless the problem is too small to repay starting it.")
devices = click.option(
    "--devices",
    metavar="N|all",
    callback=_count_or_all,
    help="Split the experiments and sensors across N devices, counted over all processes.  "
    "[default: 1; all under srun or mpirun]",
)
dtype = one_of("--dtype", choices.DTYPES, "Precision of the solves.")
checkpoints = together(
    click.option("--resume", is_flag=True, help="Go on from the checkpoint of this same command, if there is one."),
    click.option("--checkpoint-every", type=float, metavar="SECONDS", help="[default: 5, or longer for a large state]"),
)
quiet = click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")

problem = together(
    click.option(
        "--unknown",
        type=click.Choice(choices.UNKNOWNS),
        help=f"θ is f, or ln κ.  [default: {choices.UNKNOWNS[0]}]",
    ),
    click.option(
        "--source",
        metavar="VALUE|FILE",
        callback=number_or_file,
        help="The known f, with --unknown coefficient.  [default: 1]",
    ),
    click.option("--n", type=int, help=f"Synthetic data: the grid is n × n.  [default: {DEFAULT_N}]"),
    click.option(
        "--generator",
        type=click.Choice(choices.GENERATORS),
        help=f"Synthetic data: the kind of true θ.  [default: {choices.GENERATORS[0]}]",
    ),
    click.option("--noise", type=float, help=f"Synthetic data: a fraction of u's RMS.  [default: {DEFAULT_NOISE}]"),
    seed,
)
relaxation = one_of("--solver", choices.SOLVERS, "The relaxation, used as the multigrid smoother.")
backend = one_of("--backend", choices.BACKENDS, "Plain JAX or native kernels; auto takes the faster.")
solver = together(
    relaxation,
    click.option("--sweeps", type=int, metavar="K", help="Use exactly K plain sweeps, not the converged solve."),
    backend,
    device,
)
