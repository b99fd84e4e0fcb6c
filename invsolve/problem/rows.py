"""A table of points, which remembers where each row came from."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.checks import frozen_array, listed
from invsolve.problem.columns import NEAR_MISS, nearest, unit_of
from invsolve.problem.units import FLOWS, TIMES, Column

_MOST_NAMED = 5


class Columns(NamedTuple):
    """The columns that a kind of table has."""

    required: tuple[str, ...]
    optional: tuple[str, ...]


WELLS = Columns(("x", "y", "rate"), ("z", "experiment", "start", "stop", "radius", "casing_radius", "name"))
FIXED = Columns(("x", "y", "value"), ("z", "name"))
LEAKS = Columns(("x", "y", "conductance", "level"), ("z", "name"))
READINGS = Columns(
    ("x", "y"),
    ("z", "value", "experiment", "sigma", "x_ref", "y_ref", "z_ref", "baseline", "time", "drawdown", "name"),
)
PLACES = Columns(("x", "y"), ("z", "x_ref", "y_ref", "z_ref"))
FURTHER = {  # readings of other things than u
    "samples": Columns(("x", "y"), ("z", "value", "sigma", "name")),
    "flows": Columns(("name",), ("value", "sigma", "experiment")),
}
TABLES = {"wells": WELLS, "fixed": FIXED, "leaks": LEAKS, "points": READINGS} | FURTHER

TEXT = ("experiment", "name")
OF_TIME = (*TIMES, "casing_radius")  # a steady problem does not use these
MAYBE_TEXT = (*OF_TIME, "radius")  # they stay text, unless all numbers, until a problem says whether it needs them
_OF_TESTS = (*MAYBE_TEXT, "drawdown", "name")  # a table may well have a header that is only like one of these


@dataclass(frozen=True, eq=False, repr=False)
class Rows(Mapping[str, np.ndarray]):
    """Columns by name. `lines` numbers each row as its `origin` does: a file from 1, an array from 0."""

    columns: Mapping[str, np.ndarray]
    origin: str
    lines: np.ndarray
    skipped: tuple[int, ...] = ()  # the lines that were left out, as they hold no reading
    headers: Mapping[str, str] = field(default_factory=dict)  # what the user calls each column
    units: Mapping[str, str] = field(default_factory=dict)
    unused: Mapping[str, bool] = field(default_factory=dict)  # by header: whether the column holds numbers

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return f"<{len(self.lines)} rows of {', '.join(self)} from {self.origin}>"

    def labels(self) -> np.ndarray:
        """Each row's experiment, or "" where it names none."""
        return self.columns.get("experiment", np.full(len(self.lines), ""))

    def running_in(self, experiment: str) -> np.ndarray:
        """Which rows act in this experiment: those that name it, and those that name none."""
        return np.isin(self.labels(), (experiment, ""))

    def chosen(self, keep: np.ndarray) -> "Rows":
        return replace(self, columns={name: values[keep] for name, values in self.items()}, lines=self.lines[keep])

    def without(self, blank: np.ndarray) -> "Rows":
        return replace(self.chosen(~blank), skipped=tuple(sorted([*self.skipped, *self.lines[blank].tolist()])))

    def ignoring(self, names: Collection[str]) -> "Rows":
        """With these columns among those that are not used."""
        unused = {self.headers.get(name, name): _has_numbers(self[name]) for name in names if name in self}
        kept = {name: values for name, values in self.items() if name not in names}
        return replace(self, columns=kept, unused={**self.unused, **unused}) if unused else self

    def place(self, chosen: np.ndarray) -> str:
        """Such as "heads.csv, rows 3, 8 and 2 more"."""
        lines = self.lines[chosen].tolist()
        return f"{self.origin}, {'rows' if len(lines) > 1 else 'row'} {listed(lines, _MOST_NAMED)}"

    def refuse(self, wrong: np.ndarray, complaint: str) -> None:
        if wrong.any():
            raise InputError(f"{self.place(wrong)}: {complaint}")


