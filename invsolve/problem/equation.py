"""The equation's fields, and what acts at points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem import rows
from invsolve.problem.checks import frozen_array, require_choice, require_finite, require_positive
from invsolve.problem.labelled import Labels, labels_by_name

UNKNOWN = "unknown"
FIELDS = ("coefficient", "source", "storage", "leakance")
LOGARITHMIC = ("coefficient", "storage", "leakance")  # as a fit takes them


@dataclass(frozen=True, kw_only=True, eq=False)
class Equation:
    """S ∂u/∂t − ∇·(κ∇u) + c·u = f. Each field is a number, an array on the grid, or "unknown".

    κ is the `coefficient`, f the `source`, c the `leakance`, and S the `storage`, which makes the problem transient.
    The tables are columns by name, with `z` too in 3D. `wells` has x, y, rate and perhaps experiment, start, stop,
    radius, casing_radius and name; `fixed` has x, y, value; `leaks` has x, y, conductance, level. Rows of those two
    that share a `name` are one term of the budget, and can have a measured flow.
    `skin` is that of every well with a radius. `vertical_ratio` is κ_z/κ_xy.
    """

    coefficient: ArrayLike | str = 1.0
    source: ArrayLike | str = 0.0
    storage: ArrayLike | str = 0.0
    leakance: ArrayLike | str = 0.0
    skin: float | str = 0.0
    wells: Mapping[str, ArrayLike] | None = None
    fixed: Mapping[str, ArrayLike] | None = None
    leaks: Mapping[str, ArrayLike] | None = None
    vertical_ratio: float = 1.0
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_labels", labels_by_name(**{name: getattr(self, name) for name in FIELDS}))
        for name in FIELDS:
            value = getattr(self, name)
            if isinstance(value, str):
                require_choice(f"{name}, if not a number or an array,", value, [UNKNOWN])
                continue
            values = frozen_array(name, value)
            if not values.ndim:  # an array is checked by the problem, which knows the active cells
                (require_positive if name == "coefficient" else require_finite)(name, float(values))
                if name != "source" and values < 0:
                    raise InputError(f"{name} must not be negative, but is {values:g}: give it, not its logarithm")
            object.__setattr__(self, name, values)
        if isinstance(self.skin, str):
            require_choice("skin, if not a number,", self.skin, [UNKNOWN])
        else:
            object.__setattr__(self, "skin", require_finite("skin", self.skin))
        require_positive("vertical_ratio", self.vertical_ratio)
        for name in ("wells", "fixed", "leaks"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, rows.as_rows(name, getattr(self, name), rows.TABLES[name]))
        if leaks := table(self, "leaks"):
            leaks.refuse(leaks["conductance"] < 0, "conductance must not be negative")


def has_term(equation: Equation, name: str) -> bool:
    """Whether this field, or the skin, is unknown or other than zero."""
    return isinstance(given := getattr(equation, name), str) or bool(np.nan_to_num(given).any())


def table(equation: Equation, name: str) -> rows.Rows | None:
    """The wells, fixed cells or leaks, as validated."""
    return getattr(equation, name)
