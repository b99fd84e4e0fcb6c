"""The unified data format of pyGIMLi and BERT: electrodes, readings by their numbers, and perhaps topography."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from invsolve.errors import warn
from invsolve.io.delimited import Text
from invsolve.io.inputs import listed
from invsolve.io.surveys.ground import draped, without_a_height
from invsolve.io.surveys.positions import FARTHEST
from invsolve.io.surveys.readings import completed, in_si
from invsolve.io.surveys.records import TOP, Count, Record, Records, lines_of, records_of
from invsolve.problem.resistivity.survey import MOST_ELECTRODES, MOST_READINGS, POLES, ElectrodeSurvey
from invsolve.problem.rows import Rows

_COORDINATES = {"x": "x", "y": "y", **dict.fromkeys(("z", "h", "height", "elevation"), "z")}
_READINGS = {name: name for name in (*POLES, "rhoa", "r", "u", "i", "k", "err", "valid")}
_READINGS |= {"c1": "a", "c2": "b", "p1": "m", "p2": "n", "rho_a": "rhoa", "ra": "rhoa", "rho": "r", "z": "r", "v": "u"}
_READINGS |= {"error": "err", "std": "err"}
_NAME = re.compile(r"([^\s,;|#\"/(\[]+)(?:/([^\s,;|\"]+)|[ ]?[(\[]([^)\]]*)[)\]])?")
_HIGHEST = 9000  # metres: a greater y is a northing


class _Block(NamedTuple):
    rows: list[Record]
    columns: dict[str, np.ndarray]
    units: dict[str, str]
    others: list[str]  # the names of the columns that hold something else


def recognises(text: Text) -> bool:
    top = [record for record in islice(records_of(text), TOP) if record.is_numeric]
    return any(record.is_single and record.cells[0].isdecimal() for record in top[:2])


def read(text: Text) -> tuple[ElectrodeSurvey, str]:
    records = Records(text)
    electrodes = _points(records, records.count("electrodes", MOST_ELECTRODES), may_lack="z")
    readings = _block(records, records.count("readings", MOST_READINGS), _READINGS, [*POLES, "rhoa", "err"])
    topography = {}
    records.words()
    if records.next and not records.next.is_zeros:
        topography = _points(records, records.count("points of topography", MOST_READINGS))
    records.finish()

    is_y_up = _is_y_the_height(electrodes, topography)
    if is_y_up and ("z" in electrodes or len(np.unique(electrodes["x"])) < len(electrodes["x"])):
        warn(f"{text.path}: took y for the height; if it is a place on the map, give every electrode the same z but 0")
    survey = ElectrodeSurvey(_stacked(electrodes, is_y_up), _rows(records, readings), _stacked(topography, is_y_up))
    _refuse_counting_from_zero(survey)
    if np.any(valid := readings.columns.get("valid", 0)):
        survey = survey.without(np.equal(valid, 0), "the file marks it as not valid")
    return _on_the_ground(survey), "unified format"


def _block(records: Records, count: Count, known: Mapping[str, str], usual: list[str]) -> _Block:
    """The line above the rows that has most of the `known` names is their header. Without one they are the `usual`."""
    headers = {record.line: _NAME.findall(record.text.casefold()) for record in records.words()}
    names = {line: [known.get(word, word) for word, *_ in header] for line, header in headers.items()}
    needed = {"x"} if known is _COORDINATES else {"a", "m"}
    lines = [line for line in names if needed <= set(names[line])]
    line = max(lines[::-1], key=lambda line: len(known.keys() & names[line]), default=0)
    rows = records.rows(count, width=1 if line and names[line] == ["x"] else 2)
    width = int(np.median([len(row.cells) for row in rows]))
    if not line and not len(usual) - 2 <= width <= len(usual):
        raise records.error(f"name the columns above this row, as in '# {' '.join(usual)}'", rows[0].line)
    found = names[line] if line else ["x", "z"] if width == 2 else usual[:width]
    if len(found) > width and found[width] not in known:
        found = found[:width]  # the rest is a remark
    for row in rows:
        records.require_width(row, len(found), f"the columns {' '.join(found)[:80]}")
    if twice := [name for name in known if found.count(name) > 1]:
        raise records.error(f"two columns are both {twice[0]}; remove or rename one", line)
    if missing := needed - set(found):
        raise records.error(f"no column is named {min(missing)}; name them as in '# {' '.join(usual)}'", line)
    read = [index for index, name in enumerate(found) if name in known]  # the others may hold dates or names
    table = records.numbers([row._replace(cells=[row.cells[index] for index in read]) for row in rows])
    columns = {found[index]: values for index, values in zip(read, table.T, strict=True)}
    others = [name for at, name in enumerate(found) if at not in read and _has_content(rows, at)]
    units = {name: slash or bracket for name, (_, slash, bracket) in zip(found, headers.get(line, ()), strict=False)}
    for name in columns.keys() - {*POLES, "valid"}:
        unit = units.get(name, "")
        if name == "err" and unit.startswith(("ohm", "ω")):
            continue
        columns[name] = columns[name] * in_si(name, unit, f"{records.path}, line {line}")
    return _Block(rows, columns, units, others)


def _has_content(rows: list[Record], column: int) -> bool:
    """pyGIMLi writes every column that it knows, with zeros in those that it lacks."""
    return any(row.cells[column].strip("0.,eE+-") for row in rows)


def _points(records: Records, count: Count, may_lack: str = "") -> dict[str, np.ndarray]:
    block = _block(records, count, _COORDINATES, ["x", "y", "z"])
    if block.others:
        warn(f"{records.path}: the {count.of} have columns that are not read, {listed(block.others)}; only x, y, z are")
    for name, values in block.columns.items():
        wrong = np.abs(values) >= FARTHEST if name == may_lack else ~(np.abs(values) < FARTHEST)
        records.refuse(block.rows, wrong, f"{name} is missing or is no position; correct it")
    return block.columns


def _is_y_the_height(electrodes: Mapping[str, np.ndarray], topography: Mapping[str, np.ndarray]) -> bool:
    """pyGIMLi keeps a section's heights in y. A grid on the map has electrodes side by side instead."""
    if any(np.any(points.get("z", 0)) for points in (electrodes, topography)):
        return False
    x, y = electrodes["x"], electrodes.get("y", np.zeros(1))
    if not np.ptp(y):
        return "z" not in electrodes if y.any() else bool(np.any(topography.get("y", 0)))
    if np.abs(y).max() > _HIGHEST:
        return False
    order = np.argsort(x)
    is_a_profile = (np.abs(np.diff(y[order])) < 2 * np.diff(x[order])).all()
    is_a_grid = len(np.unique(x)) * len(np.unique(y)) == len(x)
    return bool(is_a_profile or y.max() < 0 or (y.max() == 0 and not is_a_grid))


