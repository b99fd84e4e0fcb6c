"""The figure of `compare --model`: forward and gradient time against size, on each device."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from invsolve.plots.auxiliary.panels import BLUE, ORANGE, panels
from invsolve.plots.saving import save_figure
from invsolve.plots.scaling import BACKEND_STYLES

_COLOURS = {"cpu": BLUE, "gpu": ORANGE}


def plot_model_scaling(rows: Sequence[dict[str, Any]], size_label: str, title: str, path: Path) -> None:
    figure, (forward, gradient) = panels(1, 2)
    figure.set_size_inches(11, 5.2)
    gradient.sharey(forward)
    series: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for row in rows:
        if not row["skipped"]:
            series.setdefault((row["device"], row["hardware"], row["backend"]), []).append(row)
    for axes, name in ((forward, "forward"), (gradient, "gradient")):
        for (device, hardware, backend), points in series.items():
            sizes, times = [row["n"] for row in points], [1e3 * row[f"{name}_seconds"] for row in points]
            axes.loglog(sizes, times, color=_COLOURS[device], label=f"{hardware}, {backend}", **BACKEND_STYLES[backend])
        axes.set(title=name.capitalize(), xlabel=size_label, ylabel="time (ms)")
        ticks = sorted({row["n"] for row in rows if not row["skipped"]})
        axes.set_xticks(ticks, [f"{n:.3g}".replace("e+0", "e") if n >= 10_000 else str(n) for n in ticks])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    if series:
        forward.legend(frameon=False, handlelength=3)
    figure.suptitle(title)
    save_figure(figure, path)
