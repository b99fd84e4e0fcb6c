"""Res2DInv's files: the index-based arrays and the general one, with their topography."""

import re
from dataclasses import replace
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Text
from invsolve.io.surveys.ground import Profile, lifted, on_a_line, profile_of
from invsolve.io.surveys.positions import FARTHEST, numbered
from invsolve.io.surveys.readings import completed
from invsolve.io.surveys.records import TOP, Count, Record, Records, lines_of, records_of
from invsolve.problem.resistivity.survey import MOST_READINGS, ElectrodeSurvey
from invsolve.problem.rows import Rows

_GENERAL = 11
_ARRAYS = {1: "Wenner", 2: "pole–pole", 3: "dipole–dipole", 6: "pole–dipole", 7: "Wenner–Schlumberger"}
_ARRAYS |= {4: "Wenner beta", 5: "Wenner gamma", _GENERAL: "general array"}
_NOT_READ = {8: "equatorial dipole–dipole", 10: "offset pole–dipole"}
_NOT_READ |= {12: "cross-borehole", 13: "cross-borehole, as resistances", 15: "gradient"}
# A, B, M and N stand at (p + q·n)·a from the leftmost. These are p and q, with NaN for a remote electrode.
_OFFSETS = {
    1: ((0, 3, 1, 2), (0, 0, 0, 0)),
    2: ((0, np.nan, 1, np.nan), (0, 0, 0, 0)),
    3: ((1, 0, 1, 2), (0, 0, 1, 1)),
    4: ((1, 0, 2, 3), (0, 0, 0, 0)),
    5: ((0, 2, 1, 3), (0, 0, 0, 0)),
    6: ((0, np.nan, 0, 1), (0, 0, 1, 1)),
    7: ((0, 1, 0, 1), (0, 2, 1, 1)),
}
_OPTIONS = {  # the words that announce each, and its values
    "error estimate": ("error estimate", (0,)),
    "geometric factor": ("type of geometric", (0, 1)),
    "measurement": ("of measurement|1 ?= ?r", (0, 1)),
}
_POLES_IN_A_ROW = {2: [0, 2], 3: [0, 2, 3], 4: [0, 1, 2, 3]}
_HEADER_OF_UNIFIED = re.compile(r"#\s*x\b", re.IGNORECASE)
_TOO_STEEP = "the height changes by more than the distance along the ground; correct it, or flag x as horizontal with 1"


class _Header(NamedTuple):
    array: int
    readings: Count
    x_flag: int  # for an index-based array 1 is the midpoint; for the general one 1 is horizontal, 2 along the ground
    value: str
    has_polarisation: bool
    has_errors: bool
    has_level_factors: bool  # they go by the horizontal distances


def recognises(text: Text) -> bool:
    """Below the title are two numbers, each on its own line."""
    top = list(islice(dropwhile(lambda record: not record.is_numeric, records_of(text, 1)), TOP))
    if any(_HEADER_OF_UNIFIED.match(line) for line in text.lines[1:TOP]):
        return False
    return len(top) > 1 and (top[0].is_single or len(top[0].text.split()) == 1) and top[1].is_single


def read(text: Text) -> tuple[ElectrodeSurvey, str]:
    records = Records(text, 1)
    header = _header(records)
    rows = records.rows(header.readings)
    positions, absent, values = (_general if header.array == _GENERAL else _indexed)(records, header, rows)
    columns = {header.value: values[:, 0]}
    if header.has_errors:
        columns["err"] = np.abs(values[:, 1] / np.where(values[:, 0] == 0, np.nan, values[:, 0]))
    survey = numbered(positions, Rows(columns, str(text.path), lines_of(rows)), absent)
    survey = _with_topography(records, header, survey)
    records.finish()
    return survey, f"Res2DInv, {_ARRAYS[header.array]}"


