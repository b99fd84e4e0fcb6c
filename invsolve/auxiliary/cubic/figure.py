"""The cubic model's figure: one plane of the arrays."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.charts import draw_history
from invsolve.plots.colours import sequential
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map
from invsolve.plots.recovery import describe_effort, estimate_maps
from invsolve.problem.checks import describe_shape


def plot(result: Result, path: Path | None) -> Figure:
    arrays, p = result.arrays, result.parameters["p"]
    planes = np.flatnonzero(np.isfinite(p).any(axis=(1, 2)))
    z = planes[len(planes) // 2]
    maps = estimate_maps(result, "p", p[z], arrays["truth/p"][z] if "truth/p" in arrays else None)
    for title, label, values in (("Observed", "out", arrays["data/observed"][z]), ("Known", "A", arrays["data/A"][z])):
        maps.append(Map(f"{title} {label}", label, values, sequential(values)))
    subject = f"p from out = A·p³ on {describe_shape(p.shape)} cells, plane z = {z} (grey: halo or gap)"
    plane = replace(stored_grid(result), nz=None)
    return draw_figure(plane, f"{subject}\n{describe_effort(result)}", maps, [partial(draw_history, result)], path)
