"""The tables that Prosys exports for IRIS's Syscal, under their old or their new headers."""

import re
from itertools import islice

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Text, split_line
from invsolve.io.surveys.positions import numbered
from invsolve.io.surveys.readings import completed, in_si
from invsolve.io.surveys.records import TOP, records_of
from invsolve.io.table import read_table
from invsolve.problem.resistivity.survey import MOST_READINGS, ElectrodeSurvey
from invsolve.problem.rows import Rows

_HEADER = re.compile(r"\b(Spa\W?[1-4]|x[ABMN])(\b|_)", re.IGNORECASE)
_POSITIONS = [
    (axis, f"Spa.{4 * row + column + 1}", axis + pole)
    for row, axis in enumerate("xyz")
    for column, pole in enumerate("ABMN")
]
_VALUES = {  # the usual unit, and the headers
    "rhoa": ("Ohm.m", "Rho"),
    "u": ("mV", "Vp", "VMN"),
    "i": ("mA", "In", "IAB"),
    "err": ("%", "Dev.", "Dev. Rho"),
}
_SAME_PLACE = 0.02  # metres
_OF_CHARGEABILITY = "Dev. M"  # it would pass for Dev. in metres


def recognises(text: Text) -> bool:
    return any(len(_HEADER.findall(record.text)) > 2 for record in islice(records_of(text), TOP))


def read(text: Text) -> tuple[ElectrodeSurvey, str]:
    if (count := sum(map(bool, text.lines)) - 1) > MOST_READINGS:
        raise InputError(f"{text.path} has {count:,} rows, and the most is {MOST_READINGS:,}: split the survey")
    _refuse_a_cut(text)
    known = [header for _, *headers in (*_POSITIONS, *_VALUES.values()) for header in headers]
    known += [f"Global {new}" for *_, new in _POSITIONS]
    table = read_table(text.path, (), [*known, _OF_CHARGEABILITY], text=[_OF_CHARGEABILITY])

    def column(name: str, usual_unit: str, *headers: str) -> np.ndarray | None:
        for header in headers:
            if header in table.columns:
                return table.columns[header] * in_si(name, table.units.get(header, usual_unit), str(text.path))
        return None

    coordinates = [column(axis, "m", *headers) for axis, *headers in _POSITIONS]
    for index, (axis, old, new) in enumerate(_POSITIONS):
        others = coordinates[index // 4 * 4 :][:4]
        if coordinates[index] is None and (axis == "x" or any(other is not None for other in others)):
            raise InputError(f"{text.path} has no column {old} or {new}: export the positions of all four electrodes")
    positions = np.array([np.zeros(len(table.lines)) if each is None else each for each in coordinates])
    for (axis, _, new), local in zip(_POSITIONS, positions, strict=True):
        surveyed = column(axis, "m", f"Global {new}")
        if surveyed is not None and surveyed.any() and np.ptp(surveyed - local) > _SAME_PLACE:
            warn(f"{text.path}: took {new} and its like, though Global {new} differs; swap the headers to use those")
            break
    columns = {name: values for name, where in _VALUES.items() if (values := column(name, *where)) is not None}
    if "rhoa" not in columns and not {"u", "i"} <= columns.keys():
        raise InputError(f"{text.path} has no column Rho, nor Vp and In: export it again with them")
    if "err" in columns:
        columns["deviation"] = columns.pop("err")
    survey = numbered(positions.reshape(3, 4, -1).T, Rows(columns, str(text.path), table.lines))
    return completed(survey), "Syscal CSV"


def _refuse_a_cut(text: Text) -> None:
    """The file declares no count. A copy that was broken off ends in a short row, with no line end."""
    above, last = ["", *text.lines][-2:]
    delimiter = next((each for each in "\t;," if each in above), " ")
    if last.strip() and last[0] != "#" and len(split_line(last, delimiter)) < len(split_line(above, delimiter)):
        raise InputError(f"{text.path}, line {len(text.lines)}: the file ends within this row; copy it again")
