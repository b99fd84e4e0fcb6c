"""`invsolve inspect`."""

import json
from pathlib import Path

import click

from invsolve.cli.summary import describe


@click.command()
@click.argument("path", type=Path, metavar="RESULT.h5")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@click.option("--plot", type=Path, metavar="FILE", help="Draw the figure again, as .png, .pdf, .svg or .jpg.")
@click.option("--panel", metavar="NAME", help="Draw only this: coefficient, theta_std, u, u:EXPERIMENT, predicted, ...")
@click.option("--title", metavar="TEXT", help="Head the figure with this, in place of the problem's title.")
@click.option(
    "--export", type=Path, metavar="FILE", help="Write the fields as .csv, .nc, .tif, .asc, .vtk, .vti or .vtr."
)
@click.option(
    "--field", metavar="NAME", help="Export only this: theta, u:EXPERIMENT, ... readings, estimates, electrodes."
)
def inspect(
    path: Path,
    as_json: bool,
    plot: Path | None,
    panel: str | None,
    title: str | None,
    export: Path | None,
    field: str | None,
) -> None:
    """Summarise a result file."""
    from invsolve.io.provenance import check_output_of
    from invsolve.io.result import load_result

    if field is not None and export is None:
        raise click.UsageError("--field chooses what --export writes: add --export FILE, or draw one with --panel")
    if plot is None and (panel, title) != (None, None):
        raise click.UsageError("--panel and --title choose what --plot draws: add --plot FILE")
    result = load_result(path)
    for output in filter(None, (export, plot)):
        check_output_of(result, output, [path])
    if plot is not None:
        from invsolve.api.plot import plot as draw
        from invsolve.plots.figure import figure_format

        figure_format(plot)  # refused before the export is written, and so is a wrong panel
        if export is not None and (panel, title) != (None, None):
            draw(result, panel=panel, title=title)
    if export is not None:
        from invsolve.io.export import export_result

        export_result(result, export, field)
    if plot is not None:
        draw(result, panel=panel, title=title, out=plot)
    if as_json:
        click.echo(json.dumps(result.summary, indent=2))
    else:
        notes = [f"{'warning':<16}{message}" for message in result.summary["warnings"]]
        click.echo("\n".join([describe(result.summary), *notes]))
