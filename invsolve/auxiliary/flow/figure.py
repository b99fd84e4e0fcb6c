"""The flow model's figure: the hidden pressure, the flow, and the error of each field."""

import numpy as np
from matplotlib.figure import Figure

from invsolve.auxiliary.panels import BLUE, ORANGE, UNIT_SQUARE, draw_history, draw_map, draw_recovery, panels
from invsolve.io.result import Result

_SYMBOLS = {"T": "Θ", "uu": "u′u′", "uv": "u′v′", "vv": "v′v′", "ut": "u′θ′", "vt": "v′θ′"}


def draw(result: Result) -> tuple[Figure, str]:
    arrays, summary = result.arrays, result.summary
    figure, axes = panels(2, 3)
    pressures = np.stack([arrays["truth/P"], arrays["fields/P"]])
    draw_recovery(axes, ("True P, never observed", "Recovered P, mean removed"), pressures, result, extent=UNIT_SQUARE)

    flow, bars, history = axes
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
