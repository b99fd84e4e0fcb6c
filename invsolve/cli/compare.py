"""`invsolve compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from invsolve.auxiliary import MODELS, auxiliary_options
from invsolve.cli import options
from invsolve.cli.runtime import prepare_jax
from invsolve.io.output import check_writable, fresh_path
from invsolve.problem import choices
from invsolve.problem.checks import require_positive


def _sizes(_context: click.Context, _option: click.Parameter, text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) > 1 for part in parts):
        raise click.BadParameter(f"{text!r} is not a list of sizes above 1, such as 32,64,128")
    return sorted({int(part) for part in parts})


@click.command()
@click.option(
    "--sizes", default="32,64,128,256,512,1024", callback=_sizes, metavar="N,N,…", help="The grids are n × n."
)
@click.option("--budget", default=5.0, metavar="SECONDS", help="A series stops once one gradient takes longer.")
@click.option("--sweeps", type=click.IntRange(1), default=100, metavar="K", help="Sweeps in each call.")
@click.option("--solver", type=click.Choice(choices.SOLVERS), multiple=True, help="Only this one; may be repeated.")
@options.one_of("--backend", choices.BACKENDS, "Only this one beside the plain program; auto means both.")
@options.one_of("--model", MODELS, "An auxiliary model has its own sizes, and runs on CPU and GPU.")
@options.device
@options.dtype
@options.seed
@options.out("STEM", "Writes STEM.csv and STEM.png.")
@options.quiet
def compare(out: Path | None, solver: Sequence[str], quiet: bool, **given: Any) -> None:
    """Time each solver and backend against plain JAX."""
    require_positive("budget", given["budget"])
    typed = options.typed(given | {"solver": solver})
    sizes, _ = typed.pop("sizes", None), typed.pop("budget", None)
    model_options = auxiliary_options(typed)
    del given["model"]
    stem = out or fresh_path("outputs", "compare", "")
    stem = stem.with_suffix("") if stem.suffix in (".csv", ".png") else stem
    csv_path, figure_path = Path(f"{stem}.csv"), Path(f"{stem}.png")
    check_writable(csv_path)
    check_writable(figure_path)
    prepare_jax(given["device"], cache_code=False)  # compile times are part of the table
    failed = []
    if model_options:
        from invsolve.auxiliary.compare import compare_model

        compare_model(model_options, sizes, given["budget"], csv_path, figure_path, quiet)
    else:
        from invsolve.compare.comparison import compare_solvers

        solvers = list(dict.fromkeys(solver)) or choices.SOLVERS
        failed = compare_solvers(solvers, csv_path, figure_path, quiet=quiet, **given)
    if not quiet:
        click.echo(f"wrote {csv_path} and {figure_path}")
    if failed:
        raise click.ClickException(f"the gradient disagrees with finite differences for {', '.join(failed)}")
