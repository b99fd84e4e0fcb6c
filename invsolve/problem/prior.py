"""What is believed of the unknown field before the data is seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.checks import require_choice, require_count, require_finite, require_positive
from invsolve.problem.choices import PRIORS

SMOOTHNESS = 1.5
_SMOOTHNESS_RANGE = 0.1, 20.0
# What has no meaning for each kind. For tv, the Matérn keys describe the pilot fit that chooses its weight.
FOREIGN_KEYS = {
    "matern": ("weight",),
    "independent": ("weight", "length", "smoothness"),
    "smooth": ("std", "smoothness"),
    "tv": (),
}


@dataclass(frozen=True, kw_only=True)
class Prior:
    """What is left out is chosen from the data. `kind` is "matern" for points and "smooth" for a field.

    `median` and `bounds` are in the unknown field's own units, κ and not ln κ, while `std` is that of θ.
    `length` is one number, or one for each of x, y (and z).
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

    def __post_init__(self) -> None:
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


def with_median(prior: Prior, median: float) -> Prior:
    """Or the nearest that its bounds allow."""
    low, high = prior.bounds or (median, median)
    return replace(prior, median=float(min(max(median, low), high)))


def blocks_along(prior: Prior, axes: tuple[str, ...]) -> tuple[int, ...] | None:
    counts = tuple(getattr(prior, f"blocks_{axis}") for axis in axes)
    return counts if any(counts) else None
