"""Whether anything fixes the level of u, and what must hold where nothing does."""

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.grid import Grid, cell_volume, describe_cell
from invsolve.problem.layout import FIXED, FREE, Layout, interior, volumes

_IMBALANCE, _ROUNDING = 1e-6, 1e-12  # of all that flows in and out


def is_floating(layout: Layout) -> bool:
    return not ((layout.kind >= FIXED).any() or layout.leak.any() or layout.has_leakance)


def refuse_islands(grid: Grid, layout: Layout, mask_name: str) -> None:
    free = interior(layout.kind) == FREE
    if not free.any():
        raise InputError("every active cell is fixed, so there is nothing to solve for: fix fewer cells")
    if grid.active is None or layout.has_leakance:
        return
    from scipy import ndimage

    parts, count = ndimage.label(free)
    anchored = interior(ndimage.binary_dilation(layout.kind >= FIXED)) | (layout.leak > 0)
    sizes = np.bincount(parts.ravel())
    adrift = sorted(set(range(1, count + 1)) - set(np.unique(parts[anchored]).tolist()), key=lambda part: sizes[part])
    if adrift and not (count == 1 and is_floating(layout)):
        where = describe_cell(grid, tuple(np.argwhere(parts == adrift[0])[0]))
        raise InputError(
            f"{mask_name} leaves an island of {sizes[adrift[0]]} cell(s) at {where} that nothing anchors: "
            "make it inactive, join it to the rest by a face, or give it a fixed cell or a leak"
        )


def refuse_imbalance(
    grid: Grid, layout: Layout, source: np.ndarray | None, experiments: tuple[str, ...], wells_name: str
) -> None:
    """An unknown `source` can take up any net inflow, if that is the same in every experiment."""
    if found := imbalance(grid, layout, source, experiments):
        raise InputError(
            f"{wells_name}nothing fixes the level of u, so sources must balance, but {found}: "
            "make the wells, source and fluxes sum to zero, or give a side a value"
        )


def imbalance(grid: Grid, layout: Layout, source: np.ndarray | None, experiments: tuple[str, ...]) -> str | None:
    """Says which experiment has a net inflow, if any does."""
    flows = layout.inflow + (0 if source is None else np.where(volumes(layout) > 0, source, 0) * volumes(layout))
    flows = flows.reshape(len(experiments), -1) * cell_volume(grid)
    net = flows.sum(axis=1)
    if source is None:
        net -= np.median(net)
    for name, excess, gross in zip(experiments, net, np.abs(flows).sum(axis=1), strict=True):
        if abs(excess) > _IMBALANCE * gross:
            return f"{f'experiment {name!r}' if name else 'the domain'} gains {excess:.6g}"
    return None


def balancing_source(layout: Layout) -> float:
    """The mean that an unknown source must have where nothing fixes the level of u."""
    outflow, gross = -layout.inflow[0].sum(), np.abs(layout.inflow[0]).sum()
    return float(outflow / volumes(layout).sum()) if abs(outflow) > _ROUNDING * gross else 0.0
