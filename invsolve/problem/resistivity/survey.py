"""The readings of a resistivity survey, with the columns of the unified format whatever file they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.checks import frozen_array, suggestion
from invsolve.problem.resistivity.spread import Spread, four_point, spread_of
from invsolve.problem.rows import Rows

POLES = ("a", "b", "m", "n")  # electrodes count from 1, and 0 is a remote one
VALUES = ("rhoa", "r", "k", "err", "deviation")  # the last is the scatter of the instrument's stacks, as a fraction
MOST_ELECTRODES, MOST_READINGS = 2000, 200_000
_NULL = 1e-9  # of the potentials that cancel in a reading


@dataclass(frozen=True, eq=False)
class ElectrodeSurvey:
    """`electrodes` and `topography` have a row of x, y and elevation for each point.

    `left_out` has the lines of the readings that are not among the `rows`, by the reason.
    """

    electrodes: np.ndarray
    rows: Rows
    topography: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    left_out: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @cached_property
    def spread(self) -> Spread:
        return spread_of(self.electrodes, self.topography, np.isin(np.arange(len(self.electrodes)), self.poles))

    @cached_property
    def poles(self) -> np.ndarray:
        """A, B, M and N of each reading, counted from 0, with −1 for a remote one."""
        return np.array([self.rows[name] for name in POLES], int) - 1

    @cached_property
    def flat_factors(self) -> np.ndarray:
        """The geometric factors of level ground."""
        return 1 / four_point(self.spread.half_space(), self.poles)

    @property
    def has_values(self) -> bool:
        return "rhoa" in self.rows or "r" in self.rows

    def factors(self, true: np.ndarray) -> np.ndarray:
        """Those that made the file's apparent resistivities, or else the `true` ones."""
        if "rhoa" not in self.rows:
            return true
        return np.copysign(self.rows.get("k", self.flat_factors), self.flat_factors)

    def apparent(self, true: np.ndarray) -> np.ndarray:
        """The measured apparent resistivities, or NaN."""
        return self.rows["rhoa"] if "rhoa" in self.rows else true * self.rows.get("r", np.nan)

    def without(self, unusable: np.ndarray, reason: str) -> "ElectrodeSurvey":
        if not unusable.any():
            return self
        if unusable.all():
            raise InputError(f"{self.rows.origin} has no reading that can be used: {reason}")
        lines = (*self.left_out.get(reason, ()), *self.rows.lines[unusable].tolist())
        return replace(self, rows=self.rows.chosen(~unusable), left_out={**self.left_out, reason: lines})


def checked(survey: ElectrodeSurvey) -> ElectrodeSurvey:
    """Less the readings that can say nothing."""
    rows, count = survey.rows, len(survey.electrodes)
    if count > MOST_ELECTRODES or len(rows.lines) > MOST_READINGS:
        raise InputError(
            f"{rows.origin} has {count:,} electrodes and {len(rows.lines):,} readings, and the most are "
            f"{MOST_ELECTRODES:,} and {MOST_READINGS:,}: split the survey"
        )
    if not (np.isfinite(survey.electrodes).all() and np.isfinite(survey.topography).all()):
        raise InputError(f"{rows.origin}: every coordinate must be a finite number")
    for name in POLES:
        complaint = f"{name} must be an electrode's number, from 1 to {count}, or 0 for a remote one"
        rows.refuse(~np.isin(rows[name], np.arange(count + 1)), complaint)
    if survey.has_values:
        values = rows["rhoa" if "rhoa" in rows else "r"]
        survey = survey.without(~np.isfinite(values) | (values == 0), "the value is blank or zero")
    a, b, m, n = np.append(np.unique(survey.electrodes, axis=0, return_inverse=True)[1], -1)[survey.poles]
    twice = (a == b) | (m == n) | ((a >= 0) & ((a == m) | (a == n))) | ((b >= 0) & ((b == m) | (b == n)))
    survey = survey.without(twice, "two of its electrodes are at one place")
    potentials, (a, b, m, n) = np.pad(survey.spread.half_space(), (0, 1)), survey.poles
    size = potentials[a, m] + potentials[a, n] + potentials[b, m] + potentials[b, n]
    is_null = np.abs(four_point(potentials, survey.poles)) < _NULL * size
    survey = survey.without(is_null, "uniform ground gives it no voltage, so it has no apparent resistivity")
    for name in (name for name in ("k", "err") if name in survey.rows):
        values = survey.rows[name] if name == "err" else np.abs(survey.rows[name])
        survey.rows.refuse(~(np.isfinite(values) & (values > 0)), f"{name} must be a positive number")
    return survey


def from_columns(table: Any) -> ElectrodeSurvey:
    """x, y and z are those of the electrodes, `topography` is rows of all three, and the rest go by reading."""
    known = ("x", "y", "z", "topography", *POLES, *VALUES)
    if not hasattr(table, "keys"):
        raise InputError("survey must be the path of a file, or columns by name: x, z, a, b, m, n and rhoa or r")
    for name in table:
        if name not in known:
            raise InputError(f"survey has an unknown column {name!r}: {suggestion(str(name), known)}")
    if missing := [name for name in ("x", *POLES) if name not in table]:
        raise InputError(f"survey has no column {missing[0]!r}: it needs x, a, b, m and n")

    def columns(names: tuple[str, ...]) -> list[np.ndarray]:
        given = [frozen_array(name, table.get(name, 0.0)) for name in names]
        if len(shapes := {values.shape for values in given} - {()}) != 1 or len(shape := shapes.pop()) != 1:
            raise InputError(f"the columns {', '.join(names)} of a survey must be flat, and of one length")
        if not shape[0]:
            raise InputError(f"the column {names[0]} of the survey is empty")
        return [np.broadcast_to(values, shape) for values in given]

    names = tuple(name for name in (*POLES, *VALUES) if name in table)
    readings = dict(zip(names, columns(names), strict=True))
    topography = frozen_array("topography", table.get("topography", np.zeros((0, 3))))
    if topography.ndim != 2 or topography.shape[1] != 3:
        raise InputError("topography must have a row of x, y and z for each point")
    rows = Rows(readings, "survey", np.arange(len(readings["a"])))
    return ElectrodeSurvey(np.column_stack(columns(("x", "y", "z"))), rows, topography)
