"""A recovery problem, as frozen classes that mirror the tables of a problem file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem.checks import describe_shape, require_choice, require_finite, require_positive
from invsolve.problem.grid import Grid

UNKNOWN = "unknown"
FEWEST_READINGS = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Equation:
    """−∇·(κ∇u) = f. Each of κ and f is a number, an array on the grid, or "unknown"."""

    coefficient: ArrayLike | str = 1.0
    source: ArrayLike | str = 0.0

    def __post_init__(self) -> None:
        for name in ("coefficient", "source"):
            value = getattr(self, name)
            if isinstance(value, str):
                require_choice(f"{name}, if not a number or an array,", value, [UNKNOWN])
                continue
            values = _frozen_array(name, value)
            _refuse(name, ~np.isfinite(values), values, "finite")
            if name == "coefficient":
                _refuse(name, values <= 0, values, "positive")
            object.__setattr__(self, name, values)


@dataclass(frozen=True, kw_only=True, eq=False)
class Data:
    """u on the whole grid, NaN where it was not observed. Without `sigma` the noise is estimated."""

    field: ArrayLike
    sigma: float | None = None

    def __post_init__(self) -> None:
        values = _frozen_array("the data", self.field)
        _refuse("the data", np.isinf(values), values, "finite, or NaN for a gap")
        count = np.count_nonzero(~np.isnan(values))
        if count < FEWEST_READINGS:
            raise InputError(f"the data has {count} observed values, and a fit needs at least {FEWEST_READINGS}")
        if not np.nanmax(np.abs(values)) > 0:
            raise InputError("the data is zero everywhere, so there is nothing to recover")
        if self.sigma is not None:
            require_positive("sigma", self.sigma)
        object.__setattr__(self, "field", values)


@dataclass(frozen=True, kw_only=True)
class Prior:
    """The penalty `weight` · ½ ∫ ((length⁻² − Δ)(θ − m))². What is left out is chosen from the data.

    m is `median` as θ: `median` is in the unknown field's own units, κ and not ln κ.
    """

    kind: str | None = None
    median: float | None = None
    length: float | None = None
    weight: float | None = None

    def __post_init__(self) -> None:
        if self.kind is not None:
            require_choice("the prior's kind", self.kind, ["smooth"])
        if self.median is not None:
            require_finite("median", self.median)
        for name in ("length", "weight"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """What to recover, and from what. u is zero on every side of the grid."""

    grid: Grid
    equation: Equation
    data: Data
    prior: Prior = Prior()
    title: str = ""

    def __post_init__(self) -> None:
        for name, table in (("grid", Grid), ("equation", Equation), ("data", Data), ("prior", Prior)):
            if not isinstance(getattr(self, name), table):
                raise InputError(f"{name} must be an invsolve.{table.__name__}")
        fields = {"coefficient": self.equation.coefficient, "source": self.equation.source}
        if sum(isinstance(value, str) for value in fields.values()) != 1:
            raise InputError('exactly one of coefficient and source must be "unknown"')
        for name, value in (fields | {"the data": self.data.field}).items():
            if np.shape(value) not in ((), self.grid.shape):
                shapes = describe_shape(np.shape(value)), describe_shape(self.grid.shape)
                raise InputError(f"{name} is {shapes[0]} but the grid is {shapes[1]} (rows are y, columns are x)")
        if unknown_field(self) == "coefficient":
            if not known_field(self).any():
                raise InputError("with a source of zero u is zero whatever κ is: give the known source")
            if self.prior.median is not None:
                require_positive("the median of κ", self.prior.median)


def unknown_field(problem: Problem) -> str:
    return "coefficient" if isinstance(problem.equation.coefficient, str) else "source"


def known_field(problem: Problem) -> np.ndarray:
    """Whichever of κ and f is given, on the grid."""
    equation = problem.equation
    known = equation.source if unknown_field(problem) == "coefficient" else equation.coefficient
    return np.broadcast_to(np.asarray(known), problem.grid.shape)


def _frozen_array(name: str, value: Any) -> np.ndarray:
    try:
        array = np.ma.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    values = np.array(np.ma.filled(array.astype(float), np.nan))
    values.flags.writeable = False
    return values


def _refuse(name: str, wrong: np.ndarray, values: np.ndarray, requirement: str) -> None:
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        place = f" at index {list(index)}" if index else ""
        raise InputError(f"{name} must be {requirement}, but is {values[index]:g}{place}")
