"""A result's resistivity and its error bar, in vertical sections and depth slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm

from invsolve.errors import InputError
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid, stored_survey
from invsolve.plots.panel import Panel, colour_bar
from invsolve.plots.resistivity.colours import faded, resistivity_scale
from invsolve.plots.resistivity.ground import Ground, describe_plane

_TRUSTED_DEPTH: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.9}
_SLICES = 0.15, 0.45, 0.8  # of the depth that the survey reaches


@dataclass(frozen=True, eq=False)
class _Field:
    ground: Ground
    title: str
    label: str  # of the colour bar
    values: np.ndarray
    scale: ScalarMappable
    variance_reduction: np.ndarray
    extend: str

    def draw_section(self, level: int, at: Sequence[float], axes: Axes) -> None:
        ground, cut = self.ground, partial(self.ground.section, level=level, at=at)
        axes.pcolorfast(ground.edges[level], ground.edges[-1], self._colours(cut))
        surface, spread = ground.frame_section(axes, level, at), ground.survey.spread
        if ground.trusted_depth:  # it is that of the middle half, and would flatter the ends
            first, last = np.quantile(spread.places[spread.is_used, level], [0.25, 0.75])
            along = np.linspace(first, last, 100)
            axes.plot(along, np.interp(along, *surface) - ground.trusted_depth, **_TRUSTED_DEPTH)
        self._label(axes, describe_plane(level, at))

    def draw_plan(self, depth: float, axes: Axes) -> None:
        axes.pcolorfast(*self.ground.edges[:2], self._colours(partial(self.ground.plan, depth=depth)))
        self.ground.frame_plan(axes)
        self._label(axes, f" at a depth of {depth:g} m")

    def section(self, level: int = 0, at: Sequence[float] = ()) -> Panel:
        legend = self.ground.section_legend | ({"trusted depth": _TRUSTED_DEPTH} if self.ground.trusted_depth else {})
        return Panel(partial(self.draw_section, level, at), self.ground.size(level), legend)

    def plan(self, depth: float) -> Panel:
        return Panel(partial(self.draw_plan, depth), self.ground.size(0, 1), self.ground.legend)

    def _colours(self, cut: Any) -> np.ndarray:
        return faded(self.scale.to_rgba(cut(self.values)), cut(self.variance_reduction))

    def _label(self, axes: Axes, place: str) -> None:
        axes.set_title(self.title + place, y=1.0, fontsize=11)
        colour_bar(axes, self.scale, self.label, self.extend)


def ground_of(result: Result) -> Ground:
    if (survey := stored_survey(result)) is None:
        raise InputError("this result is not that of a resistivity survey: fit a survey's file")
    return Ground(stored_grid(result), survey, result.summary.get("trusted_depth") or 0.0)


def ground_panels(ground: Ground, result: Result) -> dict[str, list[Panel]]:
    """By name. In 3D: three depth slices, and a section each way through the strongest anomaly the data supports."""
    field = _resistivity(ground, result)
    errors = {"theta_std": _error_bar(ground, result)} if "theta_std" in result.arrays else {}
    if ground.survey.spread.is_a_line:
        return {name: [each.section()] for name, each in ({"resistivity": field} | errors).items()}
    x, y = _strongest_anomaly(field)
    depths = (float(f"{share * (ground.trusted_depth or ground.depth):.2g}") for share in _SLICES)
    found = {"resistivity": [field.plan(depth) for depth in depths]}
    found["sections"] = [field.section(0, [y]), field.section(1, [x])]
    return found | {name: [each.section(0, [y])] for name, each in errors.items()}


def _resistivity(ground: Ground, result: Result) -> _Field:
    values = result.arrays["resistivity"]
    reduction = result.arrays.get("variance_reduction", np.ones(values.shape))
    shown = ground.is_shown & np.isfinite(values)
    trusted = shown & (reduction >= reduction[shown].max() / 2)  # some cells, however little the data says
    return _Field(ground, "Resistivity", "Ω·m", values, resistivity_scale(values[trusted]), reduction, "both")


def _error_bar(ground: Ground, result: Result) -> _Field:
    factors = np.exp(result.arrays["theta_std"])
    scale = ScalarMappable(LogNorm(1, max(np.nanmax(factors[ground.is_shown]), 1.1)), "magma_r")
    return _Field(ground, "Error bar (1σ)", "×/÷ factor", factors, scale, np.ones(factors.shape), "neither")


def _strongest_anomaly(field: _Field) -> tuple[float, float]:
    """The x and y of the electrode whose column of cells differs most from the layers that it crosses."""
    logarithms = np.ma.masked_invalid(np.where(field.ground.is_shown, np.log(field.values), np.nan))
    anomalies = field.variance_reduction * (logarithms - logarithms.mean(axis=(1, 2), keepdims=True))
    spread = field.ground.survey.spread
    x, y, _ = spread.places[spread.is_used].T
    chosen = (anomalies**2).sum(axis=0)[field.ground.cells(1, y), field.ground.cells(0, x)].argmax()
    return float(x[chosen]), float(y[chosen])
