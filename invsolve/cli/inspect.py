"""`invsolve inspect`."""

import json
from pathlib import Path

import click

from invsolve.cli.summary import describe


@click.command()
@click.argument("path", type=Path, metavar="RESULT.h5")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@click.option("--plot", type=Path, metavar="FILE", help="Draw the figure again, as .png, .pdf, .svg or .jpg.")
@click.option("--export", type=Path, metavar="FILE", help="Write the fields as .csv, .nc, .asc, .vtk, .vti or .vtr.")
@click.option(
    "--field", metavar="NAME", help="Export only this: theta, u:EXPERIMENT, ... readings, estimates, electrodes."
)
def inspect(path: Path, as_json: bool, plot: Path | None, export: Path | None, field: str | None) -> None:
    """Summarise a result file."""
    from invsolve.io.provenance import check_output_of
    from invsolve.io.result import load_result
    from invsolve.outputs import plot_result

    if field is not None and export is None:
        raise click.UsageError("--field chooses what --export writes: add --export FILE")
    result = load_result(path)
    for output in filter(None, (export, plot)):
        check_output_of(result, output, [path])
    if plot is not None:
        from invsolve.plots.figure import figure_format

        figure_format(plot)  # refused before the export is written
    if export is not None:
        from invsolve.io.export import export_result

        export_result(result, export, field)
    if plot is not None:
        plot_result(result, plot)
    if as_json:
        click.echo(json.dumps(result.summary, indent=2))
    else:
        notes = [f"{'warning':<16}{message}" for message in result.summary["warnings"]]
        click.echo("\n".join([describe(result.summary), *notes]))
