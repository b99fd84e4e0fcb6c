"""`invsolve forward`."""

from pathlib import Path
from typing import Any

import click

from invsolve.cli import options
from invsolve.cli.runtime import prepare_devices, prepare_jax
from invsolve.cli.summary import report
from invsolve.io.output import fresh_path


@click.command()
@click.argument("problem", type=Path, metavar="PROBLEM.toml | SURVEY")
@click.option("--theta", type=Path, metavar="RESULT.h5", help="Take the unknowns, and a chosen grid, from this fit.")
@click.option(
    "--error-bars/--no-error-bars",
    default=True,
    help="Give each prediction its standard deviation, if the fit has any.",
)
@options.relaxation
@options.backend
@options.device
@options.devices
@options.dtype
@options.out("FILE.h5", "The result.")
@options.quiet
def forward(problem: Path, out: Path | None, quiet: bool, **given: Any) -> int:
    """Solve for u with known fields, and predict the readings."""
    given["devices"], silent = prepare_devices(given["devices"])
    prepare_jax(given["device"])
    from invsolve.api import forward

    out = out or fresh_path("outputs", "forward", ".h5")
    return report(forward.forward(problem, out=out, **given).summary, out, quiet or silent)
