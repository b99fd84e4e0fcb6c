"""A result file and the figure beside it."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from invsolve.errors import InputError
from invsolve.io.output import check_writable, figure_beside
from invsolve.io.result import Result, load_result
from invsolve.plots.results import plot_result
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


def holds_converged_result(out: PathLike) -> bool:
    with contextlib.suppress(InputError):
        return load_result(out).status == Status.CONVERGED
    return False


def write_outputs(result: Result, out: PathLike | None, plot: Callable[[Result, Path], None] = plot_result) -> None:
    if out is not None:
        result.save(out)
        plot(result, figure_beside(Path(out)))
