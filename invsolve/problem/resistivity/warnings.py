"""What a user should know of a survey before it is fitted."""

from collections.abc import Iterator

import numpy as np

from invsolve.problem.checks import listed
from invsolve.problem.grid import Grid, edges, is_chosen
from invsolve.problem.prior import Prior
from invsolve.problem.resistivity.survey import ElectrodeSurvey

_COARSE = 1.01  # of the spacing: a cell that holds two electrodes cannot tell them apart
_ODD_SLOPE, _ODD_FACTOR = 1.25, 100
_ODD_SHARE = 0.25  # of the readings


def about_the_survey(survey: ElectrodeSurvey, grid: Grid) -> Iterator[str]:
    rows, spread = survey.rows, survey.spread
    for reason, lines in survey.left_out.items():
        yield f"{rows.origin}: left out {len(lines):,} reading(s), as {reason} (row {listed(sorted(lines), 5)})"
    if (negative := survey.apparent(survey.flat_factors) < 0).any():
        remedy = "check the order of the electrodes, and that resistances kept their signs"
        yield (
            f"{rows.place(negative)}: the apparent resistivity is negative. "
            f"{negative.sum():,} such reading(s) stay in, and count for little unless the ground explains them"
            + f"; {remedy}"
            * bool(negative.mean() > _ODD_SHARE)
        )
    yield from _about_the_ground(survey)
    along, line = spread.places[spread.is_used, 0], edges(grid)[-1]
    width = np.median(np.diff(line)[np.clip(np.searchsorted(line, along) - 1, 0, len(line) - 2)])
    if width > _COARSE * spread.spacing:
        remedy = "give [grid] a finer cell, or split the survey" if is_chosen(grid) else "refine the grid"
        yield (
            f"the cells are {width:.3g} wide, and the electrodes {spread.spacing:.3g} apart, "
            f"so the shortest arrays are modelled poorly; {remedy}"
        )


def about_the_prior(survey: ElectrodeSurvey, prior: Prior) -> Iterator[str]:
    """People think in resistivities."""
    usual = 1 / np.median(np.abs(survey.apparent(survey.flat_factors)))
    for key, given in (("median", prior.median and (prior.median,) * 2), ("bounds", prior.bounds)):
        if given and (given[0] > _ODD_FACTOR * usual or given[1] < usual / _ODD_FACTOR):
            yield f"the readings suggest {usual:.3g} S/m, far from the prior's {key}: give conductivities, not Ω·m"


def _about_the_ground(survey: ElectrodeSurvey) -> Iterator[str]:
    """Slanting holes and tunnels cannot be told from steep ground."""
    points = survey.spread.surface
    if len(survey.topography) or survey.spread.is_level:
        return
    steps = np.diff(points, axis=0)
    is_steep = survey.spread.is_a_line and (np.abs(steps[:, 1]) > _ODD_SLOPE * steps[:, 0]).any()
    if is_steep or points[:, -1].max() <= 0:
        yield (
            f"the ground is taken to pass through the electrodes, from an elevation of {points[:, -1].min():g} to "
            f"{points[:, -1].max():g}; if they are buried under level ground, give two points of it as topography"
        )
