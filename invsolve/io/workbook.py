"""The sheets of an xlsx workbook, as rows of cells."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Row
from invsolve.io.inputs import listed, quoted, refusing_damage, require_modest_table, require_modest_text, zip_members
from invsolve.io.numerals import Cell

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_STALE = re.compile(rb"fullCalcOnLoad=.(1|true)|calcOnSave=.(0|false)")  # openpyxl assumes the first if absent


class Workbook:
    def __init__(self, path: Path) -> None:
        members = zip_members(path)
        if not any(name.endswith("workbook.xml") for name in members):
            kind = "an OpenDocument file" if "content.xml" in members else "an archive, but not an xlsx workbook"
            raise InputError(f"{path} is {kind}: save the table as CSV or xlsx")
        require_modest_text(path, sum(members.values()))
        self.path = path
        self._count_rows()
        self._values = self._load(values=True)

    def sheets(self, name: str | None) -> list[str]:
        """The sheet of that name, in any letter case, or else all that are visible."""
        titles = [sheet.title for sheet in self._values.worksheets]
        if name is None:
            return [title for title in titles if self._values[title].sheet_state == "visible"]
        found = [title for title in titles if title.strip().casefold() == name.strip().casefold()]
        if not found:
            raise InputError(f"{self.path} has no sheet {quoted(name)}: name one of {listed(titles)}")
        return [name] if name in found else found[:1]

    def top_rows(self, title: str, count: int) -> list[Row]:
        with self._reading():
            return self._rows(self._values[title], count)

    def rows(self, title: str) -> list[Row]:
        """Cells merged down a column each get the value, and a formula that was never computed gets its text."""
        with self._reading():
            sheet = self._values[title]
            rows = {line: list(cells) for line, cells in self._rows(sheet)}
            with sheet._get_source() as source:  # a streamed sheet tells its merged cells in no other way
                markup = source.read()
            if _FORMULA.search(markup):
                self._mark_uncomputed(title, rows)
            for reference in _MERGED.findall(markup):
                _fill_merged(rows, reference.decode())
            return [Row(line, cells) for line, cells in rows.items()]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with refusing_damage(self.path, "xlsx workbook"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            yield

    def _count_rows(self) -> None:
        """Parsing its way to the limit would take openpyxl minutes."""
        with self._reading(), zipfile.ZipFile(self.path) as archive:
            for name in (name for name in archive.namelist() if "worksheets/" in name):
                rows = 0
                with archive.open(name) as markup:
                    while block := markup.read(2**20):
                        rows += block.count(b"</row>") + block.count(b"</x:row>")
                        require_modest_table(self.path, rows, 0)

    def _load(self, values: bool) -> Any:
        import openpyxl

        with self._reading():
            content = io.BytesIO(self.path.read_bytes())  # given a path, openpyxl insists on the suffix
            book = openpyxl.load_workbook(content, read_only=True, data_only=values, keep_links=False)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs declare a wrong size
            return book

    def _rows(self, sheet: Any, count: int | None = None) -> list[Row]:
        rows: list[Row] = []
        size = 0
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            size += len(values)  # a cell far to the right makes its whole row long
            require_modest_table(self.path, line, size)
            if values:
                rows.append(Row(line, [_cell(value) for value in values]))
            if len(rows) == count:
                break
        return rows

    def _mark_uncomputed(self, title: str, rows: dict[int, list[Cell]]) -> None:
        """Some libraries store 0 for every formula, and ask the spreadsheet to compute them all when it opens."""
        with zipfile.ZipFile(self.path) as archive:
            stale = any(_STALE.search(archive.read(name)) for name in archive.namelist() if "workbook.xml" in name)
        if not stale and not any("" in cells for cells in rows.values()):
            return
        pairs = zip(*(chain.from_iterable(book[title].rows) for book in (self._values, self._load(False))), strict=True)
        formulas = [(stored, typed.value) for stored, typed in pairs if typed.data_type == "f"]
        placeholders = stale and not any(stored.value for stored, _ in formulas)
        for stored, formula in formulas:
            # A formula whose result is the empty text is stored with the type "str".
            if placeholders or (stored.value is None and stored.data_type == "n"):
                rows[stored.row][stored.column - 1] = formula if isinstance(formula, str) else "=…"
        if stale and not placeholders and (zeros := [cell.coordinate for cell, _ in formulas if cell.value == 0]):
            warn(f"{self.path}: the 0 in {listed(zeros)} may be a formula never computed; recalculate and save it")


def _cell(value: object) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and abs(value) < 1e308:
        return value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _fill_merged(rows: dict[int, list[Cell]], reference: str) -> None:
    from openpyxl.worksheet.cell_range import CellRange

    merged = CellRange(reference)
    column, top = merged.min_col - 1, rows.get(merged.min_row, [])
    if column >= len(top):
        return
    for line in range(merged.min_row + 1, min(merged.max_row, next(reversed(rows))) + 1):
        cells = rows.get(line, [])
        if any(cell != "" for cell in cells):
            cells.extend([""] * (column + 1 - len(cells)))
            cells[column] = top[column]
