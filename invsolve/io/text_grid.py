"""A grid of numbers in a text file, as spreadsheets, NumPy, pandas, R and people save it."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import DELIMITERS, Row, Text, delimiter_fit, is_comment, split_line
from invsolve.io.numerals import is_number, is_text, read_numbers
from invsolve.io.rasters.raster import Axis, Raster, arrange


def read_text_grid(text: Text, expected: tuple[int, ...] | None) -> Raster:
    """`expected` is the grid's shape, if known. It settles whether an edge is data, labels or padding."""
    path = text.path
    kept = [(number, line) for number, line in enumerate(text.lines, 1) if line.strip(" ") and not is_comment(line)]
    delimiter = max(DELIMITERS, key=lambda delimiter: delimiter_fit([line for _, line in kept], delimiter))
    rows = [Row(number, [cell.strip() for cell in split_line(line, delimiter)]) for number, line in kept]
    rows = _without_notes(path, rows, expected)
    if (len(rows), len(rows[0].cells)) != expected or any(is_text(row.cells[0]) for row in rows):
        rows = _without_labels(path, rows)
    framed = _has_coordinates(rows, expected)
    if framed:
        rows[0].cells[0] = ""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    for number, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values, where the other lines have {width}; "
                "give every line one value for each column, with NaN for a gap"
            )
        del cells[width:]
    values, decimal = read_numbers(
        [cell for row in rows for cell in row.cells],
        lambda index: f"{path}, line {rows[index // width].line}, value {index % width + 1}",
        delimiter,
    )
    values = values.reshape(-1, width)
    notes = [f"text, {text.encoding}, separated by {DELIMITERS[delimiter]}, decimal {decimal}"]
    if framed:
        notes.append("x in the first line, y down the side")
        return arrange(path, values[1:, 1:], (Axis("y", values[1:, 0]), Axis("x", values[0, 1:])), notes)
    return arrange(path, _without_padding(path, rows, values, expected), (Axis(), Axis()), notes)


def _without_notes(path: Path, rows: list[Row], expected: tuple[int, ...] | None) -> list[Row]:
    """Drop a title and a header, the lines at the top that are mostly words, and a sentence at the bottom."""
    start = 0
    for index, (_, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell]
        if filled and 2 * sum(map(is_text, filled)) < len(filled):
            break
        start = index + 1 if filled else start
    if not any(any(row.cells) for row in rows[start:]):
        raise InputError(f"{path} holds no grid of numbers: write one line of numbers for each row of the grid")
    # Under a title, an empty row sets it apart. Under a header, or if the grid needs it, it may be a gap.
    if start and sum(map(bool, rows[start - 1].cells)) == 1:
        while not any(rows[start].cells) and (expected is None or len(rows) - start > expected[0]):
            start += 1
    rows = rows[start:]
    last = [cell for cell in rows[-1].cells if cell]
    if len(rows) > 1 and last and all(map(is_text, last)) and re.search(r"[^\W\d]{3}.* ", " ".join(last)):
        warn(f"{path}: took line {rows.pop().line} for a note")
    return rows


def _without_labels(path: Path, rows: list[Row]) -> list[Row]:
    """Drop a first line and a first column that only count or name the others, as pandas and R write."""

    def counts(cells: list[str]) -> bool:
        return len(cells) > 2 and any(cells == [str(i + base) for i in range(len(cells))] for base in (0, 1))

    top, dropped = rows[0].cells, []
    if len(rows) > 1 and (counts(top) or counts(top[1:])):
        rows, dropped = rows[1:], ["line"]
    first_column = [row.cells[0] for row in rows]
    if len(top) > 1 and (counts(first_column) or all(map(is_text, first_column))):
        rows, dropped = [Row(number, cells[1:] or [""]) for number, cells in rows], [*dropped, "column"]
    if dropped:
        warn(f"{path}: took the first {' and '.join(dropped)} for labels")
    return rows


def _has_coordinates(rows: list[Row], expected: tuple[int, ...] | None) -> bool:
    """Whether x runs along the first line and y down the first column, with no number in the corner."""
    top, side = rows[0].cells, [row.cells[0] for row in rows[1:]]
    if is_number(top[0]) or (len(rows), len(top)) == expected:
        return False
    return _evenly_spaced(top[1:]) and _evenly_spaced(side)


def _evenly_spaced(cells: list[str]) -> bool:
    try:
        steps = np.diff([float(cell.replace(",", ".")) for cell in cells if "inf" not in cell.lower()])
    except ValueError:
        return False
    return len(steps) > 1 and bool(np.all(np.abs(steps - steps.mean()) < 0.05 * abs(steps.mean())))


def _without_padding(path: Path, rows: list[Row], values: np.ndarray, expected: tuple[int, ...] | None) -> np.ndarray:
    """A wholly empty line or column is either a spreadsheet's padding or a gap across the grid."""
    filled = np.array([[bool(cell) for cell in row.cells] for row in rows])
    trimmed = values[np.ix_(filled.any(axis=1), filled.any(axis=0))]
    if trimmed.shape == values.shape or values.shape == expected:
        return values
    if trimmed.shape == expected:
        return trimmed
    square = [grid for grid in (values, trimmed) if grid.shape[0] == grid.shape[1]]
    if len(square) == 1 and expected is None:
        reading = "padding" if square[0] is trimmed else "gaps"
        warn(f"{path}: took the empty lines or columns for {reading}, which makes the grid square")
        return square[0]
    empty_lines = [row.line for row in rows if not any(row.cells)]
    place = f"line {empty_lines[0]}" if empty_lines else f"column {np.argmin(filled.any(axis=0)) + 1}"
    raise InputError(f"{path}: {place} is empty; remove it, or fill it with NaN if it is a gap in the grid")
