"""The cubic model's figure: one plane of the arrays."""

import numpy as np
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.plots.auxiliary.panels import about_zero, draw_history, draw_map, panels, spanning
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
        colours, error = spanning(p, truth[z]), p - truth[z]
        draw_map(next(axes), "True p", truth[z], **colours)
        draw_map(next(axes), "Estimated p", p, **colours)
        draw_map(next(axes), f"Error ({result.summary['relative_error']:.2%} of the truth)", error, **about_zero(error))
    draw_map(next(axes), "Observed out", result.arrays["data/observed"][z])
    draw_map(next(axes), "Known A", result.arrays["data/A"][z])
    draw_history(next(axes), result)
    return figure, f"p from out = A·p³ on {describe_shape(whole.shape)} cells, plane z = {z} (grey: halo or gap)"
