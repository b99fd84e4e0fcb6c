"""A grid of numbers in a text file, as spreadsheets, NumPy, pandas, R and people save it."""

import codecs
import csv
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, InvsolveWarning
from invsolve.problem.options import FEWEST_POINTS

_GAPS = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "missing"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([ed][+-]?\d+)?|[+-]?inf(inity)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_text_grid(path: Path) -> np.ndarray:
    rows = _without_labels(path, _without_heading(path, _split(path, _decode(path))))
    widest = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    for line, cells in rows:
        if len(cells) != widest:
            raise InputError(f"{path}, line {line}: {len(cells)} values, where the other lines have {widest}")
    _check_commas(path, rows)
    values = np.array(
        [[_number(path, row.line, column, cell) for column, cell in enumerate(row.cells)] for row in rows]
    )
    values = _without_padding(path, rows, values)
    if min(values.shape) < FEWEST_POINTS:
        raise InputError(
            f"{path} has {values.shape[0]} lines of {values.shape[1]} values, which is too narrow for a field: "
            "write one line for each row of the grid, not a list of points"
        )
    return values


def _decode(path: Path) -> str:
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    if b"\0" in content:
        raise InputError(f"{path} is not a .npy, HDF5 or CSV file: save the field as one of those")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _split(path: Path, text: str) -> list[_Row]:
    """Cut the lines by whichever delimiter yields the most numbers."""
    lines = enumerate(text.lower().replace("\N{MINUS SIGN}", "-").rstrip("\x1a").splitlines(), start=1)
    kept = [(number, line) for number, line in lines if line.strip(" ") and not re.match(r"\s*(#(?!n/a)|%)", line)]

    def cells(line: str, delimiter: str | None) -> list[str]:
        if delimiter is None:
            return [cell.strip('"') for cell in line.split()]
        try:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as CSV: {error}") from error

    def fit(delimiter: str | None) -> tuple[float, int]:
        split = [cells(line, delimiter) for _, line in kept[:: max(1, len(kept) // 20)]]
        found = [bool(_NUMBER.fullmatch(cell)) for row in split for cell in row if cell not in _GAPS and len(row) > 1]
        return round(sum(found) / max(len(found), 1), 1), sum(found)

    delimiter = max(("\t", ";", ",", "|", None), key=fit)
    return [_Row(number, cells(line, delimiter)) for number, line in kept]


def _is_text(cell: str) -> bool:
    return cell not in _GAPS and not _NUMBER.fullmatch(cell)


def _without_heading(path: Path, rows: list[_Row]) -> list[_Row]:
    """Drop a title and a header: the lines at the top that are mostly words."""
    start = 0
    for index, (line, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell]
        if filled and 2 * sum(map(_is_text, filled)) < len(filled):
            break
        if {"x", "y"} <= {re.split(r"[\s(\[_]", cell)[0] for cell in filled} and len(filled) > 2:
            raise InputError(f"{path}, line {line}: this is a list of points; write one line for each row of the grid")
        start = index + 1 if filled else start
    if not any(any(row.cells) for row in rows[start:]):
        raise InputError(f"{path} holds no grid of numbers")
    return rows[start:]


def _without_labels(path: Path, rows: list[_Row]) -> list[_Row]:
    """Drop a first line and a first column that only count or name the others, as pandas and R write."""

    def counts(cells: list[str]) -> bool:
        return len(cells) > 2 and any(cells == [str(i + base) for i in range(len(cells))] for base in (0, 1))

    top, dropped = rows[0].cells, []
    if len(rows) > 1 and (counts(top) or counts(top[1:])):
        rows, dropped = rows[1:], ["line"]
    first_column = [row.cells[0] for row in rows]
    if len(top) > 1 and (counts(first_column) or all(map(_is_text, first_column))):
        rows, dropped = [_Row(line, cells[1:] or [""]) for line, cells in rows], [*dropped, "column"]
    if dropped:
        warnings.warn(f"{path}: took the first {' and '.join(dropped)} for labels", InvsolveWarning, stacklevel=2)
    elif not _NUMBER.fullmatch(top[0]) and _evenly_spaced(top[1:]) and _evenly_spaced(first_column[1:]):
        raise InputError(f"{path}: the first line and column look like coordinates; remove them, lowest y first")
    return rows


def _evenly_spaced(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(map(_NUMBER.fullmatch, cells)):
        return False
    gaps = np.diff([_parse(cell) for cell in cells])
    return bool(np.all(np.abs(gaps - gaps.mean()) < 0.05 * abs(gaps.mean())))


def _check_commas(path: Path, rows: list[_Row]) -> None:
    """A comma within a number is a decimal point, unless the file leaves that in doubt."""
    marked = [(row.line, cell) for row in rows for cell in row.cells if "," in cell and _NUMBER.fullmatch(cell)]
    if not marked:
        return
    if all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in marked) or any("." in c for r in rows for c in r.cells):
        line, cell = marked[0]
        raise InputError(f"{path}, line {line}: is the comma in {cell!r} decimal? Write numbers like 1234.5")


def _parse(cell: str) -> float:
    return float(cell.replace(",", ".").replace("d", "e"))


def _number(path: Path, line: int, column: int, cell: str) -> float:
    if cell in _GAPS:
        return np.nan
    if not _NUMBER.fullmatch(cell):
        raise InputError(f"{path}, line {line}, value {column + 1}: {cell[:30]!r} is not a number; write NaN for a gap")
    return _parse(cell)


def _without_padding(path: Path, rows: list[_Row], values: np.ndarray) -> np.ndarray:
    """A wholly empty line or column is either a spreadsheet's padding or a gap across the grid."""
    filled = np.array([[bool(cell) for cell in row.cells] for row in rows])
    trimmed = values[np.ix_(filled.any(axis=1), filled.any(axis=0))]
    if trimmed.shape == values.shape:
        return values
    square = [grid for grid in (values, trimmed) if grid.shape[0] == grid.shape[1]]
    if len(square) == 1:
        reading = "padding" if square[0] is trimmed else "gaps"
        message = f"{path}: took the empty lines or columns for {reading}, which makes the grid square"
        warnings.warn(message, InvsolveWarning, stacklevel=2)
        return square[0]
    empty_lines = [row.line for row in rows if not any(row.cells)]
    place = f"line {empty_lines[0]}" if empty_lines else f"column {np.argmin(filled.any(axis=0)) + 1}"
    raise InputError(f"{path}: {place} is empty; remove it, or fill it with NaN if it is a gap in the grid")
