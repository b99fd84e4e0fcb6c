"""What was observed."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem.checks import frozen_array, require_positive
from invsolve.problem.labelled import Labels, labels_by_name
from invsolve.problem.nodata import drowning_codes
from invsolve.problem.resistivity.survey import ElectrodeSurvey, checked, from_columns
from invsolve.problem.rows import FURTHER, READINGS, Rows, as_rows

FEWEST_FIELD_VALUES = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Data:
    """One of `field`, u on the whole grid with NaN for gaps; `points`, readings as columns by name; or a `survey`.

    The columns are x, y (z), value or drawdown, and perhaps time, name, experiment, sigma, x_ref, y_ref (z_ref) and
    baseline. A row whose reading is NaN is skipped. Times are numbers, date-times or durations.
    `sigma` serves where no column gives it; with neither, the noise is estimated.

    A resistivity `survey` is the path of its file, or the columns of the unified format: x, y and z of the
    electrodes, and a, b, m, n, rhoa or r, and perhaps k and err. Its `sigma` is relative, and overrides the file's.

    `samples` and `flows` may stand alone, or beside points or a field, and each row has its own sigma.
    `samples` has x, y (z), value, sigma and perhaps name: θ's field measured directly, with the value in the field's
    own units and sigma in θ's. `flows` has name, value, sigma and perhaps experiment: the steady inflow through a
    side, or through the rows of `fixed` and `leaks` that have that name.
    """

    field: ArrayLike | None = None
    points: Mapping[str, ArrayLike] | None = None
    survey: str | os.PathLike[str] | Mapping[str, ArrayLike] | ElectrodeSurvey | None = None
    samples: Mapping[str, ArrayLike] | None = None
    flows: Mapping[str, ArrayLike] | None = None
    sigma: float | None = None
    if TYPE_CHECKING:  # not a field, so that asdict gives the arguments alone
        _labels: Labels = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        further = [key for key in FURTHER if getattr(self, key) is not None]
        kinds = sum(given is not None for given in (self.field, self.points, self.survey))
        if kinds > 1 or not (kinds or further):
            raise InputError("the data is either points or a field, or else a survey: give one of the three")
        if further and self.survey is not None:
            raise InputError(f"{further[0]} cannot go with a resistivity survey: leave them out")
        if self.sigma is not None and not kinds:
            raise InputError(f"the key sigma is that of readings of u: give the {further[0]} a column 'sigma' instead")
        for key in further:
            object.__setattr__(self, key, _checked_points(as_rows(key, getattr(self, key), FURTHER[key]), None, ""))
        if self.sigma is not None:
            require_positive("sigma", self.sigma)
        object.__setattr__(self, "_labels", labels_by_name(field=self.field))
        if self.field is not None:
            object.__setattr__(self, "field", _checked_field(self.field))
        elif self.survey is not None:
            object.__setattr__(self, "survey", _checked_survey(self.survey, self.sigma))
        elif self.points is not None:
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


def _checked_survey(given: Any, sigma: float | None) -> ElectrodeSurvey:
    if sigma is not None and sigma >= 1:
        raise InputError(f"a survey's sigma is relative, so {sigma:g} is {100 * sigma:g}%: for 3%, write 0.03")
    if isinstance(given, str | os.PathLike):
        from invsolve.io.surveys import read_survey  # the readers need this package

        return read_survey(Path(given))[0]
    return given if isinstance(given, ElectrodeSurvey) else checked(from_columns(given))


def _checked_points(rows: Rows, sigma: float | None, otherwise: str = ", or give a sigma under [data]") -> Rows:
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
            rows.refuse(np.isnan(rows["sigma"]), f"sigma is blank: fill it in{otherwise}")
    return rows
