"""The figure of a survey before any fit: its electrodes on the grid, and the measured readings."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from invsolve.plots.colours import DOMAIN
from invsolve.plots.figure import draw_page
from invsolve.plots.panel import Panel
from invsolve.plots.resistivity.ground import Ground, describe_plane
from invsolve.plots.resistivity.readings import reading_panels
from invsolve.problem.checks import describe_shape
from invsolve.problem.grid import Grid
from invsolve.problem.resistivity.survey import ElectrodeSurvey


def plot_survey(grid: Grid, survey: ElectrodeSurvey, title: str | None, path: Path) -> None:
    ground, spread = Ground(grid, survey), survey.spread
    rows = [[Panel(partial(_draw_section, ground), ground.size(0), ground.section_legend)]]
    if not spread.is_a_line:
        rows[0].insert(0, Panel(partial(_draw_plan, ground), ground.size(0, 1), ground.legend))
    if survey.has_values:
        readings = reading_panels(ground, {"measured": survey.apparent(survey.flat_factors)}, {})["observed"]
        rows = [*rows, [readings]] if spread.is_a_line else [[*rows[0], readings]]
    counts = f"{spread.is_used.sum():,} electrodes, {survey.poles.shape[1]:,} readings"
    headline = f"{title or 'Resistivity survey'}\n{counts}, {describe_shape(grid.shape)} cells"
    is_rough = "r" in survey.rows and "rhoa" not in survey.rows and not spread.is_level
    note = "With the geometric factors of level ground, not the true ones."
    draw_page(headline, rows, path, [note] * is_rough)


def _draw_section(ground: Ground, axes: Axes) -> None:
    """In 3D, through the electrode nearest the middle."""
    spread = ground.survey.spread
    at = [] if spread.is_a_line else [np.quantile(spread.places[spread.is_used, 1], 0.5, method="lower")]
    _draw_cells(ground.edges[0], ground.edges[-1], axes)
    ground.frame_section(axes, 0, at)
    axes.set_title("Electrodes and grid" + describe_plane(0, at), y=1.0, fontsize=11)


def _draw_plan(ground: Ground, axes: Axes) -> None:
    _draw_cells(ground.edges[0], ground.edges[1], axes)
    ground.frame_plan(axes)
    axes.set_title("Electrodes and grid, from above", y=1.0, fontsize=11)


def _draw_cells(level: np.ndarray, upright: np.ndarray, axes: Axes) -> None:
    axes.pcolorfast(level[[0, -1]], upright[[0, -1]], [[1]], **DOMAIN)
    axes.hlines(upright, level[0], level[-1], "0.6", linewidth=0.3)
    axes.vlines(level, upright[0], upright[-1], "0.6", linewidth=0.3)
