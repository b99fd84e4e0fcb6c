"""A table of points, which remembers where each row came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.checks import frozen_array, listed, suggestion

_MOST_NAMED = 5


class Columns(NamedTuple):
    """The columns that a kind of table has."""

    required: tuple[str, ...]
    optional: tuple[str, ...]


WELLS = Columns(("x", "y", "rate"), ("z", "experiment"))
FIXED = Columns(("x", "y", "value"), ("z",))
LEAKS = Columns(("x", "y", "conductance", "level"), ("z",))
READINGS = Columns(("x", "y"), ("z", "value", "experiment", "sigma", "x_ref", "y_ref", "z_ref", "baseline"))
PLACES = Columns(("x", "y"), ("z", "x_ref", "y_ref", "z_ref"))


@dataclass(frozen=True, eq=False, repr=False)
class Rows(Mapping[str, np.ndarray]):
    """Columns by name. `lines` numbers each row as its `origin` does: a file from 1, an array from 0."""

    columns: Mapping[str, np.ndarray]
    origin: str
    lines: np.ndarray
    skipped: tuple[int, ...] = ()  # the lines that were left out, as they hold no reading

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
        raise InputError(f"{name} must be columns by name, such as {{'x': [...], 'y': [...], ...}}")
    known = columns.required + columns.optional
    for key in table:
        if key not in known:
            raise InputError(f"{name} has an unknown column {key!r}: {suggestion(str(key), known)}")
    if missing := [key for key in columns.required if key not in table]:
        raise InputError(f"{name} has no column {missing[0]!r}: it needs {', '.join(columns.required)}")
    found = {key: _labels(table[key]) if key == "experiment" else frozen_array(key, table[key]) for key in table}
    found = _same_length(name, found)
    count = len(found["x"])
    rows = replace(table, columns=found) if isinstance(table, Rows) else Rows(found, name, np.arange(count))
    for key, values in found.items():
        if key != "experiment":
            needed = key in (*columns.required, "z")
            rows.refuse(~np.isfinite(values) if needed else np.isinf(values), f"{key} must be a finite number")
    return rows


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
