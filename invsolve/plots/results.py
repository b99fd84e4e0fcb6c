"""The figure that suits a result."""

from pathlib import Path

from invsolve.io.result import Result


def plot_result(result: Result, path: Path) -> None:
    if result.parameters:
        from invsolve.plots.auxiliary import plot_auxiliary as plot
    elif result.summary.get("command") == "forward":
        from invsolve.plots.forward import plot_forward as plot
    else:
        from invsolve.plots.recovery import plot_recovery as plot
    plot(result, path)
