"""What a problem leaves unknown, and the prior of each."""

from dataclasses import replace

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.boundary import Boundary, unknown_sides
from invsolve.problem.checks import require_positive, require_shape
from invsolve.problem.equation import FIELDS, LOGARITHMIC, Equation
from invsolve.problem.grid import Grid, active_cells
from invsolve.problem.nodata import describe_cells
from invsolve.problem.prior import FOREIGN_KEYS, Prior, blocks_along, further_priors, own_keys

_SYMBOLS = {"coefficient": "κ", "storage": "S", "leakance": "c"}


def unknown_names(equation: Equation, boundary: Boundary) -> list[str]:
    """θ comes first."""
    return [name for name in (*FIELDS, "skin") if isinstance(getattr(equation, name), str)] + unknown_sides(boundary)


def stated_priors(prior: Prior, names: list[str]) -> dict[str, Prior]:
    """The first unknown has the keys of `[prior]` itself, and each other its own table."""
    own, further = own_keys(prior), further_priors(prior)
    if names and names[0] in further and (own != Prior() or own.zones is not None):
        raise InputError(f"[prior] is the prior of the {names[0]}, so give its keys there or in [prior.{names[0]}]")
    return {name: further.get(name, Prior() if place else own) for place, name in enumerate(names)}


def with_kind(prior: Prior, usual: str) -> Prior:
    return replace(prior, kind=prior.kind or (usual if prior.zones is None else "uniform"))


def check_prior(prior: Prior, name: str, grid: Grid) -> None:
    """Of the unknown `name`, with its kind filled in."""
    kind = str(prior.kind)
    if name not in FIELDS and (kind != "uniform" or prior.zones is not None):
        raise InputError(f"{name} is one number, so its prior has only a median, a std and bounds")
    for key in FOREIGN_KEYS[kind]:
        if getattr(prior, key) is not None:
            kinds = " or ".join(other for other, foreign in FOREIGN_KEYS.items() if key not in foreign)
            raise InputError(f"a {kind} prior has no {key}: leave it out, or make the kind {kinds}")
    if np.ndim(prior.length or 0) and (kind == "smooth" or np.size(prior.length or 0) != len(grid.axes)):
        expected = "" if kind == "smooth" else f", or [{', '.join(reversed(grid.axes))}]"
        raise InputError(f"the length of a {kind} prior must be one number{expected}")
    if prior.blocks_z is not None and grid.nz is None:
        raise InputError("blocks_z is given, but the grid is 2D: give the grid nz and z, or leave blocks_z out")
    for axis, count, n in zip(grid.axes, blocks_along(prior, grid.axes) or grid.shape, grid.shape, strict=True):
        if count is None or count > n:
            raise InputError(f"with blocks, blocks_{axis} must be given too, and be at most n{axis} = {n}")
    if prior.zones is not None:
        _check_zones(prior, grid)
    if name in LOGARITHMIC:
        symbol = _SYMBOLS[name]
        if prior.median is not None:
            require_positive(f"the median of {symbol}", prior.median)
        if prior.bounds is not None and (prior.bounds[0] < 0 or prior.bounds[1] <= 0):
            complaint = f"bounds are on {symbol} itself, not on ln {symbol}, so they cannot be {list(prior.bounds)}"
            raise InputError(complaint)


def _check_zones(prior: Prior, grid: Grid) -> None:
    zones = np.asarray(prior.zones)
    require_shape("zones", zones.shape, grid.shape)
    if blocks_along(prior, grid.axes):
        raise InputError("the unknown is constant either in zones or in blocks: leave one of them out")
    if (wrong := active_cells(grid) & ~(np.isfinite(zones) & (zones == zones.round()))).any():
        raise InputError(f"zones must be whole numbers, but is {zones[wrong][0]:g} in {describe_cells(wrong)}")
