"""`invsolve design`."""

from pathlib import Path
from typing import Any

import click

from invsolve.cli import options
from invsolve.cli.runtime import prepare_jax
from invsolve.io.output import fresh_path


@click.command("design")
@click.argument("result", type=Path, metavar="RESULT.h5")
@click.option("--count", type=click.IntRange(1), default=3, metavar="N", help="How many sensors to place.")
@click.option("--candidates", type=Path, metavar="TABLE", help="Choose among its x, y[, z].  [default: the grid]")
@click.option("--forecast", type=Path, metavar="PROBLEM.toml", help="Aim at its predictions, and not at the unknowns.")
@options.backend
@options.device
@options.out("FILE.csv", "The positions.")
@options.quiet
def command(result: Path, out: Path | None, quiet: bool, **given: Any) -> None:
    """Say where new sensors would most reduce a fit's uncertainty. Writes a table and, beside it, a map."""
    prepare_jax(given["device"])
    from invsolve.api.design import design, design_files

    out = out or fresh_path("outputs", "design", ".csv")
    plan = design(result, out=out, **given)
    if not quiet:
        click.echo("sensor" + "".join(f"{name:>14}" for name in plan.sensors) + "   variance removed so far")
        for number, reduction in enumerate(plan.reduction):
            place = "".join(f" {round(values[number], 12):>z13.9g}" for values in plan.sensors.values())
            click.echo(f"{number + 1:>6}{place}   {reduction:.1%}")
        if plan.predicted_std is not None:
            now, later = plan.predicted_std[:, plan.predicted_std[0].argmax()]
            click.echo(f"the forecast's largest standard deviation would fall from {now:.3g} to {later:.3g}")
        click.echo(f"wrote {out} and {design_files(result, out)[1]}")