def _header(records: Records) -> _Header:
    records.words()
    records.take("the unit spacing")  # the rows say all that it does
    array = records.whole_number("the type of array")
    if array not in _ARRAYS:
        remedy = "export the survey as a general array, type 11"
        if array in _NOT_READ:
            raise records.error(f"Res2DInv's type {array}, {_NOT_READ[array]}, is not read; {remedy}")
        raise records.error(
            f"{array} is none of Res2DInv's arrays; give a title, the spacing and the type, a line each"
        )
    options = _options(records)
    if array == _GENERAL:
        records.whole_number("the subtype of the array")
        options |= _options(records)
        if "measurement" not in options:
            options["measurement"] = records.whole_number("the type of measurement", (0, 1))
    count = records.count("readings", MOST_READINGS)
    x_flag = records.whole_number("the type of x-location", (0, 1, 2) if array == _GENERAL else (0, 1))
    if has_polarisation := records.whole_number("the flag for induced polarisation") > 0:
        for what in ("name", "unit", "times"):
            records.take(f"the {what} of the induced polarisation")
    options |= _options(records)
    value, has_errors = "r" if options.get("measurement") else "rhoa", "error estimate" in options
    return _Header(array, count, x_flag, value, has_polarisation, has_errors, options.get("geometric factor") == 0)


def _options(records: Records) -> dict[str, int]:
    """The optional lines, each of which is announced in words."""
    found = {}
    while records.next and not records.next.is_numeric:
        words = " ".join(records.take("").text.lower().split())
        if "remote" in words and "location" in words:
            records.take("the position of the remote electrode")
            warn(f"{records.path}, line {records.line}: took this remote electrode for infinitely far")
        elif name := next((name for name, (sign, _) in _OPTIONS.items() if re.search(sign, words)), None):
            found[name] = records.whole_number(f"the type of {name}", _OPTIONS[name][1])
    return found


def _split(records: Records, header: _Header, row: Record, start: int, extra: int) -> list[str]:
    """The value and its error, which follow `start` cells of positions. Polarisation takes `extra` more."""
    least = (1 + header.has_polarisation) * (1 + header.has_errors)
    width = max(least, extra) if header.has_polarisation else least
    records.require_width(row, start + width, f"the positions and the values of this {_ARRAYS[header.array]} file")
    # With polarisation, the error comes before it in a general array and after it in the others.
    error = start + 1 + (header.has_polarisation and header.array != _GENERAL)
    return [row.cells[start], row.cells[error] if header.has_errors else "0"]


def _indexed(records: Records, header: _Header, rows: list[Record]) -> tuple[np.ndarray, ...]:
    p, q = np.array(_OFFSETS[header.array])
    start = 3 if q.any() else 2
    extra = len(rows[0].cells) - start
    table = records.numbers(
        [row._replace(cells=row.cells[:start] + _split(records, header, row, start, extra)) for row in rows]
    )
    x, a, n = table[:, :1], table[:, 1:2], table[:, 2:3] if start == 3 else np.ones((len(rows), 1))
    records.refuse(rows, ~np.isfinite(table[:, :start]).all(axis=1), "x, a or n is missing; fill it in")
    records.refuse(rows, (a <= 0) | (n == 0), "a must be positive, and n not 0; check the type of array")
    records.refuse(rows, (n < 0) & (header.array != 6), "n is negative, as only a pole–dipole's can be; correct it")
    offsets = (p + q * np.abs(n)) * a
    length = np.nanmax(offsets, axis=1, keepdims=True)
    along = np.round(x - header.x_flag * length / 2 + np.where(n < 0, length - offsets, offsets), 6)
    return on_a_line(along.ravel()).reshape(-1, 4, 3), np.isnan(p), table[:, start:]


