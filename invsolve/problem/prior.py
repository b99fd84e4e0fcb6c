"""What is believed of the unknown field before the data is seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem.checks import (
    frozen_array,
    require_choice,
    require_count,
    require_finite,
    require_positive,
    suggestion,
)
from invsolve.problem.choices import PRIORS
from invsolve.problem.labelled import Labels, labels_by_name

SMOOTHNESS = 1.5
_SMOOTHNESS_RANGE = 0.1, 20.0
# What has no meaning for each kind. For tv, the Matérn keys describe the pilot fit that chooses its weight.
FOREIGN_KEYS = {
    "matern": ("weight", "zones"),
    "independent": ("weight", "length", "smoothness"),
    "smooth": ("std", "smoothness", "zones"),
    "tv": ("zones",),
    "uniform": ("weight", "length", "smoothness", "blocks_x", "blocks_y", "blocks_z"),
}
FURTHER = ("coefficient", "source", "storage", "leakance", "skin", "xmin", "xmax", "ymin", "ymax", "zmin", "zmax")


@dataclass(frozen=True, kw_only=True)
class Prior:
    """What is left out is chosen from the data. `kind` is "matern" for points and "smooth" for a field.

    `median` and `bounds` are in the unknown field's own units, κ and not ln κ, while `std` is that of θ.
    `length` is one number, or one for each of x, y (and z). `zones` is a field of whole numbers, and the
    unknown is constant on each. A further unknown has its own prior, or a mapping of these keys, under its name.
    """

    kind: str | None = None
    median: float | None = None
    std: float | None = None
    length: float | Sequence[float] | None = None
    smoothness: float | None = None
    blocks_x: int | None = None
    blocks_y: int | None = None
    blocks_z: int | None = None
    bounds: Sequence[float] | None = None
    weight: float | None = None
    zones: ArrayLike | None = field(default=None, compare=False, repr=False)
    coefficient: "Prior | Mapping[str, Any] | None" = None
    source: "Prior | Mapping[str, Any] | None" = None
    storage: "Prior | Mapping[str, Any] | None" = None
    leakance: "Prior | Mapping[str, Any] | None" = None
    skin: "Prior | Mapping[str, Any] | None" = None
    xmin: "Prior | Mapping[str, Any] | None" = None
    xmax: "Prior | Mapping[str, Any] | None" = None
    ymin: "Prior | Mapping[str, Any] | None" = None
    ymax: "Prior | Mapping[str, Any] | None" = None
    zmin: "Prior | Mapping[str, Any] | None" = None
    zmax: "Prior | Mapping[str, Any] | None" = None
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_labels", labels_by_name(zones=self.zones))
        if self.zones is not None:
            object.__setattr__(self, "zones", frozen_array("zones", self.zones, kinds="fiub"))
        for name, given in further_priors(self).items():
            object.__setattr__(self, name, _as_further(name, given))
        if self.kind is not None:
            require_choice("the prior's kind", self.kind, PRIORS)
        if self.median is not None:
            require_finite("median", self.median)
        for name in ("std", "smoothness", "weight"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if self.smoothness is not None and not _SMOOTHNESS_RANGE[0] <= self.smoothness <= _SMOOTHNESS_RANGE[1]:
            raise InputError("smoothness must lie between {} and {}".format(*_SMOOTHNESS_RANGE))
        for name in ("blocks_x", "blocks_y", "blocks_z"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), 1)
        if isinstance(self.length, list | tuple | np.ndarray):
            for length in self.length:
                require_positive("length", length)
            object.__setattr__(self, "length", tuple(np.asarray(self.length, float).tolist()))
        elif self.length is not None:
            require_positive("length", self.length)
        if self.bounds is not None:
            object.__setattr__(self, "bounds", self._checked_bounds())

    def _checked_bounds(self) -> tuple[float, float]:
        bounds = np.asarray(self.bounds, object)
        numbers = bounds.shape == (2,) and all(np.asarray(end).dtype.kind in "fiu" for end in bounds)
        if not numbers or not bounds[0] < bounds[1]:
            raise InputError(f"bounds must be [low, high] with low < high (inf is allowed), not {self.bounds!r}")
        if self.median is not None and not bounds[0] <= self.median <= bounds[1]:
            raise InputError(f"the median, {self.median:g}, lies outside the bounds {list(bounds)}")
        return float(bounds[0]), float(bounds[1])


def _as_further(name: str, given: object) -> Prior:
    known = [key.name for key in fields(Prior) if key.name not in FURTHER]
    try:
        if not isinstance(given, Prior | Mapping):
            raise InputError(f"give the keys of a prior, such as kind, not {given!r}")
        for key in further_priors(given) if isinstance(given, Prior) else given:
            if key not in known:
                raise InputError(f"unknown key {key!r}: {suggestion(str(key), known)}")
        return given if isinstance(given, Prior) else Prior(**given)
    except InputError as error:
        raise InputError(f"the prior of {name}: {error}") from error


def further_priors(prior: Prior) -> dict[str, Prior]:
    return {name: given for name in FURTHER if (given := getattr(prior, name)) is not None}


def own_keys(prior: Prior) -> Prior:
    """Without the priors of further unknowns."""
    return Prior(**keys_of(prior), zones=prior.zones)


def keys_of(prior: Prior) -> dict[str, Any]:
    """Those that are plain values."""
    return {key.name: getattr(prior, key.name) for key in fields(Prior) if key.name not in ("zones", *FURTHER)}


def is_a_number(prior: Prior) -> bool:
    """Whether its unknown is."""
    return prior.kind == "uniform" and prior.zones is None


def with_median(prior: Prior, median: float) -> Prior:
    """Or the nearest that its bounds allow."""
    low, high = prior.bounds or (median, median)
    return replace(prior, median=float(min(max(median, low), high)))


def blocks_along(prior: Prior, axes: tuple[str, ...]) -> tuple[int, ...] | None:
    counts = tuple(getattr(prior, f"blocks_{axis}") for axis in axes)
    return counts if any(counts) else None
