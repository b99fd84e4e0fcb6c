"""What of a result is exported: its grid, the fields on it, and its tables of readings, estimates and the like."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.io.estimates import Interval, intervals
from invsolve.io.hdf5 import as_text
from invsolve.io.inputs import listed, quoted
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid, stored_survey
from invsolve.problem.grid import Grid
from invsolve.problem.resistivity.survey import POLES, ElectrodeSurvey
from invsolve.problem.rows import FURTHER

_TABLES = {"readings": "point readings", "estimates": "estimates of single numbers", "electrodes": "electrodes"}
_TABLES |= {"samples": "direct samples of the field", "flows": "measured flows"}
_READING_AXES = (("reading",), ("data/reading",))
_FIRST = (
    *("resistivity", "theta", "theta_mean", "u"),
    *("experiment", "name", *POLES, "x", "y", "z", "x_ref", "y_ref", "z_ref", "time", "observed", "predicted"),
    "predicted_std",
)


class Field(NamedTuple):
    values: np.ndarray
    axis: str | None = None  # a leading one, such as experiment
    labels: tuple[str, ...] = ()  # along that axis


@dataclass(frozen=True)
class Content:
    grid: Grid
    title: str
    fields: Mapping[str, Field]
    tables: Mapping[str, Mapping[str, np.ndarray]]  # those of _TABLES that it has
    survey: ElectrodeSurvey | None

    @property
    def is_a_section(self) -> bool:
        return self.survey is not None and self.survey.spread.is_a_line

    @property
    def crs(self) -> str | None:
        """That of the grid's x and y. A section's are not on the map."""
        return None if self.is_a_section else self.grid.crs

    def on_the_map(self, along: np.ndarray) -> np.ndarray | None:
        """The x and y, in the survey's file, of these places on a section. None where they are just `along` and 0."""
        if self.survey is None or not self.is_a_section:
            return None
        spread = self.survey.spread
        x, plan = spread.places[spread.is_used, 0], self.survey.electrodes[spread.is_used, :2]
        if np.array_equal(plan, np.outer(x, [1, 0])):
            return None
        middle = plan.mean(axis=0)
        direction = (x - x.mean()) @ (plan - middle) / np.sum((x - x.mean()) ** 2) if np.ptp(x) else [1, 0]
        return middle[:, None] + np.outer(direction, along - x.mean())


def select(result: Result, name: str | None) -> Content:
    content = _whole(result)
    if name is None:
        return content
    if name in _TABLES:
        if name not in content.tables:
            raise InputError(f"this result has no {_TABLES[name]}: export one of {listed(content.fields)}")
        return replace(content, fields={}, tables={name: content.tables[name]})
    array, colon, label = name.partition(":")
    array = _plain(array)
    if array not in content.fields:
        choices = [*content.fields, *content.tables]
        raise InputError(f"this result has no field {quoted(array)}: choose one of {listed(choices)}")
    field = content.fields[array]
    if colon:
        if label not in field.labels:
            remedy = f"choose one of {listed(field.labels)}" if field.axis else f"ask for {array} alone"
            raise InputError(f"{array} has no {field.axis or 'part'} {quoted(label)}: {remedy}")
        field = Field(field.values[field.labels.index(label)])
    return replace(content, fields={array: field}, tables={})


def layers(content: Content) -> dict[str, np.ndarray]:
    """One array on the grid for each field, experiment and sample, under a name that is printable and its own."""
    if not content.fields:
        (table,) = content.tables
        raise InputError(f"this format holds fields on the grid, not {_TABLES[table]}: export those to .csv or .nc")
    found = {name: field.values for name, field in content.fields.items() if field.axis is None}
    for name, field in content.fields.items():
        for label, values in zip(field.labels, field.values, strict=False):
            # Short enough for the 255 bytes of a legacy VTK name, even with every byte escaped.
            title = stem = f"{name}_{shortened(label, 64)}"
            copy = 1
            while title in found:
                copy += 1
                title = f"{stem}_{copy}"
            found[title] = values
    return found


def shortened(text: str, size: int) -> str:
    """On one line, and within `size` bytes of UTF-8."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable.encode()[:size].decode(errors="ignore")


def _whole(result: Result) -> Content:
    grid = stored_grid(result) if result.settings.get("grid") else None
    found, readings = {}, {}
    for name, axes in sorted(result.dimensions.items(), key=lambda item: _rank(item[0].removeprefix("data/"))):
        values, axes = np.asarray(result.arrays[name]), tuple(axes)
        if axes in _READING_AXES and name.startswith("data/") and (name,) != axes:
            readings[_plain(name.removeprefix("data/"))] = _column(values)
        elif grid and grid.axes in (axes, axes[1:]) and not name.startswith(("problem/", "far/")):
            if values.shape[-len(grid.shape) :] != grid.shape:
                raise InputError(f"this result is damaged, as {name} does not have its grid's shape: compute it again")
            field = Field(values.astype(float))
            if axes != grid.axes:
                labels = as_text(result.arrays.get(axes[0], np.arange(len(values))))
                field = Field(field.values, _plain(axes[0]), tuple(labels.tolist()))
            found[_plain(name)] = field
    if grid is None or not found:
        model = result.summary.get("model", "this")
        raise InputError(f"a result of the {model} model has no fields on a grid to export: see inspect --json")
    survey = stored_survey(result)
    tables = {"readings": readings, "estimates": _estimates(result), "electrodes": survey and _electrodes(survey)}
    tables |= {name: _further(result, name) for name in FURTHER}
    title = str(result.settings.get("title") or "")
    return Content(grid, title, found, {name: table for name, table in tables.items() if table}, survey)


def _further(result: Result, table: str) -> dict[str, np.ndarray]:
    names = (name.removeprefix(f"{table}/") for name in result.dimensions if name.startswith(f"{table}/"))
    return {name: _column(result.arrays[f"{table}/{name}"]) for name in sorted(names, key=_rank)}


def _column(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind in "fiub" else as_text(values)


def _electrodes(survey: ElectrodeSurvey) -> dict[str, np.ndarray]:
    """`along` is the x of a section."""
    columns = {"number": np.arange(len(survey.electrodes)) + 1}
    columns |= dict(zip("xyz", survey.electrodes.T, strict=True))
    return columns | ({"along": survey.spread.places[:, 0]} if survey.spread.is_a_line else {})


def _estimates(result: Result) -> dict[str, np.ndarray]:
    columns = zip(Interval._fields, zip(*intervals(result.summary), strict=True), strict=False)
    return {key: np.array(values, str if key in ("name", "zone") else float) for key, values in columns}


def _rank(name: str) -> int:
    return _FIRST.index(name) if name in _FIRST else len(_FIRST)


def _plain(name: str) -> str:
    return name.replace("/", "_")
