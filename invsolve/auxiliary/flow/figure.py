"""The flow model's figure: the hidden pressure, the flow, and the error of each field."""

from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.charts import draw_history
from invsolve.plots.colours import BLUE, ORANGE, sequential
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map
from invsolve.plots.recovery import describe_effort, estimate_maps

_SYMBOLS = {"T": "Θ", "uu": "u′u′", "uv": "u′v′", "vv": "v′v′", "ut": "u′θ′", "vt": "v′θ′"}


def plot(result: Result, path: Path | None) -> Figure:
    arrays, summary, every = result.arrays, result.summary, slice(2, None, 5)

    def draw_velocity(axes: Axes, _: object) -> None:
        velocity = (arrays[f"fields/{name}"][every, every] for name in "UV")
        axes.quiver(arrays["x"][every], arrays["y"][every], *velocity, pivot="middle")

    def draw_errors(axes: Axes) -> None:
        errors = {_SYMBOLS.get(name, name): 100 * value for name, value in summary["field_errors"].items()}
        axes.bar(list(errors), list(errors.values()), color=BLUE, label="observed")
        axes.bar("P", 100 * summary["relative_error"], color=ORANGE, label="hidden")
        axes.set(title="Error of each field", ylabel="% (relative L2)", ymargin=0.2)
        axes.legend(frameon=False, ncols=2, loc="upper left")

    maps, heat = estimate_maps(result, "P", arrays["fields/P"], arrays["truth/P"]), arrays["fields/T"]
    maps.append(Map("Fitted Θ and (U, V)", "Θ", heat, sequential(heat, "coolwarm"), finish=draw_velocity))
    training = f"{summary['weighting']} weights, {summary['points']} {summary['sampler']} points"
    headline = (
        f"Reynolds-averaged flow, with P never observed and its mean removed\n{training}, {describe_effort(result)}"
    )
    return draw_figure(stored_grid(result), headline, maps, [draw_errors, partial(draw_history, result)], path)
