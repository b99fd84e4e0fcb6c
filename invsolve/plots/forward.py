"""The figure of a forward solve."""

from functools import partial
from pathlib import Path

import numpy as np

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.charts import draw_agreement
from invsolve.plots.fields import known_maps
from invsolve.plots.figure import Map, about_zero, draw_figure, sequential, suited
from invsolve.plots.recovery import solution_map

_MOST_EXPERIMENTS = 2


def plot(result: Result, path: Path) -> None:
    arrays, charts = result.arrays, []
    maps = [solution_map(result, number) for number in range(min(result.summary["experiments"], _MOST_EXPERIMENTS))]
    for name, values, colours in (("ln κ", np.log(arrays["coefficient"]), sequential), ("f", arrays["source"], suited)):
        if np.nanmin(values) < np.nanmax(values):
            maps.append(Map(name, name, values, colours(values)))
    maps += known_maps(result, ("storage", "leakance"))
    if "rms" in result.summary and arrays["data/observed"].ndim == 1:
        charts.append(partial(draw_agreement, result))
    elif "rms" in result.summary:
        error = arrays["data/predicted"] - arrays["data/observed"]
        maps.append(Map("Data residual", "predicted − observed", error, about_zero(error)))
    title = result.settings["title"] or "Forward solve"
    headline = f"{title}\n{result.status} after {result.summary['iterations']} iterations"
    draw_figure(stored_grid(result), headline, maps, charts, path)
