"""`python -m benchmarks.peers [NAME …]` reruns those comparisons, or all, and redraws the chart of docs/performance.md.

A comparison is a module of this package whose `run()` returns a `Race`, listed in `COMPARISONS`.
"""

import importlib
import os
from pathlib import Path

import click

from benchmarks.peers import chart

COMPARISONS = ("gradient", "pumping", "tomography")
_CASES = os.environ.get("INVSOLVE_CASES")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(COMPARISONS))
@click.option(
    "--problem",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=Path(_CASES, "tomography", "problem.toml") if _CASES else None,
    help="The tomography problem, with true_theta.npy beside it.  [default: the one in INVSOLVE_CASES]",
)
def main(names: tuple[str, ...], problem: Path | None) -> None:
    if "tomography" in (names or COMPARISONS) and not (problem and problem.with_name("true_theta.npy").exists()):
        raise click.UsageError("tomography needs INVSOLVE_CASES, or a --problem with true_theta.npy beside it")
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="true")  # the peers run on the CPU, in float64
    for name in names or COMPARISONS:
        try:
            run = importlib.import_module(f"benchmarks.peers.{name}").run
            race = run(problem) if name == "tomography" else run()
        except ModuleNotFoundError as error:
            raise click.UsageError(f"{error}: pip install '.[peers]'") from error
        race.save(name)
        click.echo(f"{race.work}; {race.agreement}")
        for package in race.seconds:
            click.echo(f"  {package:12}{chart.describe(race, package)}")
    chart.redraw()


main()
