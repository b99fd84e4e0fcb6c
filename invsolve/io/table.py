"""Reading a table of points from CSV, TSV or xlsx."""

import os
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Row
from invsolve.io.headers import Wanted
from invsolve.io.inputs import listed, quoted, split_name
from invsolve.io.numerals import is_gap, is_number, is_text, read_numbers
from invsolve.io.table_rows import data_rows, refuse_summary, row_of_units, warn_of_sums, without_gaps
from invsolve.io.worksheet import Worksheet, label, open_worksheet
from invsolve.problem.columns import unit_of
from invsolve.problem.rows import MAYBE_TEXT, TEXT

_LONGEST_LABEL = 200  # every label of a column takes the memory of its longest
_SAMPLE = 1000  # rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Columns by their canonical names. A blank in an optional one is NaN, or "" if it holds text."""

    path: Path
    columns: Mapping[str, np.ndarray]
    lines: np.ndarray  # the line, or the sheet's row, of each kept row, counted from 1
    skipped: tuple[int, ...]  # likewise, of the rows without a reading
    units: Mapping[str, str]
    headers: Mapping[str, str]
    ignored: Mapping[str, bool]  # by header: whether the column holds numbers
    description: str


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    text: Collection[str] = TEXT,
    skip_if_blank: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Table:
    """`path` may be `FILE.xlsx:SHEET`, and `columns` gives the user's own header for any of the names.

    The columns in `text` hold labels, and the others finite numbers. A row is skipped and counted
    where a column in `skip_if_blank` is blank or NA. A column of times that are not all numbers comes as text.
    """
    file, sheet_name = split_name(path)
    wanted = _wanted(file, required, optional, columns or {})
    sheet = open_worksheet(file, sheet_name, wanted)
    positions = wanted.locate(sheet.place(sheet.header_line), sheet.headers)
    numeric = [name for name in positions if name not in text]
    rows = data_rows(sheet, positions, [name for name in numeric if name not in MAYBE_TEXT])

    headers = {name: sheet.headers[index] for name, index in positions.items()}
    units = {name: unit for name, header in headers.items() if (unit := unit_of(name, header))}
    if rows and (below := row_of_units(rows[0], {name: positions[name] for name in numeric})):
        units, rows = below | units, rows[1:]

    needed = [name for name in skip_if_blank if name in positions]
    if "drawdown" in needed and all(is_gap(row.cells[positions["drawdown"]]) for row in rows):
        needed.remove("drawdown")  # it asks for drawdowns to be predicted
    rows, skipped = without_gaps(rows, [positions[name] for name in needed])
    if not rows:
        reason = f"all {len(skipped)} lack a {' or '.join(needed)}" if skipped else "there are none"
        raise InputError(f"{sheet.place(sheet.header_line)}: no rows to use below this header, as {reason}; add some")

    refuse_summary(sheet, rows)
    worded = [name for name in MAYBE_TEXT if name in numeric and _has_text(rows, positions[name])]
    found, decimal = _numbers(sheet, rows, {name: positions[name] for name in numeric if name not in worded})
    warn_of_sums(sheet, rows, found)
    for name in positions.keys() - found.keys():
        found[name] = _labels(sheet, rows, positions[name]) if name == "experiment" else _texts(rows, positions[name])
    for name in required:
        blank = found[name] == "" if name in text else np.isnan(found[name])
        if blank.any():
            place = sheet.place(rows[blank.argmax()].line)
            raise InputError(f"{place}: {name} is blank or NA; fill it in, or remove the row")

    ignored = {
        header: any(is_number(row.cells[index]) for row in rows[:_SAMPLE])
        for index, header in enumerate(sheet.headers)
        if header and index not in positions.values()
    }
    notes = [
        sheet.format if sheet.delimiter is None else f"{sheet.format}, decimal {decimal}",
        f"header on {sheet.unit} {sheet.header_line}",
        f"{len(rows)} {'row' if len(rows) == 1 else 'rows'} kept, {len(skipped)} skipped",
    ]
    if units:
        notes.append("units: " + ", ".join(f"{name} {quoted(unit)}" for name, unit in units.items()))
    if ignored:
        notes.append(f"ignored: {listed(ignored)}")
    return Table(
        path=file,
        columns={name: found[name] for name in positions},
        lines=np.array([row.line for row in rows]),
        skipped=tuple(skipped),
        units=units,
        headers=headers,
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


def _numbers(sheet: Worksheet, rows: Sequence[Row], positions: Mapping[str, int]) -> tuple[dict[str, np.ndarray], str]:
    indices = list(positions.values())

    def place(index: int) -> str:
        row, column = divmod(index, len(indices))
        return f"{sheet.place(rows[row].line)}, column {quoted(sheet.headers[indices[column]])}"

    values, decimal = read_numbers([row.cells[index] for row in rows for index in indices], place, sheet.delimiter)
    if np.isinf(values).any():
        raise InputError(f"{place(int(np.isinf(values).argmax()))}: the number is infinite; write a finite one")
    return dict(zip(positions, values.reshape(len(rows), -1).T.copy(), strict=True)), decimal


def _has_text(rows: Sequence[Row], index: int) -> bool:
    return any(is_text(row.cells[index]) for row in rows)


def _texts(rows: Sequence[Row], index: int) -> np.ndarray:
    """Names or date-times, with "" for a gap."""
    cells = (label(row.cells[index])[:_LONGEST_LABEL] for row in rows)
    return np.array(["" if not cell[-1:].isdigit() and is_gap(cell) else cell for cell in cells], dtype=str)


def _labels(sheet: Worksheet, rows: Sequence[Row], index: int) -> np.ndarray:
    labels = [label(row.cells[index]) for row in rows]
    longest = max(labels, key=len)
    if len(longest) > _LONGEST_LABEL:
        place = sheet.place(rows[labels.index(longest)].line)
        raise InputError(f"{place}: the label {quoted(longest)} has over {_LONGEST_LABEL} characters; shorten it")
    seen: dict[str, str] = {}
    for text in dict.fromkeys(labels):
        twin = seen.setdefault(" ".join(unicodedata.normalize("NFKC", text).casefold().split()), text)
        if twin != text:
            place = sheet.place(rows[labels.index(text)].line)
            warn(f"{place}: {text!a} and {twin!a} are two labels; if they are one, spell them alike")
            break
    return np.array(labels, dtype=str)
