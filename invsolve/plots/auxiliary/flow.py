"""The flow model's figure: the hidden pressure, the flow, and the error of each field."""

from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.plots.auxiliary.panels import (
    BLUE,
    ORANGE,
    UNIT_SQUARE,
    about_zero,
    draw_history,
    draw_map,
    panels,
    spanning,
)

_SYMBOLS = {"T": "Θ", "uu": "u′u′", "uv": "u′v′", "vv": "v′v′", "ut": "u′θ′", "vt": "v′θ′"}


def draw(result: Result) -> tuple[Figure, str]:
    arrays, summary = result.arrays, result.summary
    figure, (true, fitted, wrong, flow, bars, history) = panels(2, 3)
    pressure, truth = arrays["fields/P"], arrays["truth/P"]
    colours, error = spanning(pressure, truth), pressure - truth
    draw_map(true, "True P, never observed", truth, extent=UNIT_SQUARE, **colours)
    draw_map(fitted, "Recovered P, mean removed", pressure, extent=UNIT_SQUARE, **colours)
    title = f"Error ({summary['relative_error']:.2%} of the truth)"
    draw_map(wrong, title, error, extent=UNIT_SQUARE, **about_zero(error))

    draw_map(flow, "Fitted Θ and (U, V)", arrays["fields/T"], cmap="coolwarm", extent=UNIT_SQUARE)
    every = slice(2, None, 5)
    velocity = (arrays[f"fields/{name}"][every, every] for name in "UV")
    flow.quiver(arrays["x"][every], arrays["y"][every], *velocity, pivot="middle")

    errors = {_SYMBOLS.get(name, name): 100 * value for name, value in summary["field_errors"].items()}
    bars.bar(list(errors), list(errors.values()), color=BLUE, label="observed")
    bars.bar("P", 100 * summary["relative_error"], color=ORANGE, label="hidden")
    bars.set(title="Error of each field", ylabel="% (relative L2)")
    bars.margins(y=0.2)
    bars.legend(frameon=False, ncols=2, loc="upper left")
    draw_history(history, result)
    points = f"{summary['points']} {summary['sampler']} points"
    return figure, f"Reynolds-averaged flow: {summary['weighting']} weights, {points}"
