"""A result file and the figure beside it."""

from collections.abc import Iterable
from pathlib import Path

from invsolve.errors import InputError
from invsolve.io.output import check_writable
from invsolve.io.result import Result
from invsolve.problem.options import PathLike


def check_outputs(out: PathLike | None, inputs: Iterable[Path]) -> None:
    if out is None:
        return
    out, inputs = Path(out), list(inputs)
    check_writable(out, inputs)
    if out.suffix.lower() == ".png":
        raise InputError(f"{out} would be the name of the figure too: give it another ending, such as .h5")
    check_writable(out.with_suffix(".png"), inputs)


def write_outputs(result: Result, out: PathLike | None) -> None:
    if out is not None:
        result.save(out)
        from invsolve.plots.results import plot_result  # Matplotlib is slow to import

        plot_result(result, Path(out).with_suffix(".png"))