def _stacked(points: Mapping[str, np.ndarray], is_y_up: bool) -> np.ndarray:
    zeros = np.zeros(len(points.get("x", ())))
    return np.column_stack([points.get(axis, zeros) for axis in ("xzy" if is_y_up else "xyz")])


def _rows(records: Records, block: _Block) -> Rows:
    columns = dict.fromkeys("bn", np.zeros(len(block.rows))) | block.columns
    if block.others and not any(np.any(columns.get(name, 0)) for name in ("rhoa", "r", "u")):
        raise records.error(
            f"none of {listed(block.others)} is a value; name it rhoa, r, or u and i", block.rows[0].line
        )
    if "u" in columns and "i" not in columns and not columns.keys() & {"rhoa", "r"}:
        raise records.error("u has no current beside it; add a column i", block.rows[0].line)
    if "err" in columns:
        columns["err"] = np.abs(columns["err"])  # one that was divided by a voltage has its sign
    unit = block.units.get("err", "")
    if unit.startswith(("ohm", "ω")):
        resistance = columns.get("r", columns.get("u", np.nan) / columns.get("i", np.nan))
        is_of_rhoa = unit.removeprefix("ohm").removeprefix("ω") not in ("", "s")
        columns["err"] = columns["err"] / np.abs(columns.get("rhoa", np.nan) if is_of_rhoa else resistance)
    elif "err" in columns and not unit and (usual := np.median(np.nan_to_num(columns["err"]))) >= 0.5:
        warn(
            f"{records.path}: took err for percent, as it is about {usual:.3g}; name it err/%, or err/Ohm if it is that"
        )
        columns["err"] = columns["err"] / 100
    return Rows(columns, str(records.path), lines_of(block.rows))


def _refuse_counting_from_zero(survey: ElectrodeSurvey) -> None:
    """Then the last electrode is never named, and 0 is no busier than the others, as a remote one would be."""
    poles, count = np.array([survey.rows[name] for name in POLES]), len(survey.electrodes)
    has_zero = (poles == 0).any(axis=0)
    busiest = np.unique(poles[poles > 0], return_counts=True)[1].max(initial=0)
    if poles.max() == count - 1 and has_zero.sum() <= busiest and not has_zero.all():
        survey.rows.refuse(
            has_zero,
            f"the electrodes seem to count from 0, as no reading has number {count}; add 1 to each, "
            "or if 0 is a remote one remove the last electrode",
        )


def _on_the_ground(survey: ElectrodeSurvey) -> ElectrodeSurvey:
    """Electrodes without heights get them from the topography, and from those that have one."""
    electrodes, topography = survey.electrodes, survey.topography
    if (lacking := without_a_height(electrodes)).any():
        warn(f"{survey.rows.origin}: {lacking.sum()} electrodes have no height, and take theirs from the ground around")
        topography = np.concatenate([topography, electrodes[~lacking]])
    elif electrodes[:, 2].any() or not topography[:, 2].any():
        return completed(survey)
    flat = completed(replace(survey, electrodes=np.nan_to_num(electrodes) * [1, 1, 0], topography=topography[:0]))
    return draped(flat, topography) if len(topography) else flat
