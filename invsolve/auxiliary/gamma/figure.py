"""The gamma model's figure: the fitted distribution against the samples."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from invsolve.io.result import Result
from invsolve.plots.charts import draw_history
from invsolve.plots.colours import BLUE, ORANGE
from invsolve.plots.figure import draw_figure
from invsolve.plots.recovery import describe_effort

_SKEWED = 0.7  # for a smaller k, a linear axis shows only the spike at zero


def plot(result: Result, path: Path | None) -> Figure:
    samples = result.arrays["data/observed"]
    k, theta = (float(result.arrays[f"parameters/{name}"]) for name in ("k", "theta"))
    subject = f"Gamma distribution of {samples.size:,} samples: k = {k:.5g}, θ = {theta:.5g}"
    if "truth/k" in result.arrays:
        subject += f" (true: {result.arrays['truth/k']:.5g}, {result.arrays['truth/theta']:.5g})"
    charts = [partial(draw, samples, k, theta) for draw in (_draw_density, _draw_quantiles)]
    charts.append(partial(draw_history, result, name="gradient_norm"))
    return draw_figure(None, f"{subject}\n{describe_effort(result)}", [], charts, path)


def _draw_density(samples: np.ndarray, k: float, theta: float, density: Axes) -> None:
    logarithmic = k < _SKEWED
    shown = np.log10(samples) if logarithmic else samples
    counts, edges = np.histogram(shown, int(np.clip(np.sqrt(samples.size), 5, 80)))
    density.stairs(counts, edges, fill=True, color=BLUE, alpha=0.45, label="samples")
    fine = np.linspace(edges[0], edges[-1], 400)
    below = special.gammainc(k, (10**fine if logarithmic else fine) / theta)
    expected = samples.size * np.diff(below) * (len(fine) - 1) / len(counts)
    density.plot((fine[1:] + fine[:-1]) / 2, expected, color=ORANGE, label="fitted")
    density.set(title="Distribution", xlabel="log₁₀ x" if logarithmic else "x", ylabel="samples in a bin")
    density.legend(frameon=False)


def _draw_quantiles(samples: np.ndarray, k: float, theta: float, quantiles: Axes) -> None:
    # Evenly spaced in the normal score, so that both tails show.
    lowest = float(special.ndtri(0.5 / samples.size))
    ranks = np.unique((special.ndtr(np.linspace(lowest, -lowest, 300)) * samples.size).astype(int))
    fitted = theta * special.gammaincinv(k, (ranks + 0.5) / samples.size)
    quantiles.plot(fitted, fitted, color=ORANGE, linewidth=1)
    quantiles.plot(fitted, np.sort(samples)[ranks], ".", color=BLUE, markersize=4)
    scale = "log" if k < _SKEWED else "linear"
    quantiles.set(title="Quantiles", xlabel="fitted", ylabel="of the samples", xscale=scale, yscale=scale)
