"""The figures of the auxiliary models: a module for each, with a `draw` that returns the figure and its subject."""

from importlib import import_module
from pathlib import Path

from invsolve.io.result import Result
from invsolve.plots.saving import save_figure


def plot_auxiliary(result: Result, path: Path) -> None:
    summary = result.summary
    figure, subject = import_module(f"{__name__}.{summary['model']}").draw(result)
    figure.suptitle(
        f"{subject}\n{summary['optimizer']}, {summary['dtype']}: {result.status} after {summary['steps']} steps"
    )
    save_figure(figure, path)
