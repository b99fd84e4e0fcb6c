"""The figure of a forward solve."""

from pathlib import Path

from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots import MOST_EXPERIMENTS
from invsolve.plots.catalogue import picked
from invsolve.plots.charts import has_readings
from invsolve.plots.fields import varying_fields
from invsolve.plots.figure import draw_figure


def plot(result: Result, path: Path | None) -> Figure:
    arrays = result.arrays
    names = [f"u:{label}" for label in arrays.get("experiment", ())[:MOST_EXPERIMENTS]] or ["u"]
    names += varying_fields(result)
    if "data/row" in arrays:
        names += ["predicted"] * (has_readings(result) or "data/predicted_std" not in arrays)
    else:
        names += ["residuals"]
    maps, charts = picked(result, [*names, "forecast", "samples", "flows"])
    title = result.settings["title"] or "Forward solve"
    headline = f"{title}\n{result.status} after {result.summary['iterations']} iterations"
    return draw_figure(stored_grid(result), headline, maps, charts, path)
