"""The .stg files of AGI's SuperSting: three lines of header, and a record for each reading."""

import re
from itertools import islice

from invsolve.errors import InputError
from invsolve.io.delimited import Text, split_line
from invsolve.io.surveys.positions import numbered
from invsolve.io.surveys.readings import completed, in_si
from invsolve.io.surveys.records import TOP, Count, Record, Records, lines_of, records_of
from invsolve.problem.resistivity.survey import MOST_READINGS, ElectrodeSurvey
from invsolve.problem.rows import Rows

_RECORD = re.compile(r'"?\d+"?\s*([,;\t|])\s*"?USER\b', re.IGNORECASE)
_COUNT = re.compile(r"Records\s*:\s*(\d{1,18})", re.IGNORECASE)
_UNIT = re.compile(r"\bUnits?\s*:\s*(\w+)", re.IGNORECASE)
_RESISTANCE, _DEVIATION, _APPARENT, _POSITIONS = 4, 5, 7, range(9, 21)


def recognises(text: Text) -> bool:
    top = islice(records_of(text), TOP)
    return any(_RECORD.match(each.text) or (_COUNT.search(each.text) and "Firmware" in each.text) for each in top)


def read(text: Text) -> tuple[ElectrodeSurvey, str]:
    records = Records(text)
    header: list[Record] = []
    while records.next and not _RECORD.match(records.next.text) and not (header and _UNIT.search(header[-1].text)):
        header.append(records.take(""))
    line, declared = _stated(text, header, _COUNT, "Records: 500")
    if not 0 < int(declared) <= MOST_READINGS:
        remedy = "correct the count, or split the survey" if int(declared) else "download the survey again"
        raise records.error(f"{declared} records are declared, and 1 to {MOST_READINGS:,} can be read; {remedy}", line)
    count = Count(int(declared), line, "records")
    line, unit = _stated(text, header, _UNIT, "Unit: meter")
    metres = in_si("x", unit, f"{text.path}, line {line}")
    rows = [_numeric_part(records, row) for row in records.rows(count, width=1)]
    if records.next and _RECORD.match(records.next.text):
        raise records.beyond(count)
    records.finish()
    table = records.numbers(rows)
    columns = {"r": table[:, 0], "deviation": table[:, 1] / 1000}
    if metres == 1:  # otherwise the file does not say whether they are in Ω·m
        columns["rhoa"] = table[:, 2]
    survey = numbered(metres * table[:, 3:].reshape(-1, 4, 3), Rows(columns, str(text.path), lines_of(rows)))
    return completed(survey), "AGI .stg" if metres == 1 else f"AGI .stg, from {unit.lower()} to metres"


def _stated(text: Text, header: list[Record], pattern: re.Pattern[str], example: str) -> tuple[int, str]:
    for record in header:
        if found := pattern.search(record.text):
            return record.line, found[1]
    raise InputError(f"{text.path} has nothing like {example!r} in its header: restore the instrument's three lines")


def _numeric_part(records: Records, row: Record) -> Record:
    start = _RECORD.match(row.text)
    cells = split_line(row.text, start[1] if start else ",")
    if len(cells) <= _POSITIONS[-1]:
        raise records.error("the record ends before x, y and z of all four electrodes; copy the file again", row.line)
    return row._replace(cells=[cells[index] for index in (_RESISTANCE, _DEVIATION, _APPARENT, *_POSITIONS)])
