"""The ground under a survey: the part that is shown, and sections and plans of it with the electrodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from invsolve.plots.maps import OFF_THE_SLICE
from invsolve.plots.panel import PANEL, WIDE_PANEL, inches
from invsolve.plots.resistivity.pseudosection import pseudo_depths
from invsolve.plots.ticks import tick_coordinates
from invsolve.problem.grid import Grid, edges
from invsolve.problem.resistivity.survey import ElectrodeSurvey

_ELECTRODES: dict[str, dict[str, Any]] = {
    "electrodes": {"marker": "o", "markersize": 3.2, "color": "black", "markeredgewidth": 0},
    "buried electrodes": {"marker": "o", "markersize": 3.2, "color": "white", "mec": "black", "mew": 0.6},
}
_BEYOND = 1.3  # times the depth that the survey reaches
_SHORTEST, _TALLEST = 1.2, 3.8  # inches: a flatter section is stretched, and a taller one is drawn smaller


@dataclass(frozen=True, eq=False)
class Ground:
    """Axes count as those of the electrodes' places do: x first, and the elevation last."""

    grid: Grid
    survey: ElectrodeSurvey
    trusted_depth: float = 0.0

    @cached_property
    def edges(self) -> tuple[np.ndarray, ...]:
        return edges(self.grid)[::-1]

    @cached_property
    def depth(self) -> float:
        """That which the survey reaches."""
        spread = self.survey.spread
        on_top = np.append(spread.depths, 0)[self.survey.poles].max(axis=0) < spread.spacing / 2
        sounded = np.quantile(pseudo_depths(self.survey)[on_top], 0.99) if on_top.any() else spread.spacing
        return float(max(self.trusted_depth, sounded, spread.depths[spread.is_used].max()))

    @cached_property
    def limits(self) -> np.ndarray:
        """Along each axis. Cells far from the electrodes are left out."""
        spread = self.survey.spread
        places = spread.places[spread.is_used]
        margin = max(spread.spacing, 0.2 * spread.depths[spread.is_used].max())
        box = np.column_stack([places.min(axis=0) - margin, places.max(axis=0) + margin])
        is_shown = ((spread.surface[:, :-1] >= box[:-1, 0]) & (spread.surface[:, :-1] <= box[:-1, 1])).all(axis=1)
        heights = np.append(spread.elevation(*places[:, :-1].T), spread.surface[is_shown, -1])
        box[-1, 0] = heights.min() - _BEYOND * self.depth
        box = np.array([np.clip(ends, line[0], line[-1]) for ends, line in zip(box, self.edges, strict=True)])
        box[-1, 1] = heights.max() + 0.05 * (heights.max() - box[-1, 0])
        return box

    @cached_property
    def centres(self) -> tuple[np.ndarray, ...]:
        return np.meshgrid(*self.grid.coordinates, indexing="ij", sparse=True)[::-1]

    @cached_property
    def is_shown(self) -> np.ndarray:
        """Of each cell."""
        shown = np.ones(self.grid.shape, bool)
        for centres, line, (low, high) in zip(self.centres, self.edges, self.limits, strict=True):
            shown &= ((line[1:] > low) & (line[:-1] < high)).reshape(centres.shape)
        return shown

    @property
    def legend(self) -> dict[str, dict[str, Any]]:
        return {label: _ELECTRODES[label] for label, chosen in self._electrodes().items() if chosen.any()}

    @property
    def section_legend(self) -> dict[str, dict[str, Any]]:
        return self.legend | ({} if self.survey.spread.is_a_line else OFF_THE_SLICE)

    def size(self, level: int, upright: int = -1) -> tuple[float, float]:
        """Of a panel, in inches: true to scale where that can be read."""
        wide, tall = np.ptp(self.limits[[level, upright]], axis=1)
        width = WIDE_PANEL if self.survey.spread.is_a_line else PANEL
        height = min(width * tall / wide, _TALLEST)
        return max(height * wide / tall, _SHORTEST), height * np.ceil(_SHORTEST / height)

    def section(self, values: np.ndarray, level: int, at: Sequence[float]) -> np.ndarray:
        """The cells of the vertical plane along one axis. In 3D, `at` holds its place on the other."""
        return values.take(self.cells(1 - level, at[0]), axis=1 + level) if at else values

    def plan(self, values: np.ndarray, depth: float) -> np.ndarray:
        """The cells at this depth under the ground."""
        layers = self.cells(-1, self.survey.spread.elevation(*self.centres[:-1]) - depth)
        return np.take_along_axis(values, layers, axis=0)[0]

    def frame_section(self, axes: Axes, level: int = 0, at: Sequence[float] = ()) -> np.ndarray:
        """Draws the surface and the electrodes, and hides all that was drawn above ground. Returns the surface."""
        spread = self.survey.spread
        along = np.union1d(self.edges[level], spread.surface[:, level])
        across = [along, *map(np.asarray, at)]
        surface = np.array([along, spread.elevation(*(across[::-1] if level else across))])
        floor = min(self.edges[-1][0], surface[1].min())
        below = Polygon([(along[0], floor), *surface.T, (along[-1], floor)], transform=axes.transData)
        for part in (*axes.images, *axes.collections):
            part.set_clip_path(below.get_path(), below.get_transform())
        axes.plot(*surface, color="black", linewidth=0.9)
        is_near = np.abs(spread.places[:, 1 - level] - at[0]) <= spread.spacing if at else np.array(True)
        self._frame(axes, level, -1, is_near)
        return surface

    def frame_plan(self, axes: Axes) -> None:
        self._frame(axes, 0, 1, np.array(True))

    def cells(self, axis: int, places: Any) -> np.ndarray:
        return np.searchsorted(self.edges[axis][1:-1], places)

    def _electrodes(self) -> dict[str, np.ndarray]:
        spread = self.survey.spread
        kinds = spread.is_used & (spread.depths == 0), spread.is_used & (spread.depths > 0)
        return dict(zip(_ELECTRODES, kinds, strict=True))

    def _frame(self, axes: Axes, level: int, upright: int, is_near: np.ndarray) -> None:
        places = self.survey.spread.places[:, [level, upright]]
        for label, is_of_kind in self._electrodes().items():
            for chosen, alpha in ((is_of_kind & ~is_near, 0.3), (is_of_kind & is_near, None)):
                if chosen.any():
                    axes.plot(*np.unique(places[chosen], axis=0).T, ls="", alpha=alpha, zorder=3, **_ELECTRODES[label])
        across, up = inches(axes) / np.ptp(self.limits[[level, upright]], axis=1)
        note = "" if abs(up / across - 1) < 0.01 else f"\nstretched {up / across:.3g}×"
        ylabel = f"{'elevation' if upright == -1 else 'y'} (m){note}"
        axes.set(xlim=self.limits[level], ylim=self.limits[upright], xlabel=f"{'xy'[level]} (m)", ylabel=ylabel)
        tick_coordinates(axes, fewest_upright=5 if upright == -1 else 2)


def describe_plane(level: int, at: Sequence[float]) -> str:
    return "".join(f" at {'yx'[level]} = {round(place, 2):.10g} m" for place in at)
