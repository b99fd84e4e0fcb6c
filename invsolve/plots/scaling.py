"""The figure of `compare`: time against grid size, and residual against time."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from invsolve.plots.saving import save_figure

_COLOURS = {"jacobi": "#0072B2", "red-black": "#D55E00", "lexicographic": "#009E73"}
BACKEND_STYLES: dict[str, dict[str, Any]] = {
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
    figure = Figure(figsize=(14, 5.2), layout="constrained")
    forward, gradient, residual = figure.subplots(1, 3)
    gradient.sharey(forward)
    measured = sorted((row for row in rows if not row["skipped"]), key=lambda row: (*_series(row), row["n"]))
    sizes = sorted({row["n"] for row in measured})
    for axes, name in ((forward, "forward"), (gradient, "gradient")):
        for (solver, backend), series in groupby(measured, _series):
            points = np.array([(row["n"], 1e3 * row[f"{name}_seconds"]) for row in series])
            axes.loglog(*points.T, color=_COLOURS[solver], markersize=5, **BACKEND_STYLES[backend])
        axes.set(title=name.capitalize(), xlabel="n (the grid is n × n)", ylabel="time (ms)")
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)
    for curve in curves:
        style = _METHODS[curve["method"]]
        residual.loglog(1e3 * np.array(curve["seconds"]), curve["residuals"], color=_COLOURS[curve["solver"]], **style)
    residual.set(title=f"Solving −Δu = 1, n = {curves[0]['n']}", xlabel="time (ms)", ylabel="‖f − Au‖ / ‖f‖")
    residual.legend(handles=[Line2D([], [], color="0.3", label=name, **style) for name, style in _METHODS.items()])
    for axes in (forward, gradient, residual):
        axes.grid(alpha=0.3)

    solvers, backends = ({row[key] for row in measured} for key in ("solver", "backend"))
    handles = [Line2D([], [], color=_COLOURS[name], linewidth=4, label=name) for name in _COLOURS if name in solvers]
    handles += [
        Line2D([], [], color="0.3", label=_BACKEND_NAMES[name], **style)
        for name, style in BACKEND_STYLES.items()
        if name in backends
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, handlelength=3)
    figure.suptitle(title)
    save_figure(figure, path)


def _series(row: dict[str, Any]) -> tuple[str, str]:
    return row["solver"], row["backend"]
