"""The figure that suits a result of the Poisson model."""

from pathlib import Path

from invsolve.io.result import Result


def plot_result(result: Result, path: Path) -> None:
    """Matplotlib is slow to import, so it is imported only here."""
    if result.summary.get("command") == "forward":
        from invsolve.plots.forward import plot_forward as plot
    else:
        from invsolve.plots.recovery import plot_recovery as plot
    plot(result, path)
