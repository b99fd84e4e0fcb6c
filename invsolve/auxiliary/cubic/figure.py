"""The cubic model's figure: one plane of the arrays."""

import numpy as np
from matplotlib.figure import Figure

from invsolve.auxiliary.panels import draw_history, draw_map, draw_recovery, panels
from invsolve.io.result import Result
from invsolve.problem.checks import describe_shape


def draw(result: Result) -> tuple[Figure, str]:
    whole = result.arrays["parameters/p"]
    planes = np.flatnonzero(np.isfinite(whole).any(axis=(1, 2)))
    z = planes[len(planes) // 2]
    p, truth = whole[z], result.arrays.get("truth/p")
    figure, axes = panels(2, 2 if truth is None else 3)
    if truth is None:
        draw_map(next(axes), "Estimated p", p)
    else:
        draw_recovery(axes, ("True p", "Estimated p"), np.stack([truth[z], p]), result)
    draw_map(next(axes), "Observed out", result.arrays["data/observed"][z])
    draw_map(next(axes), "Known A", result.arrays["data/A"][z])
    draw_history(next(axes), result)
    return figure, f"p from out = A·p³ on {describe_shape(whole.shape)} cells, plane z = {z} (grey: halo or gap)"
