"""What was observed."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem.checks import frozen_array, require_positive
from invsolve.problem.labelled import Labels, labels_by_name
from invsolve.problem.nodata import drowning_codes
from invsolve.problem.rows import READINGS, Rows, as_rows

FEWEST_FIELD_VALUES = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Data:
    """Either `field`, u on the whole grid with NaN for gaps, or `points`, readings as columns by name.

    The columns are x, y (z), value or drawdown, and perhaps time, name, experiment, sigma, x_ref, y_ref (z_ref) and
    baseline. A row whose reading is NaN is skipped. Times are numbers, date-times or durations.
    `sigma` serves where no column gives it; with neither, the noise is estimated.
    """

    field: ArrayLike | None = None
    points: Mapping[str, ArrayLike] | None = None
    sigma: float | None = None
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        if (self.field is None) == (self.points is None):
            raise InputError("the data is either points or a field: give one of the two")
        if self.sigma is not None:
            require_positive("sigma", self.sigma)
        object.__setattr__(self, "_labels", labels_by_name(field=self.field))
        if self.field is not None:
            object.__setattr__(self, "field", _checked_field(self.field))
        else:
            object.__setattr__(self, "points", _checked_points(as_rows("points", self.points, READINGS), self.sigma))


def quantity(points: Rows | None) -> str:
    """The column that the model predicts. A table that left it blank throughout has only its header."""
    return "drawdown" if points and "drawdown" in {**points.headers, **points} and "value" not in points else "value"


def _checked_field(field: ArrayLike) -> np.ndarray:
    values = frozen_array("the data", field)
    count = np.count_nonzero(~np.isnan(values))
    if count < FEWEST_FIELD_VALUES:
        raise InputError(f"the data has {count} observed values, and a fit needs at least {FEWEST_FIELD_VALUES}")
    if not np.nanmax(np.abs(values)) > 0:
        raise InputError("the data is zero everywhere, so there is nothing to recover")
    return values


def _checked_points(rows: Rows, sigma: float | None) -> Rows:
    """The rows that hold a reading. A column that is blank throughout counts as absent."""
    filled = {name: values for name, values in rows.items() if values.dtype.kind != "f" or not np.isnan(values).all()}
    rows = replace(rows, columns=filled)
    for name in (quantity(rows), "baseline"):
        if name in rows:
            rows = rows.without(np.isnan(rows[name]))
    if not len(rows.lines):
        raise InputError(f"{rows.origin}: no row has both a {quantity(rows)} and a baseline")
    for name in (name for name in (quantity(rows), "baseline") if name in rows):
        for code in drowning_codes(rows[name]):
            complaint = f"the {name} is so huge that it must be a code for no data ({code:.7g}): leave it blank"
            rows.refuse(rows[name] == code, complaint)
    if "sigma" in rows:
        rows.refuse(rows["sigma"] <= 0, "sigma must be positive: give the noise's standard deviation")
        if sigma is None:
            rows.refuse(np.isnan(rows["sigma"]), "sigma is blank: fill it in, or give a sigma under [data]")
    return rows
