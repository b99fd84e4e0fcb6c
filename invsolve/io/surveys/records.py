"""A survey's file as counts and rows of numbers, which are taken in turn."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Text, is_comment, split_line
from invsolve.io.inputs import quoted
from invsolve.io.numerals import is_number, read_numbers

TOP = 200  # lines with something in them, which tell the format

_SEPARATING_COMMA = re.compile(r"\.|(?<!\d),|,(?!\d)|,\d+,")
_REMARK = re.compile(r"#(?!n/a|nv\b).*", re.IGNORECASE)


class Record(NamedTuple):
    line: int
    text: str
    cells: list[str]  # none in a comment

    @property
    def is_numeric(self) -> bool:
        return bool(self.cells) and (self.cells[0].isdecimal() or is_number(self.cells[0]))

    @property
    def is_single(self) -> bool:
        """One number, and perhaps words about it."""
        return self.is_numeric and not any(map(is_number, self.cells[1:2]))

    @property
    def is_zeros(self) -> bool:
        return bool(self.cells) and not "".join(self.cells[:1] if self.is_single else self.cells).strip("0.,")


def records_of(text: Text, start: int = 0) -> Iterator[Record]:
    for number, line in enumerate(islice(text.lines, start, None), start + 1):
        if line := line.strip().strip(",;").strip():
            if is_comment(line.lstrip('"')):
                yield Record(number, line, [])
            elif cells := _cells(_REMARK.sub("", line).strip()):
                yield Record(number, line, cells)


def _cells(line: str) -> list[str]:
    """A comma is a decimal mark only between digits, in a line that has other separators and no point."""
    if '"' in line:
        line = " ".join(split_line(line, ",")).replace('"', " ")
    cells = line.replace(";", " ").replace("|", " ").split()
    if "," in line and (len(cells) == 1 or _SEPARATING_COMMA.search(line)):
        return " ".join(cells).replace(",", " ").split()
    return cells


class Count(NamedTuple):
    value: int
    line: int
    of: str

    def __str__(self) -> str:
        return f"the {self.value:,} {self.of} that line {self.line} declares"


class Records:
    def __init__(self, text: Text, start: int = 0) -> None:
        self.path, self._rest = text.path, records_of(text, start)
        self.line = start  # of the last one taken
        self.next = next(self._rest, None)

    def error(self, complaint: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}, line {line or self.line}: {complaint}")

    def take(self, what: str) -> Record:
        if (record := self.next) is None:
            raise self.error(f"the file ends before {what}; copy it again, or complete it")
        self.line, self.next = record.line, next(self._rest, None)
        return record

    def words(self) -> list[Record]:
        """Takes the titles, names and comments before the next number."""
        found = []
        while self.next and not self.next.is_numeric:
            found.append(self.take(""))
        return found

    def whole_number(self, what: str, allowed: Sequence[int] | None = None) -> int:
        self.words()
        record = self.take(what)
        if not record.is_single or not (found := re.fullmatch(r"\+?(\d{1,18})(\.0*)?", record.cells[0])):
            raise self.error(f"{quoted(record.text)} stands in place of {what}; write one whole number there")
        if allowed and int(found[1]) not in allowed:
            raise self.error(f"{what} is {found[1]}; write {' or '.join(map(str, allowed))}")
        return int(found[1])

    def count(self, of: str, most: int, least: int = 1) -> Count:
        value = self.whole_number(f"the count of {of}")
        if not least <= value <= most:
            remedy = "correct the count, or split the survey" if value else "add them, and correct the count"
            raise self.error(f"{value:,} {of} are declared, and {least} to {most:,} can be read; {remedy}")
        return Count(value, self.line, of)

    def rows(self, count: Count, width: int = 2) -> list[Record]:
        """Exactly as many as were declared. A line with fewer cells than `width` belongs to what follows them."""
        found: list[Record] = []
        while len(found) < count.value:
            if self.next is None or (self.next.is_numeric and len(self.next.cells) < width):
                raise self.error(f"the rows end after {len(found):,} of {count}; correct the count, or add the rest")
            if (record := self.take("")).cells and not record.is_numeric:
                raise self.error(f"{quoted(record.text)} is among {count}; remove it, or correct the count")
            found += [record] if record.cells else []
        while self.next and not self.next.cells:
            self.take("")
        if self.next and self.next.is_numeric and not (self.next.is_single or self.next.is_zeros):
            raise self.beyond(count)
        return found

    def beyond(self, count: Count) -> InputError:
        self.take("")
        return self.error(f"this row is beyond {count}; correct the count, or remove the row")

    def require_width(self, row: Record, width: int, columns: str) -> None:
        if len(row.cells) != width:
            complaint = f"{len(row.cells)} values, where {columns} make {width}"
            raise self.error(f"{complaint}; give each one value, with NA for a gap", row.line)

    def numbers(self, rows: Sequence[Record]) -> np.ndarray:
        """A row for each of these, which are equally wide."""
        width = len(rows[0].cells)
        cells = [cell for row in rows for cell in row.cells]
        values = read_numbers(cells, lambda index: f"{self.path}, line {rows[index // width].line}").values
        return values.reshape(len(rows), width)

    def refuse(self, rows: Sequence[Record], wrong: np.ndarray, complaint: str) -> None:
        if wrong.any():
            raise self.error(complaint, rows[int(wrong.argmax())].line)

    def finish(self) -> None:
        """Zeros may close a file."""
        while self.next:
            record = self.take("")
            if record.cells and not record.is_zeros:
                warn(f"{self.path}, line {record.line}: {quoted(record.text)} and all that follows it is not read")
                return


def lines_of(rows: Sequence[Record]) -> np.ndarray:
    return np.array([row.line for row in rows])
