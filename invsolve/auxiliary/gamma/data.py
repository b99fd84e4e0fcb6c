"""Reading a list of positive samples from an array, a text file or a workbook."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import Row, delimiter_fit, is_comment, read_text, split_line
from invsolve.io.fields import named_arrays
from invsolve.io.headers import Wanted
from invsolve.io.inputs import first_bytes, listed, quoted, split_name, zip_members
from invsolve.io.numerals import Cell, is_gap, is_number, is_text, read_numbers
from invsolve.io.rasters.variables import Variable, unpacked
from invsolve.io.table import read_table
from invsolve.io.workbook import Workbook
from invsolve.io.worksheet import label
from invsolve.problem.checks import describe_shape
from invsolve.problem.options import PathLike

_USUAL_NAMES = ("samples", "value", "data/observed")
_ROWS_EXAMINED = 200


class _Samples(NamedTuple):
    values: np.ndarray  # NaN for a gap
    place: Callable[[int], str]
    skipped: int = 0  # gaps that are left out of `values`


def read_samples(name: PathLike) -> np.ndarray:
    """`name` may be `FILE:NAME` for one array or column, and for a workbook `FILE:SHEET` or `FILE:SHEET:COLUMN`."""
    path, part = split_name(name)
    if first_bytes(path).startswith(b"PK\x03\x04") and not any(item.endswith(".npy") for item in zip_members(path)):
        found = _from_workbook(path, part)
    else:
        with named_arrays(path) as arrays:
            found = _from_arrays(path, arrays[1], part and part.lstrip("/")) if arrays else _from_text(path, part)

    if len(bad := np.flatnonzero((found.values <= 0) | np.isinf(found.values))):
        others = f" (and so are {len(bad) - 1:,} more)" if len(bad) > 1 else ""
        raise InputError(
            f"{found.place(int(bad[0]))}: the sample {found.values[bad[0]]:g} is out of range{others}; "
            "every sample of a gamma distribution is positive and finite"
        )
    samples = found.values[~np.isnan(found.values)]
    if samples.size < 2 or samples.min() == samples.max():
        raise InputError(f"{path} holds fewer than two different samples, which cannot give both k and θ")
    if gaps := found.skipped + found.values.size - samples.size:
        warn(f"{path}: skipped {gaps:,} blank or NaN of {gaps + samples.size:,}")
    return samples


def _from_arrays(path: Path, variables: Mapping[str, Variable], name: str | None) -> _Samples:
    if name is None:
        lists = [key for key, variable in variables.items() if np.prod(variable.shape) > 1] or list(variables)
        name = _only(path, lists, "arrays")
    if name not in variables:
        raise InputError(f"{path} has no array {quoted(name)}; it has {listed(filter(None, variables))} with a name")
    variable, subject = variables[name], f"{path}:{name}" if name else f"{path}"
    if variable.unusable or sum(n > 1 for n in variable.shape) > 1:
        held = variable.unusable or f"{describe_shape(variable.shape)} values"
        raise InputError(f"{subject} holds {held}: save the samples as a 1D array of real numbers")
    return _Samples(unpacked(path, variable).ravel(), lambda index: f"{subject}, index {index} (from 0)")


def _from_text(path: Path, column: str | None) -> _Samples:
    text = read_text(path, "CSV, xlsx, .npy, .npz, HDF5 or MATLAB")
    lines = [(number, line.strip(" ")) for number, line in enumerate(text.lines, 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not is_comment(line)]
    delimiter = _delimiter([line for _, line in lines[:_ROWS_EXAMINED]])
    rows = [Row(number, split_line(line, delimiter)) for number, line in lines]
    return _from_rows(path, None, rows, column, delimiter)


def _delimiter(lines: Sequence[str]) -> str:
    for delimiter in "\t;|":
        if sum(delimiter in line for line in lines) >= max(len(lines) / 2, 1):
            return delimiter
    numbers = [line for line in lines if is_number(line.strip('"'))]
    if 2 * len(numbers) > len(lines):
        # 1,5 is one number, unless the header shows that the comma parts two columns.
        above = lines[: lines.index(numbers[0])]
        return "," if above and all("," in line for line in (above[-1], *numbers)) else "\t"
    common = [delimiter for delimiter in ", " if 2 * sum(delimiter in line for line in lines) >= len(lines)]
    return max(common or ", ", key=lambda delimiter: delimiter_fit(lines, delimiter))


def _from_workbook(path: Path, part: str | None) -> _Samples:
    book = Workbook(path)
    titles = [title for title in book.sheets(None) if _first_numbers(book.top_rows(title, _ROWS_EXAMINED)) is not None]
    worksheet, colon, column = (part or "").partition(":")
    if colon or worksheet.casefold() in map(str.casefold, titles):
        titles, part = book.sheets(worksheet), column or None
    title = _only(path, titles, "sheets of numbers")
    return _from_rows(path, title, book.rows(title), part, None)


def _from_rows(
    path: Path, worksheet: str | None, rows: Sequence[Row], column: str | None, delimiter: str | None
) -> _Samples:
    origin = f"{path}, line" if worksheet is None else f"{path}, sheet {quoted(worksheet)}, row"
    rows = [row for row in rows if any(map(label, row.cells))]
    start = _first_numbers(rows)
    if start is None:
        raise InputError(f"{path} holds no numbers: write one sample on each line")
    above, body = rows[:start], rows[start:]
    if len(body) == 1 and column is None:  # the samples run along one row
        cells = list(body[0].cells)
        cells = cells[1:] if is_text(cells[0]) else cells
        return _parsed(cells, lambda index: f"{origin} {body[0].line}, sample {index + 1}", delimiter)
    top = body[:_ROWS_EXAMINED]
    filled = [i for i in range(max(len(row.cells) for row in top)) if any(label(_cell(row, i)) for row in top)]
    if len(filled) == 1 and column is None:
        return _single_column(origin, above, body, filled[0], delimiter)

    numeric = [i for i in filled if _holds_numbers(top, i)]
    header = max(reversed(above), key=lambda row: sum(_is_name(_cell(row, i)) for i in filled), default=None)
    if header and not all(label(_cell(header, i)) for i in numeric):
        header = None  # only a title
    if header is None and len(numeric) == 1 and column is None:
        return _single_column(origin, above, body, numeric[0], delimiter, alone=False)
    if header is None:
        raise InputError(f"{path} has {len(filled)} columns and no header: keep one, or name them and give FILE:COLUMN")
    column = column or _only(path, [label(_cell(header, i)) for i in numeric], "columns of numbers")
    source = path if worksheet is None else f"{path}:{worksheet}"
    names = [label(cell) for cell in header.cells]
    if not Wanted(("value",), (), {"value": column}).matches(names):
        raise InputError(f"{path} has no column {quoted(column)}: name one of {listed(filter(None, names))}")
    table = read_table(source, ["value"], columns={"value": column}, skip_if_blank=["value"])
    return _Samples(table.columns["value"], lambda index: f"{origin} {table.lines[index]}", len(table.skipped))


def _single_column(
    origin: str, above: Sequence[Row], body: Sequence[Row], index: int, delimiter: str | None, alone: bool = True
) -> _Samples:
    for row in above:  # a mistyped first sample must not pass for a header
        if (cell := label(_cell(row, index))) and not _is_name(cell):
            if " " not in cell and not is_gap(cell):
                raise InputError(f"{origin} {row.line}: {quoted(cell)} is neither a number nor a header; mend it")
            warn(f"{origin} {row.line}: took {quoted(cell)} for no sample")
    headers = {label(_cell(row, index)) for row in above} - {""}
    body = [row for row in body if label(_cell(row, index)) not in headers]
    while is_text(last := _cell(body[-1], index)) and " " in label(last) and not label(last)[0].isdigit():
        warn(f"{origin} {body.pop().line}: took this for a note")
    for row in body:
        if alone and len(row.cells) > index + 1 and any(map(label, row.cells[index + 1 :])):
            raise InputError(f"{origin} {row.line}: more than one value, where the others have one; remove the rest")
    return _parsed([_cell(row, index) for row in body], lambda row: f"{origin} {body[row].line}", delimiter)


def _parsed(cells: Sequence[Cell], place: Callable[[int], str], delimiter: str | None) -> _Samples:
    return _Samples(read_numbers(cells, place, delimiter).values, place)


def _first_numbers(rows: Sequence[Row]) -> int | None:
    return next((index for index, row in enumerate(rows) if any(map(is_number, row.cells))), None)


def _is_name(cell: Cell) -> bool:
    """Not a gap, a spreadsheet's error, or a number with something stuck to it."""
    return is_text(cell) and not any(word[0].isdigit() or word[0] in "#<>~" for word in label(cell).split())


def _cell(row: Row, index: int) -> Cell:
    return row.cells[index] if index < len(row.cells) else ""


def _holds_numbers(rows: Sequence[Row], index: int) -> bool:
    """Whether a column is mostly numbers, other than those of the rows themselves."""
    labels = [label(_cell(row, index)) for row in rows]
    counts = any(labels == [str(base + number) for number in range(len(rows))] for base in (0, 1))
    return not counts and sum(map(is_number, labels)) > sum(map(is_text, labels))


def _only(path: Path, names: Sequence[str], kind: str) -> str:
    usual = [name for sought in _USUAL_NAMES for name in names if name.casefold() == sought]
    if len(names) != 1 and not usual:
        remedy = f"name one of {listed(names)} as {path}:NAME" if names else "save the samples in it again"
        raise InputError(f"{path} has {len(names)} {kind}: {remedy}")
    return (usual or names)[0]
