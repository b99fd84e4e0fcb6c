"""`python -m benchmarks.peers [NAME …]` reruns those comparisons, or all, and redraws the README's chart.

A comparison is a module of this package whose `run()` returns a `Race`, listed in `COMPARISONS`.
"""

import importlib
import os
from pathlib import Path

import click

from benchmarks.peers import chart
from benchmarks.peers.race import recorded_races

COMPARISONS = ("gradient",)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(COMPARISONS))
def main(names: tuple[str, ...]) -> None:
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="true")  # the peers run on the CPU, in float64
    for name in names or COMPARISONS:
        try:
            race = importlib.import_module(f"benchmarks.peers.{name}").run()
        except ModuleNotFoundError as error:
            raise click.UsageError(f"{error}: pip install '.[peers]'") from error
        race.save(name)
        click.echo(f"{race.work}; {race.agreement}")
        for package in race.seconds:
            click.echo(f"  {package:12}{chart.describe(race, package)}")
    chart.draw(recorded_races()).savefig(Path(__file__).parents[2] / "docs" / "peers.png", dpi=110)


main()
