"""Reading a table of points from CSV, TSV or xlsx."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.delimited import Row, is_comment
from invsolve.io.headers import Wanted, check_units, is_unit, unit_of
from invsolve.io.inputs import listed, quoted, split_name
from invsolve.io.numerals import Cell, is_gap, is_number, read_numbers
from invsolve.io.sheet import Sheet, label, open_sheet

_LONGEST_LABEL = 200  # every label of a column takes the memory of its longest


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Columns by their canonical names. A blank in an optional one is NaN, or "" if it holds text."""

    path: Path
    columns: Mapping[str, np.ndarray]
    lines: np.ndarray  # the line, or the sheet's row, of each kept row, counted from 1
    skipped: tuple[int, ...]  # likewise, of the rows without a reading
    units: Mapping[str, str]
    ignored: tuple[str, ...]
    description: str


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    text: Collection[str] = ("experiment",),
    skip_if_blank: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Table:
    """`path` may be `FILE.xlsx:SHEET`, and `columns` gives the user's own header for any of the names.

    The columns in `text` hold labels, and the others finite numbers. A row is skipped and counted
    where a column in `skip_if_blank` is blank or NA.
    """
    file, sheet_name = split_name(path)
    wanted = _wanted(file, required, optional, columns or {})
    sheet = open_sheet(file, sheet_name, wanted)
    positions = wanted.locate(sheet.place(sheet.header_line), sheet.headers)
    numeric = [name for name in positions if name not in text]
    rows = _data_rows(sheet, positions, numeric)

    units = {name: unit for name, index in positions.items() if (unit := unit_of(name, sheet.headers[index]))}
    if rows and (below := _row_of_units(rows[0], {name: positions[name] for name in numeric})):
        units, rows = below | units, rows[1:]
    check_units(sheet.place(sheet.header_line), units)

    skipped: list[int] = []
    for index in (positions[name] for name in skip_if_blank if name in positions):
        gaps = {cell for cell in {row.cells[index] for row in rows} if _could_be_gap(cell) and is_gap(cell)}
        skipped += [row.line for row in rows if row.cells[index] in gaps]
        rows = [row for row in rows if row.cells[index] not in gaps]
    if not rows:
        reason = f"all {len(skipped)} lack a {' or '.join(skip_if_blank)}" if skipped else "there are none"
        raise InputError(f"{sheet.place(sheet.header_line)}: no rows to use below this header, as {reason}; add some")

    found, decimal = _numbers(sheet, rows, {name: positions[name] for name in numeric})
    found |= {name: _labels(sheet, rows, index) for name, index in positions.items() if name in text}
    for name in required:
        blank = found[name] == "" if name in text else np.isnan(found[name])
        if blank.any():
            place = sheet.place(rows[blank.argmax()].line)
            raise InputError(f"{place}: {name} is blank or NA; fill it in, or remove the row")

    ignored = tuple(header for index, header in enumerate(sheet.headers) if header and index not in positions.values())
    notes = [
        sheet.format if sheet.delimiter is None else f"{sheet.format}, decimal {decimal}",
        f"header on {sheet.unit} {sheet.header_line}",
        f"{len(rows)} {'row' if len(rows) == 1 else 'rows'} kept, {len(skipped)} skipped",
        *([f"units: {', '.join(f'{name} {quoted(unit)}' for name, unit in units.items())}"] if units else []),
        *([f"ignored: {listed(ignored)}"] if ignored else []),
    ]
    return Table(
        path=file,
        columns={name: found[name] for name in positions},
        lines=np.array([row.line for row in rows]),
        skipped=tuple(sorted(skipped)),
        units=units,
        ignored=ignored,
        description="; ".join(notes),
    )


def _wanted(path: Path, required: Sequence[str], optional: Sequence[str], renamed: Mapping[str, str]) -> Wanted:
    wanted = Wanted(tuple(required), tuple(optional), renamed)
    for name, header in renamed.items():
        if name not in wanted.names:
            raise InputError(f"{path}: columns has the key {quoted(name)}; use one of {', '.join(wanted.names)}")
        if not isinstance(header, str) or not header.strip():
            raise InputError(f"{path}: columns gives {name} as {header!r}; give the text of its header")
        if list(renamed.values()).count(header) > 1:
            raise InputError(f"{path}: columns gives {quoted(header)} for two names; give each its own header")
    return wanted


