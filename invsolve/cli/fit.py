"""`invsolve fit`."""

from pathlib import Path
from typing import Any

import click

from invsolve.cli import auxiliary, options
from invsolve.cli.runtime import prepare_jax
from invsolve.cli.summary import describe
from invsolve.io.output import fresh_path
from invsolve.problem import choices
from invsolve.problem.auxiliary import auxiliary_options
from invsolve.problem.options import DEFAULT_STEPS, Options

_NOT_CONVERGED = 3


@click.command()
@click.option(
    "--data",
    metavar="FILE",
    help="u at the interior nodes of the unit square, lowest y first, NaN for gaps: "
    ".npy, CSV or HDF5 (FILE:NAME picks a dataset). Without it the data is synthetic. "
    "For cubic, the arrays out and A; for gamma, the samples.",
)
@options.problem
@options.solver
@options.dtype
@options.one_of("--optimizer", choices.OPTIMIZERS, "sgd has momentum.")
@click.option("--steps", type=int, default=DEFAULT_STEPS, help="The most steps to take.")
@click.option("--weight", type=float, help="Weight of the smoothness penalty.  [default: chosen from the data]")
@options.one_of("--model", choices.MODELS, "The forward model. The auxiliary ones have defaults of their own.")
@auxiliary.fit_options
@click.option("--out", type=Path, metavar="FILE.h5", help="The result.  [default: a new file under outputs/]")
@options.quiet
def fit(out: Path | None, quiet: bool, **given: Any) -> int:
    """Recover θ. Writes the result and, beside it, a figure."""
    given = auxiliary.typed(given)
    prepare_jax((auxiliary_options(given) or Options(**given)).device)
    from invsolve.api import fitting

    out = out or fresh_path("outputs", "fit", ".h5")
    result = fitting.fit(out=out, quiet=quiet, **given)
    if not quiet:
        click.echo(f"{describe(result.summary)}\nwrote {out} and {out.with_suffix('.png')}")
    return 0 if result.status == "converged" else _NOT_CONVERGED
