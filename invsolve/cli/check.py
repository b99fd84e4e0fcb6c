"""`invsolve check`."""

from pathlib import Path

import click

from invsolve.cli import options
from invsolve.cli.summary import tabulate
from invsolve.io.output import check_writable, fresh_path


@click.command()
@click.argument("path", type=Path, metavar="PROBLEM.toml | SURVEY")
@options.out("FILE.png", "The figure.")
@options.quiet
def check(path: Path, out: Path | None, quiet: bool) -> None:
    """Read and validate a problem, estimate its memory and draw its layout. Solves nothing."""
    from invsolve.errors import warn
    from invsolve.io.problem_file import load_problem
    from invsolve.plots.layout import plot_layout
    from invsolve.problem.problem import files
    from invsolve.problem.warnings import about_the_problem
    from invsolve.report.description import describe_problem

    problem, out = load_problem(path), out or fresh_path("outputs", "check", ".png")
    check_writable(out, [file.place for file in files(problem).values()])
    warn(*about_the_problem(problem))
    plot_layout(problem, out)
    if not quiet:
        click.echo(f"{tabulate(describe_problem(problem))}\nwrote {out}")
