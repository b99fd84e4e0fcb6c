"""`plot`: drawing a result, or one of its panels."""

from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from invsolve.errors import InputError
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result, load_result
from invsolve.outputs import plot_result
from invsolve.plots.figure import figure_format
from invsolve.problem.options import PathLike, is_path


def plot(
    result: Result | PathLike, *, panel: str | None = None, title: str | None = None, out: PathLike | None = None
) -> Figure:
    """The Matplotlib figure of a result or its file. With `out`, it is saved there as .png, .pdf, .svg or .jpg.

    `panel` names one to draw alone, at the size of a report's page: "coefficient", "theta_std", "u", "predicted" and
    so on. A name that the result lacks gets a list of those it has. `title` replaces the problem's.
    """
    if not (is_path(result) or isinstance(result, Result)):
        raise InputError(f"result is a {type(result).__name__}: give what fit or forward returned, or its file")
    for name, text in {"panel": panel, "title": title}.items():
        if not isinstance(text, str | None):
            raise InputError(f"{name} is a {type(text).__name__}: give one string")
    read = [Path(result)] if is_path(result) else []
    result = result if isinstance(result, Result) else load_result(result)
    if title is not None:
        if result.parameters:
            raise InputError(f"the figure of the {result.summary['model']} model has its own title: give none")
        result = replace(result, settings={**result.settings, "title": title})
    path = None if out is None else Path(out)
    if path is not None:
        check_output_of(result, path, read)
        figure_format(path)
    return plot_result(result, path, panel)