def _general(records: Records, header: _Header, rows: list[Record]) -> tuple[np.ndarray, ...]:
    full, extra = [], 0
    absent = np.ones((len(rows), 4), bool)
    for index, row in enumerate(rows):
        if not (found := re.fullmatch(r"([234])([.,]0*)?", row.cells[0])):
            raise records.error("a general array's row starts with its count of electrodes; write 2, 3 or 4", row.line)
        poles, cells = _POLES_IN_A_ROW[int(found[1])], ["0"] * 8
        start = 1 + 2 * len(poles)
        extra = extra or len(row.cells) - start
        values = _split(records, header, row, start, extra)
        for place, pole in enumerate(poles):
            cells[2 * pole : 2 * pole + 2] = row.cells[1 + 2 * place : 3 + 2 * place]
        absent[index, poles] = False
        full.append(row._replace(cells=cells + values))
    table = records.numbers(full)
    return np.insert(table[:, :8].reshape(-1, 4, 2), 1, 0.0, axis=2), absent, table[:, 8:]


def _with_topography(records: Records, header: _Header, survey: ElectrodeSurvey) -> ElectrodeSurvey:
    """The heights are in the rows, or in a list below them."""
    x, _, z = survey.electrodes.T
    listed = _listed_ground(records, x)
    if z.any():
        if listed:
            warn(f"{records.path}: the readings have heights of their own, so the list of topography is not used")
        return _with_own_heights(header, survey)
    if not listed:
        return completed(survey)
    ground, is_taped = listed
    if header.array == _GENERAL and header.x_flag:
        is_taped = header.x_flag == 2
    elif np.abs(ground.x[[0, -1]] - x[[0, -1]]).max() > 0.01:
        is_taped = True  # as the format has it, unless the list plainly has the readings' own x
    return lifted(completed(survey), ground.at(x, is_taped), ground.points)


def _with_own_heights(header: _Header, survey: ElectrodeSurvey) -> ElectrodeSurvey:
    x, _, z = survey.electrodes.T
    is_taped = header.x_flag == 2
    if not (is_taped or header.has_level_factors):
        return completed(survey)
    if is_taped and (steep := np.abs(np.diff(z)) > np.diff(x)).any():
        raise InputError(f"{survey.rows.origin}, near x = {x[steep.argmax()]:g}: {_TOO_STEEP}")
    flat = completed(replace(survey, electrodes=on_a_line(x)))
    return lifted(flat, profile_of(x, z, is_taped).points, survey.topography)


def _listed_ground(records: Records, electrodes: np.ndarray) -> tuple[Profile, bool] | None:
    """The list of topography, and whether its x is along the ground."""
    if records.next and "topo" in records.next.text.lower():
        records.words()
    if not records.next or not records.next.is_numeric or records.next.is_zeros:
        return None
    is_taped = records.whole_number("the flag for topography", (0, 1, 2)) == 2
    if not (count := records.count("points of topography", MOST_READINGS, least=0)).value:
        return None
    rows = records.rows(count)
    for row in rows:
        records.require_width(row, 2, "x and the height")
    table = records.numbers(rows)
    records.refuse(rows, ~(np.abs(table) < FARTHEST).all(axis=1), "x or the height is missing or absurd; correct it")
    x, z = table.T
    records.refuse(rows[1:], np.diff(x) < 0, "x is less than in the row above; sort the topography by x")
    records.refuse(rows[1:], (np.abs(np.diff(z)) > np.diff(x)) & is_taped, _TOO_STEEP)
    has_first = records.next and records.next.is_numeric and not records.next.is_zeros
    first = records.whole_number("the number of the point at the first electrode") - 1 if has_first else 0
    if first >= len(x):
        raise records.error(f"the first electrode is at point {first + 1}, beyond {count}; correct it")
    # A 1 is written by habit, so it moves only a list that lies apart from the electrodes.
    if (first or x[0] >= electrodes[-1] or x[-1] <= electrodes[0]) and (shift := electrodes[0] - x[first]):
        warn(
            f"{records.path}: moved the topography by {shift:g} m, to put its point {first + 1} at the first electrode"
        )
        x = x + shift
    return profile_of(x, z, is_taped, first), is_taped
