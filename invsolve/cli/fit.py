"""`invsolve fit`."""

import signal
from pathlib import Path
from typing import Any

import click

from invsolve.auxiliary import MODELS, OPTIONS, auxiliary_options
from invsolve.cli import options
from invsolve.cli.runtime import prepare_devices, prepare_jax
from invsolve.cli.summary import report
from invsolve.io.output import fresh_path
from invsolve.problem import choices
from invsolve.problem.options import DEFAULT_STEPS, Options
from invsolve.workflow.signals import handled_by

_MODEL_DATA = "; for ".join(f"{model}, {kind.data_help}" for model, kind in OPTIONS.items() if kind.data_help)


@click.command()
@click.argument("problem", type=Path, required=False, metavar="[PROBLEM.toml | SURVEY]")
@click.option(
    "--data",
    metavar="FILE",
    help="u at the interior nodes of the unit square, lowest y first, NaN for gaps: "
    ".npy, CSV or HDF5 (FILE:NAME picks a dataset). Without it the data is synthetic."
    + (f" For {_MODEL_DATA}." if _MODEL_DATA else ""),
)
@options.problem
@options.solver
@options.devices
@options.dtype
@click.option(
    "--optimizer",
    type=click.Choice(choices.POISSON_OPTIMIZERS),
    help="sgd has momentum.  [default: lbfgs for a field under the smooth prior, else gauss-newton]",
)
@click.option("--steps", type=int, default=DEFAULT_STEPS, help="The most steps to take.")
@click.option("--prior", type=click.Choice(choices.PRIORS), help="[default: matern for points, smooth for a field]")
@click.option("--weight", type=float, help="Weight of a smooth or tv prior.  [default: chosen from the data]")
@options.one_of("--loss", choices.LOSSES, "huber discounts outliers, and is the default for a survey.")
@click.option(
    "--holdout",
    multiple=True,
    metavar="EXPERIMENT",
    help="Leave it out, and predict it. May be repeated. In a survey: a pair such as 3-4, an electrode, or 5th.",
)
@click.option("--samples", type=int, default=0, metavar="N", help="Store N draws from the posterior.")
@options.one_of("--model", MODELS, "The forward model. The auxiliary ones have defaults of their own.")
@options.model_flags
@options.out("FILE.h5", "The result.")
@click.option("--start", type=Path, metavar="RESULT.h5", help="Begin from an earlier estimate, on any grid.")
@options.checkpoints
@options.quiet
def fit(
    problem: Path | None,
    out: Path | None,
    start: Path | None,
    resume: bool,
    checkpoint_every: float | None,
    quiet: bool,
    **given: Any,
) -> int:
    """Estimate the unknowns. Writes the result and, beside it, a figure."""
    given = options.typed(given)
    given["devices"], silent = prepare_devices(given.get("devices"))
    prepare_jax((auxiliary_options(given) or Options(**given)).device)
    # Both mean Ctrl-C to the command, even in the background of a script, where the shell has SIGINT ignored.
    with handled_by(signal.default_int_handler, [signal.SIGINT, signal.SIGTERM]):
        from invsolve.api.fit import fit_and_write
        from invsolve.workflow.checkpoints import Checkpoints

        fresh = fresh_path("outputs", "fit", ".h5")
        checkpoints, out = Checkpoints(out, fresh.parent, resume, checkpoint_every, quiet or silent), out or fresh
        result, written = fit_and_write(problem, given, start, out, checkpoints, quiet)
        return report(result.summary, out, quiet or not written)
