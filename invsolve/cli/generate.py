"""`invsolve generate`."""

from pathlib import Path
from typing import Any

import click

from invsolve.cli import options
from invsolve.cli.runtime import prepare_jax
from invsolve.io.output import fresh_path
from invsolve.problem.options import Options


@click.command()
@options.problem
@options.solver
@options.out("FILE.h5", "Where to write.", "data")
@options.quiet
def generate(out: Path | None, quiet: bool, **given: Any) -> None:
    """Write a synthetic θ and u_obs, for `fit --data`."""
    settings = Options(**given)
    prepare_jax(settings.device)
    from invsolve.api import fitting

    out = out or fresh_path("data", "synthetic", ".h5")
    fitting.generate(out, settings)
    if not quiet:
        click.echo(f"wrote {out}")
