"""Telling a table's rows of data from what else lies below its header: units, comments, notes and totals."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Row, is_comment
from invsolve.io.headers import is_unit
from invsolve.io.inputs import quoted
from invsolve.io.numerals import Cell, is_gap, is_number
from invsolve.io.worksheet import Worksheet, label

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|totale|summ?e?|suma|gesamt|mean|average|mittelwert|moyenne):?", re.IGNORECASE
)


def data_rows(sheet: Worksheet, positions: Mapping[str, int], numeric: Sequence[str]) -> list[Row]:
    """Each as wide as the header. Empty rows, comments, repeats of the header and closing notes are left out."""
    width, last = len(sheet.headers), max(positions.values())
    of_numbers = [positions[name] for name in numeric]
    probe = max(of_numbers, default=last)
    rows: list[Row] = []
    unusual = []
    for row in sheet.rows:
        cells = row.cells
        # Most rows are whole and end in a digit, and need no closer look.
        if len(cells) != width or _could_be_gap(cells[probe]) or str(cells[0]).lstrip()[:1] in "#%/":
            if not any(map(label, cells)) or _is_remark(row, of_numbers):
                continue
            if [label(cell) for cell in cells[:width]] == sheet.headers or _is_rule(cells):
                continue
            unusual.append(len(rows))
        rows.append(row)
    while rows and width > 1 and _is_note(rows[-1]):
        warn(f"{sheet.place(rows.pop().line)}: took this for a note, not a row of the table")
    unusual = [index for index in unusual if index < len(rows)]
    _check_hashes(sheet, [rows[index] for index in unusual], len(rows))
    short = next((rows[index] for index in unusual if len(rows[index].cells) <= last), None)
    for index in unusual:
        rows[index] = _fitted(sheet, rows[index])
    if short and sheet.delimiter:
        warn(f"{sheet.place(short.line)}: {len(short.cells)} cells under {width} headers; took the last for blank")
    return rows


def without_gaps(rows: list[Row], indices: Sequence[int]) -> tuple[list[Row], list[int]]:
    """The rows that have something in each of these columns, and the lines of the others."""
    skipped: list[int] = []
    for index in indices:
        gaps = {cell for row in rows if _could_be_gap(cell := row.cells[index]) and is_gap(cell)}
        skipped += [row.line for row in rows if row.cells[index] in gaps]
        rows = [row for row in rows if row.cells[index] not in gaps]
    return rows, sorted(skipped)


def _could_be_gap(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell[-1:].isdigit()  # spares a million numbers the full test


def _is_remark(row: Row, numeric: Sequence[int]) -> bool:
    """A comment, unless it may be a row whose first cell is a label such as #3."""
    if not is_comment(row.cells[0]):
        return False
    return 0 in numeric or not any(is_number(row.cells[index]) for index in numeric if index < len(row.cells))


def _is_rule(cells: Sequence[Cell]) -> bool:
    """Nothing but dashes: a line under the header, or the units of numbers that have none."""
    return not any(label(cell).strip("-–—=") for cell in cells)


def _check_hashes(sheet: Worksheet, unusual: Sequence[Row], count: int) -> None:
    marked = [row for row in unusual if is_comment(row.cells[0])]
    if marked and len(marked) < count:
        line, cells = marked[0]
        warn(f"{sheet.place(line)}: took {quoted(cells[0])} for a label; if the row is commented out, delete it")


def _is_note(row: Row) -> bool:
    """A sentence, alone in its row."""
    filled = [label(cell) for cell in row.cells if label(cell)]
    return len(filled) == 1 and len(filled[0].split()) > 1 and not any(map(is_number, filled[0].split()[:1]))


def _fitted(sheet: Worksheet, row: Row) -> Row:
    width, (line, cells) = len(sheet.headers), row
    # Where only spaces part the cells, nothing shows which one is missing.
    if (sheet.delimiter and any(map(label, cells[width:]))) or (sheet.delimiter == " " and len(cells) < width):
        remedy = "give each header one cell, with NA for a gap"
        if sheet.delimiter == "," and len(cells) > width:
            remedy = "put quotes round a cell that holds a comma, and write decimals with a point"
        raise InputError(f"{sheet.place(line)}: {len(cells)} cells under {width} headers; {remedy}")
    return Row(line, [*cells[:width], *[""] * (width - len(cells))])


def row_of_units(row: Row, positions: Mapping[str, int]) -> dict[str, str]:
    cells = {name: label(row.cells[index]) for name, index in positions.items()}
    if any(map(is_number, cells.values())) or not any(map(is_unit, cells.values())):
        return {}
    return {name: cell.strip("()[]") for name, cell in cells.items() if not is_gap(cell.strip("()[]"))}


def refuse_summary(sheet: Worksheet, rows: Sequence[Row]) -> None:
    """A last row of totals would pass for a point. A label that the row above has too is an experiment's."""
    if len(rows) <= 2:
        return
    for above, cell in zip(rows[-2].cells, rows[-1].cells, strict=True):
        if _SUMMARY.fullmatch(label(cell)) and cell != above:
            raise InputError(f"{sheet.place(rows[-1].line)}: {quoted(cell)} marks a summary of the rows; remove it")


def warn_of_sums(sheet: Worksheet, rows: Sequence[Row], numbers: Mapping[str, np.ndarray]) -> None:
    with np.errstate(all="ignore"):
        sums = [line[-1] != 0 and np.isclose(line[:-1].sum(), line[-1], 1e-6, 0) for line in numbers.values()]
    if len(rows) > 3 and len(sums) > 1 and all(sums):
        warn(f"{sheet.place(rows[-1].line)}: each number is the sum of those above; if it is a total, remove it")
