"""What a steady u needs in order to be finite in a medium with no end."""

from collections.abc import Iterator

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.boundary import Boundary, far_ends, stated_sides
from invsolve.problem.grid import Grid
from invsolve.problem.layout import FIXED, Layout, interior
from invsolve.problem.mesh import window

_NEGLIGIBLE = 1e-6  # of a source's peak


def is_endless(mesh: Grid, boundary: Boundary, layout: Layout) -> bool:
    """Whether some ground lies ever farther from all that holds u. That in a strip along a held side does not."""
    ends, far = stated_sides(boundary, mesh.axes), np.any(far_ends(boundary, mesh.axes), axis=1)
    is_strip = any(not is_far and _has_value(pair) for pair, is_far in zip(ends, far, strict=True))
    return bool(far.any()) and not layout.has_leakance and not is_strip


def has_no_outlet(mesh: Grid, boundary: Boundary, layout: Layout) -> bool:
    """Whether a net source would lift u without bound. Only in three dimensions does distance alone take it up."""
    is_held = any(map(_has_value, stated_sides(boundary, mesh.axes))) or (interior(layout.kind) == FIXED).any()
    spreads = sum(map(any, far_ends(boundary, mesh.axes))) == 3
    return is_endless(mesh, boundary, layout) and not (is_held or spreads or layout.leak.any())


def refuse_endless_inflow(mesh: Grid, boundary: Boundary, layout: Layout, source: np.ndarray | None) -> None:
    if not is_endless(mesh, boundary, layout):
        return
    complaint = "goes on without end beyond the far sides, so no steady u is finite: give leakance, or"
    if source is not None:
        beyond = np.abs(np.broadcast_to(source, mesh.shape))
        peak, beyond[window(mesh)] = beyond.max(), 0
        if beyond.max() > _NEGLIGIBLE * peak:
            raise InputError(f"the source {complaint} a field that is 0 along those sides, or give a side a value")
    far = np.any(far_ends(boundary, mesh.axes), axis=1)
    for axis, pair, is_far in zip(mesh.axes, stated_sides(boundary, mesh.axes), far, strict=True):
        for end, side in zip(("min", "max"), pair, strict=True):
            if side.flux and far.sum() > is_far:
                raise InputError(f"the flux through {axis}{end} {complaint} give the sides that it meets a value")


def about_far_levels(mesh: Grid, boundary: Boundary, layout: Layout, has_source: bool) -> Iterator[str]:
    levels = {side.far for pair in stated_sides(boundary, mesh.axes) for side in pair if isinstance(side.far, float)}
    if len(levels) > 1 and is_endless(mesh, boundary, layout):
        yield (
            f"the far sides have levels from {min(levels):g} to {max(levels):g}, which lie too far away to make a "
            "gradient, so u tends to a level between them; give them one level, or give the sides a value"
        )
    if any(levels) and layout.has_leakance and not has_source:
        yield (
            "leakance draws u towards 0, and not towards the far sides' level; "
            'give drawdowns, or a source of leakance × that level, which may be "unknown"'
        )


def _has_value(pair: tuple) -> bool:
    return any(side.value is not None for side in pair)
