"""A result file and the figure beside it."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from invsolve.auxiliary import module_of
from invsolve.errors import InputError
from invsolve.io.output import check_writable, figure_beside, write_atomically
from invsolve.io.result import Result, load_result
from invsolve.parallel import standby
from invsolve.plots import MOST_EXPERIMENTS
from invsolve.problem.options import PathLike
from invsolve.status import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SENT = 200e6  # bytes: copying more to another process would take longer than importing Matplotlib here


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
    if out is None:
        return
    arrays = {name: np.asarray(values) for name, values in result.arrays.items()}
    if "experiment" in arrays and "u" in arrays:
        arrays["u"] = arrays["u"][:MOST_EXPERIMENTS]
    # The figures of the auxiliary models import JAX, which a process on standby has not.
    can_be_sent = not result.parameters and sum(values.nbytes for values in arrays.values()) < _MOST_SENT
    image = (standby.submit if can_be_sent else partial)(_as_png, replace(result, arrays=arrays))
    result.save(out)
    write_atomically(figure_beside(Path(out)), image())


def _as_png(result: Result) -> bytes:
    return import_module("invsolve.plots.figure").rendered(plot_result(result, None), "png")


def prepare_figure() -> None:
    """Do ahead what the first figure would do: the imports, and the loading of fonts."""
    import_module("invsolve.plots.result")
    import_module("invsolve.plots.figure").rehearse()


def plot_result(result: Result, path: Path | None, panel: str | None = None) -> "Figure":
    """Matplotlib is slow to import, so the module that draws is imported only here."""
    if not result.parameters:
        return import_module("invsolve.plots.result").plot(result, path, panel)
    if panel is not None:
        raise InputError(f"the figure of the {result.summary['model']} model has no named panels: draw it whole")
    return module_of(result.summary["model"], "figure").plot(result, path)
