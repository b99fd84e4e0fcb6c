"""The epidemic model's figure: the policy, and the path of an outbreak."""

from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.plots.charts import draw_history
from invsolve.plots.colours import BLUE, GREEN, ORANGE, about_zero, sequential
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map
from invsolve.plots.recovery import describe_effort
from invsolve.problem.grid import unit_grid


def plot(result: Result, path: Path | None) -> Figure:
    arrays, summary, share = result.arrays, result.summary, "% of the first population"
    s, i, r, spent, reference = (arrays[f"path/{name}"] for name in ("S", "I", "R", "consumption", "reference"))

    def draw_weeks(title: str, unit: str, lines: dict, axes: Axes) -> None:
        for label, (values, colour) in lines.items():
            axes.plot(arrays["path/week"], values, "--" if label == "grid solution" else "-", color=colour, label=label)
        axes.set(title=title, xlabel="week", ylabel=unit)
        axes.legend(frameon=False)

    def draw_path(axes: Axes, _: object) -> None:
        axes.plot(s, i, color=ORANGE, label="the path")
        axes.set(xlabel="S", ylabel="I")
        axes.legend(frameon=False)

    c, infected = arrays["policy/consumption"], {"infected": (100 * i, ORANGE)}
    percent, error = 100 * (c / arrays["policy/reference"] - 1), summary["relative_error"]
    maps = [
        Map("The policy c, where R = 1 − S − I", "c", c, sequential(c), finish=draw_path),
        Map(f"Off the grid solution (RMS {error:.2%})", "%", percent, about_zero(percent), finish=draw_path),
    ]
    weekly = (
        ("The epidemic's path", share, {"susceptible": (100 * s, BLUE), **infected, "recovered": (100 * r, GREEN)}),
        ("Infected and dead", share, {**infected, "dead": (100 * (1 - s - i - r), "0.2")}),
        ("A susceptible person's consumption", "c", {"networks": (spent, BLUE), "grid solution": (reference, "0.2")}),
    )
    residuals = f"RMS residuals {summary['euler_rms']:.2g} (Euler) and {summary['bellman_rms']:.2g} (Bellman)"
    headline = f"Economic SIR model, {summary['form']} form: {residuals}\n{describe_effort(result)}"
    charts = [partial(draw_history, result), *(partial(draw_weeks, *chart) for chart in weekly)]
    return draw_figure(unit_grid(c.shape), headline, maps, charts, path)
