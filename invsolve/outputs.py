"""A result file and the figure beside it."""

import contextlib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from invsolve.auxiliary import module_of
from invsolve.errors import InputError
from invsolve.io.output import check_writable, figure_beside
from invsolve.io.result import Result, load_result
from invsolve.problem.options import PathLike
from invsolve.status import Status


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


def plot_result(result: Result, path: Path) -> None:
    """Matplotlib is slow to import, so the module that draws is imported only here."""
    if result.parameters:
        module_of(result.summary["model"], "figure").plot(result, path)
    elif "resistivity" in result.arrays:
        import_module("invsolve.plots.resistivity.result").plot(result, path)
    else:
        name = "forward" if result.summary.get("command") == "forward" else "recovery"
        import_module(f"invsolve.plots.{'pumping' if 'data/time' in result.arrays else name}").plot(result, path)
