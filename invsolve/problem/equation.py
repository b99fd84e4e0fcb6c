"""The equation's fields, and what acts at points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from invsolve.problem import rows
from invsolve.problem.checks import frozen_array, require_choice, require_finite, require_positive
from invsolve.problem.labelled import Labels, labels_by_name

UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True, eq=False)
class Equation:
    """−∇·(κ∇u) = f. Each of κ and f is a number, an array on the grid, or "unknown".

    The tables are columns by name, with `z` too in 3D. `wells` has x, y, rate and perhaps experiment;
    `fixed` has x, y, value; `leaks` has x, y, conductance, level. `vertical_ratio` is κ_z/κ_xy.
    """

    coefficient: ArrayLike | str = 1.0
    source: ArrayLike | str = 0.0
    wells: Mapping[str, ArrayLike] | None = None
    fixed: Mapping[str, ArrayLike] | None = None
    leaks: Mapping[str, ArrayLike] | None = None
    vertical_ratio: float = 1.0
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_labels", labels_by_name(coefficient=self.coefficient, source=self.source))
        for name, require in (("coefficient", require_positive), ("source", require_finite)):
            value = getattr(self, name)
            if isinstance(value, str):
                require_choice(f"{name}, if not a number or an array,", value, [UNKNOWN])
                continue
            values = frozen_array(name, value)
            if not values.ndim:  # an array is checked by the problem, which knows the active cells
                require(name, float(values))
            object.__setattr__(self, name, values)
        require_positive("vertical_ratio", self.vertical_ratio)
        for name in ("wells", "fixed", "leaks"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, rows.as_rows(name, getattr(self, name), rows.TABLES[name]))
        if leaks := table(self, "leaks"):
            leaks.refuse(leaks["conductance"] < 0, "conductance must not be negative")


def table(equation: Equation, name: str) -> rows.Rows | None:
    """The wells, fixed cells or leaks, as validated."""
    return getattr(equation, name)