def _could_be_gap(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell[-1:].isdigit()  # spares a million numbers the full test


def _data_rows(sheet: Sheet, positions: Mapping[str, int], numeric: Sequence[str]) -> list[Row]:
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
            if [label(cell) for cell in cells[:width]] == sheet.headers:
                continue
            unusual.append(len(rows))
        rows.append(row)
    while rows and _is_note(rows[-1]):
        message = f"{sheet.place(rows.pop().line)}: took this for a note, not a row of the table"
        warnings.warn(message, InvsolveWarning, stacklevel=3)
    unusual = [index for index in unusual if index < len(rows)]
    _check_hashes(sheet, [rows[index] for index in unusual], len(rows))
    short = next((rows[index] for index in unusual if len(rows[index].cells) <= last), None)
    for index in unusual:
        rows[index] = _fitted(sheet, rows[index])
    if short and sheet.delimiter:
        message = f"{sheet.place(short.line)}: {len(short.cells)} cells under {width} headers; took the last for blank"
        warnings.warn(message, InvsolveWarning, stacklevel=3)
    return rows


def _is_remark(row: Row, numeric: Sequence[int]) -> bool:
    """A comment, unless it may be a row whose first cell is a label such as #3."""
    if not is_comment(row.cells[0]):
        return False
    return 0 in numeric or not any(is_number(row.cells[index]) for index in numeric if index < len(row.cells))


def _check_hashes(sheet: Sheet, unusual: Sequence[Row], count: int) -> None:
    marked = [row for row in unusual if is_comment(row.cells[0])]
    if marked and len(marked) < count:
        line, cells = marked[0]
        message = f"{sheet.place(line)}: took {quoted(cells[0])} for a label; if the row is commented out, delete it"
        warnings.warn(message, InvsolveWarning, stacklevel=4)


def _is_note(row: Row) -> bool:
    """A sentence, alone in its row."""
    filled = [label(cell) for cell in row.cells if label(cell)]
    return len(filled) == 1 and len(filled[0].split()) > 1 and not any(map(is_number, filled[0].split()[:1]))


def _fitted(sheet: Sheet, row: Row) -> Row:
    width, (line, cells) = len(sheet.headers), row
    # Where only spaces part the cells, nothing shows which one is missing.
    if (sheet.delimiter and any(map(label, cells[width:]))) or (sheet.delimiter == " " and len(cells) < width):
        remedy = "give each header one cell, with NA for a gap"
        if sheet.delimiter == "," and len(cells) > width:
            remedy = "put quotes round a cell that holds a comma, and write decimals with a point"
        raise InputError(f"{sheet.place(line)}: {len(cells)} cells under {width} headers; {remedy}")
    return Row(line, [*cells[:width], *[""] * (width - len(cells))])


def _row_of_units(row: Row, positions: Mapping[str, int]) -> dict[str, str]:
    cells = {name: label(row.cells[index]) for name, index in positions.items()}
    if any(map(is_number, cells.values())) or not any(map(is_unit, cells.values())):
        return {}
    return {name: cell.strip("()[]") for name, cell in cells.items() if not is_gap(cell.strip("()[]"))}


def _numbers(sheet: Sheet, rows: Sequence[Row], positions: Mapping[str, int]) -> tuple[dict[str, np.ndarray], str]:
    indices = list(positions.values())

    def place(index: int) -> str:
        row, column = divmod(index, len(indices))
        return f"{sheet.place(rows[row].line)}, column {quoted(sheet.headers[indices[column]])}"

    values, decimal = read_numbers([row.cells[index] for row in rows for index in indices], place, sheet.delimiter)
    if np.isinf(values).any():
        raise InputError(f"{place(int(np.isinf(values).argmax()))}: the number is infinite; write a finite one")
    return dict(zip(positions, values.reshape(len(rows), -1).T.copy(), strict=True)), decimal


def _labels(sheet: Sheet, rows: Sequence[Row], index: int) -> np.ndarray:
    labels = [label(row.cells[index]) for row in rows]
    longest = max(labels, key=len)
    if len(longest) > _LONGEST_LABEL:
        place = sheet.place(rows[labels.index(longest)].line)
        raise InputError(f"{place}: the label {quoted(longest)} has over {_LONGEST_LABEL} characters; shorten it")
    return np.array(labels, dtype=str)
