"""The figures of `compare`: time against size, and for the solvers residual against time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from invsolve.plots.colours import BLUE, GREEN, ORANGE
from invsolve.plots.figure import save_figure

_COLOURS = {"jacobi": BLUE, "red-black": ORANGE, "lexicographic": GREEN, "cpu": BLUE, "gpu": ORANGE}
_BACKEND_STYLES: dict[str, dict[str, Any]] = {
    "plain": {"linestyle": ":", "marker": "x"},
    "jax": {"linestyle": "--", "marker": "s", "markerfacecolor": "white"},
    "fused": {"linestyle": "-", "marker": "o"},
}
_BACKEND_NAMES = {"plain": "plain JAX program", "jax": "jax backend", "fused": "fused backend"}
_METHODS: dict[str, dict[str, Any]] = {
    "plain sweeps": {"linestyle": "-.", "marker": "^"},
    "multigrid": {"linestyle": "-", "marker": "."},
}


def plot_scaling(rows: Sequence[dict[str, Any]], curves: Sequence[dict[str, Any]], title: str, path: Path) -> None:
    figure = Figure(figsize=(14, 5.2), dpi=110, layout="constrained")
    forward, gradient, residual = figure.subplots(1, 3)
    measured = [row for row in rows if not row["skipped"]]
    _draw_times(forward, gradient, measured, "solver", "n (the grid is n × n)")
    for curve in curves:
        seconds, residuals = np.transpose(curve["points"])
        residual.loglog(1e3 * seconds, residuals, color=_COLOURS[curve["solver"]], **_METHODS[curve["method"]])
    residual.set(title=f"Solving −Δu = 1, n = {curves[0]['n']}", xlabel="time (ms)", ylabel="‖f − Au‖ / ‖f‖")
    residual.legend(handles=[Line2D([], [], color="0.3", label=name, **style) for name, style in _METHODS.items()])
    residual.grid(alpha=0.3)

    solvers, backends = ({row[key] for row in measured} for key in ("solver", "backend"))
    handles = [Line2D([], [], color=_COLOURS[name], linewidth=4, label=name) for name in _COLOURS if name in solvers]
    handles += [
        Line2D([], [], color="0.3", label=_BACKEND_NAMES[name], **style)
        for name, style in _BACKEND_STYLES.items()
        if name in backends
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, handlelength=3)
    figure.suptitle(title)
    save_figure(figure, path)


def plot_device_scaling(rows: Sequence[dict[str, Any]], size_label: str, title: str, path: Path) -> None:
    figure = Figure(figsize=(11, 5.2), dpi=110, layout="constrained")
    forward, gradient = figure.subplots(1, 2)
    _draw_times(forward, gradient, [row for row in rows if not row["skipped"]], "device", size_label)
    if forward.lines:
        forward.legend(frameon=False, handlelength=3)
    figure.suptitle(title)
    save_figure(figure, path)


def _draw_times(forward: Axes, gradient: Axes, rows: Sequence[dict[str, Any]], group: str, size_label: str) -> None:
    """A line for each backend, in the colour of the rows' `group`."""
    gradient.sharey(forward)
    series: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for row in rows:
        series.setdefault((_COLOURS[row[group]], row["hardware"], row["backend"]), []).append(row)
    sizes = sorted({row["n"] for row in rows})
    for axes, name in ((forward, "forward"), (gradient, "gradient")):
        for (colour, hardware, backend), line in series.items():
            points = np.array([(row["n"], 1e3 * row[f"{name}_seconds"]) for row in line])
            axes.loglog(
                *points.T, color=colour, markersize=5, label=f"{hardware}, {backend}", **_BACKEND_STYLES[backend]
            )
        axes.set(title=name.capitalize(), xlabel=size_label, ylabel="time (ms)")
        axes.set_xticks(sizes, [f"{n:.3g}".replace("e+0", "e") if n >= 10_000 else str(n) for n in sizes])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
