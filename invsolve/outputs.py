"""A result file and the figure beside it."""

import contextlib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from invsolve.auxiliary import module_of
from invsolve.errors import InputError
from invsolve.io.output import check_writable, figure_beside
from invsolve.io.result import Result, load_result
from invsolve.problem.options import PathLike
from invsolve.status import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_outputs(out: PathLike | None, inputs: Iterable[Path]) -> None:
    if out is None:
        return
    out, inputs = Path(out), list(inputs)
    check_writable(out, inputs)
    if out.suffix.lower() == ".png":
        raise InputError(f"{out} is a name for a figure: give the result another ending, such as .h5")
    check_writable(figure_beside(out), inputs)


def holds_converged_result(out: PathLike | None) -> bool:
    with contextlib.suppress(InputError):
        return out is not None and load_result(out).status == Status.CONVERGED
    return False


def write_outputs(result: Result, out: PathLike | None) -> None:
    if out is not None:
        result.save(out)
        plot_result(result, figure_beside(Path(out)))


def plot_result(result: Result, path: Path | None, panel: str | None = None) -> "Figure":
    """Matplotlib is slow to import, so the module that draws is imported only here."""
    if not result.parameters:
        return import_module("invsolve.plots.result").plot(result, path, panel)
    if panel is not None:
        raise InputError(f"the figure of the {result.summary['model']} model has no named panels: draw it whole")
    return module_of(result.summary["model"], "figure").plot(result, path)
