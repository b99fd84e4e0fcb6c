"""Finding a table in a text file or a workbook: its sheet, its delimiter, its header and the rows below."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from invsolve.errors import InputError
from invsolve.io.delimited import DELIMITERS, Row, Text, delimiter_fit, is_comment, read_text, split_line, split_rows
from invsolve.io.headers import Wanted
from invsolve.io.inputs import MOST_COLUMNS, first_bytes, listed, quoted, require_modest_table
from invsolve.io.numerals import Cell, is_number, is_text
from invsolve.io.workbook import Workbook

_SEARCHED = 200  # rows, for the header
_SEARCHED_WIDTH = 20_000  # characters of each


class Worksheet(NamedTuple):
    origin: str  # the file and its sheet, for messages
    unit: str  # what the user calls a row there
    header_line: int
    headers: list[str]
    rows: Iterable[Row]
    delimiter: str | None  # None in a workbook
    format: str

    def place(self, line: int) -> str:
        return f"{self.origin}, {self.unit} {line}"


def open_worksheet(path: Path, name: str | None, wanted: Wanted) -> Worksheet:
    if first_bytes(path).startswith(b"PK\x03\x04"):
        return _from_workbook(Workbook(path), name, wanted)
    text = read_text(path, "CSV or xlsx")
    if name is not None:
        raise InputError(f"{path} is not an xlsx workbook, so it has no sheet {quoted(name)}: give the file alone")
    return _from_text(text, wanted)


def label(cell: Cell) -> str:
    """A cell as text. A spreadsheet does not tell 1 from 1.0."""
    return cell.strip() if isinstance(cell, str) else repr(cell).removesuffix(".0")


def find_delimiter(text: Text, wanted: Wanted) -> tuple[str, list[Row]]:
    """The delimiter that shows most of the wanted headers, and the top of the file as it cuts it."""
    filled = ((number, line[:_SEARCHED_WIDTH]) for number, line in enumerate(text.lines, 1) if line.strip())
    top = list(islice(filled, _SEARCHED))
    # NumPy writes its header as a comment.
    lines = [(number, line.lstrip("#%/ ") if is_comment(line) else line) for number, line in top]
    cut = {delimiter: [Row(number, split_line(line, delimiter)) for number, line in lines] for delimiter in DELIMITERS}

    def fit(delimiter: str) -> tuple[float, ...]:
        hits = max(_hits(row, wanted) for row in cut[delimiter])
        share, count = delimiter_fit([line for _, line in top], delimiter)
        # Spaces cut "x, y, value" into the right headers too, so they come last.
        return hits, count > 0, hits > 1 and delimiter != " ", share, count

    if not top:
        raise InputError(f"{text.path} is blank: write a header such as {','.join(wanted.required)} and rows below it")
    delimiter = max(DELIMITERS, key=fit)
    return delimiter, cut[delimiter]


def _from_text(text: Text, wanted: Wanted) -> Worksheet:
    delimiter, top = find_delimiter(text, wanted)
    header = _find_header(f"{text.path}", top, wanted)
    rows = split_rows(text, delimiter, header.line - 1)
    whole = next(rows)
    if not is_comment(text.lines[header.line - 1]):
        header = whole  # a header cell may run over two lines
    _require_modest(text.path, header, len(text.lines))
    form = f"text, {text.encoding}, separated by {DELIMITERS[delimiter]}"
    return Worksheet(f"{text.path}", "line", header.line, _headers(header), rows, delimiter, form)


def _from_workbook(book: Workbook, name: str | None, wanted: Wanted) -> Worksheet:
    tops = {title: book.top_rows(title, _SEARCHED) for title in book.sheets(name)}
    hits = {title: max(_hits(row, wanted) for row in top) for title, top in tops.items() if top}
    if not hits:
        raise InputError(f"{book.path} has only empty sheets: save it again with the table in it")
    complete = [title for title in hits if any(_is_complete(row, wanted) for row in tops[title])]
    if len(complete) > 1:
        raise InputError(
            f"{book.path} has such a table on the sheets {listed(complete)}: name one as {book.path}:SHEET"
        )
    title = complete[0] if complete else max(hits, key=lambda title: hits[title])
    origin = f"{book.path}, sheet {quoted(title)}"
    header = _find_header(origin, tops[title], wanted)
    rows = [row for row in book.rows(title) if row.line > header.line]
    _require_modest(book.path, header, len(rows))
    return Worksheet(origin, "row", header.line, _headers(header), rows, None, f"xlsx, sheet {quoted(title)}")


def _require_modest(path: Path, header: Row, rows: int) -> None:
    """Short rows are filled up to the header's width."""
    if len(header.cells) > MOST_COLUMNS:
        raise InputError(
            f"{path} has {len(header.cells):,} columns, and the limit is {MOST_COLUMNS:,}: give each point its own row"
        )
    require_modest_table(path, 0, rows * len(_headers(header)))


def _headers(row: Row) -> list[str]:
    headers = [label(cell) for cell in row.cells]
    while headers and not headers[-1]:
        headers.pop()
    return headers


def _hits(row: Row, wanted: Wanted) -> int:
    return len(wanted.matches([label(cell) for cell in row.cells[:500]]))


def _is_complete(row: Row, wanted: Wanted) -> bool:
    return set(wanted.required) <= set(wanted.matches(_headers(row)))


def _find_header(origin: str, top: Sequence[Row], wanted: Wanted) -> Row:
    """The first row with most of the wanted headers, or else the words above the first numbers."""
    best = max(top, key=lambda row: _hits(row, wanted))
    if _hits(best, wanted):
        return best
    words = None
    for row in top:
        numbers, texts = sum(map(is_number, row.cells)), sum(map(is_text, row.cells))
        if numbers > 1 and numbers >= texts:
            break
        if texts and (words is None or texts >= sum(map(is_text, words.cells))):
            words = row
    if words is None:
        raise InputError(f"{origin} has no header: above the numbers, name the columns ({', '.join(wanted.required)})")
    return words