def as_rows(name: str, table: Any, columns: Columns) -> Rows:
    """From anything that has columns by name, such as a dict of arrays or a data frame."""
    if not hasattr(table, "keys"):
        raise InputError(f"{name} must be columns by name, such as {{{columns.required[0]!r}: [...], ...}}")
    known = [key for key in columns.required + columns.optional if key != "drawdown" or "value" not in table]
    given = {key: table[key] for key in table if key in known}
    unused = {str(key): _has_numbers(table[key]) for key in table if key not in known}
    for key in (key for key in known if key not in given):
        if key not in _OF_TESTS and (near := nearest(key, unused, NEAR_MISS)):
            raise InputError(f"{name} has an unknown column {near!r}: did you mean {key!r}?")
        if key in columns.required:
            raise InputError(f"{name} has no column {key!r}: it needs {', '.join(columns.required)}")
    found = _same_length(name, {key: _column(key, values) for key, values in given.items()})
    if isinstance(table, Rows):
        rows = replace(table, columns=found, unused={**table.unused, **unused})
    else:  # the columns of pandas and xarray have names, and perhaps units
        headers = {key: str(getattr(column, "name", None) or key) for key, column in given.items()}
        stated = {key: getattr(column, "attrs", {}).get("units") for key, column in given.items()}
        units = {key: unit if isinstance(unit, str) else unit_of(key, headers[key]) for key, unit in stated.items()}
        lines = np.arange(len(found[columns.required[0]]))
        rows = Rows(found, name, lines, headers=headers, units=units, unused=unused)
    for key, values in found.items():
        if key not in TEXT + MAYBE_TEXT:
            needed = key in (*columns.required, "z")
            rows.refuse(~np.isfinite(values) if needed else np.isinf(values), f"{key} must be a finite number")
    return rows


def with_units(tables: Iterable[Rows]) -> list[Column]:
    """The columns that give a unit. That of a flow may be anywhere in its header, as in Q_m3_per_day."""

    def unit(rows: Rows, name: str) -> str:
        return rows.units.get(name) or (rows.headers.get(name, "") if name in FLOWS else "")

    return [Column(rows.origin, name, unit(rows, name)) for rows in tables for name in rows if unit(rows, name)]


def _column(key: str, values: Any) -> np.ndarray:
    if key in TEXT:
        return _labels(values)
    if key not in MAYBE_TEXT:
        return frozen_array(key, values)
    cells = np.asarray(values, None if hasattr(values, "dtype") else object)
    if cells.dtype.kind in "fiu":
        return frozen_array(key, values)
    if cells.dtype.kind in "mM":  # as Python's own, which stop at microseconds
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    texts = np.char.strip(_labels(cells))
    try:
        return frozen_array(key, np.where(texts == "", "nan", texts).astype(float))
    except ValueError:
        return texts


def _has_numbers(column: Any) -> bool:
    return any(isinstance(cell, Real) and cell == cell for cell in np.asarray(column, object).flat)


def _labels(values: Any) -> np.ndarray:
    def label(value: Any) -> str:
        if isinstance(value, float) and value.is_integer():  # a data frame's whole numbers, beside a blank
            return str(int(value))
        is_blank = value is None or str(value == value) != "True"  # NaN, and pandas' NA, do not equal themselves
        return "" if is_blank else str(value)

    return np.vectorize(label, otypes=[str])(np.asarray(values, object))


def _same_length(name: str, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A single value stands for a whole column."""
    shapes: Sequence[tuple[int, ...]] = sorted({values.shape for values in columns.values()} - {()}) or [(1,)]
    if len(shapes) > 1 or len(shapes[0]) != 1 or not shapes[0][0]:
        sizes = ", ".join(f"{key} {values.shape}" for key, values in columns.items())
        raise InputError(f"the columns of {name} must be flat, not empty and of one length, but are {sizes}")
    return {key: np.broadcast_to(values, shapes[0]) for key, values in columns.items()}
