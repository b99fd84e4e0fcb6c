"""Text files as rows of cells, whatever their encoding, line ends and delimiter."""

import codecs
import csv
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.io.inputs import FOREIGN, first_bytes, require_modest_table, require_modest_text
from invsolve.io.numerals import Cell, is_gap, is_number

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_BYTES_AT_ONCE = 2**20
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^)\]]*[)\]])?)')  # a unit stays with the word before it
_COMMENT = re.compile(r"\s*(#(?!n/a|nv\b|[a-z/0]+[!?])|%|//|```)", re.IGNORECASE)  # but not a spreadsheet's #REF!


class Row(NamedTuple):
    line: int
    cells: list[Any]  # text, or in a workbook numbers too


class Text(NamedTuple):
    path: Path
    lines: list[str]
    encoding: str


def read_text(path: Path, formats: str) -> Text:
    """`formats` lists what the caller reads, for the message when this is not text."""
    from charset_normalizer import from_bytes

    start = first_bytes(path)
    if kind := next((kind for magic, kind in FOREIGN.items() if start.startswith(magic)), None):
        raise InputError(f"{path} is {kind}: save it as {formats}")
    require_modest_text(path, path.stat().st_size)
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    # The first of these that decodes every byte. No sample is judged, as numbers and units look like no language.
    encodings = [json.detect_encoding(content).removesuffix("-sig"), "cp1252", "latin_1"]
    best = from_bytes(content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False)[0]
    text = str(best).replace("\ufeff", "").rstrip("\x1a\0")
    if "\0" in text:
        if text.count("\0") < 10 and "".join(text[:1000].replace("\0", "").split()).isprintable():
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError(f"{path}, line {line}: a NUL character, which is no part of a text; remove it")
        raise InputError(f"{path} is in no format that is read here: save it as {formats}")
    # Python's csv module on Windows ends lines with two returns. splitlines() would cut at form feeds too.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    rows = text.count("\n")
    require_modest_table(path, rows, rows + _count_delimiters(content))
    return Text(path, text.split("\n"), best.encoding.upper().replace("_", "-").replace("CP", "Windows-"))


def _count_delimiters(content: bytes) -> int:
    """Of the commonest kind. Spaces in a row count as one."""
    codes, counts = np.frombuffer(content, np.uint8), dict.fromkeys(DELIMITERS, 0)
    for start in range(0, len(codes), _BYTES_AT_ONCE):
        for delimiter in DELIMITERS:
            found = codes[start : start + _BYTES_AT_ONCE] == ord(delimiter)
            counts[delimiter] += int(np.count_nonzero(found[1:] > found[:-1] if delimiter == " " else found))
    return max(counts.values())


def is_comment(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_COMMENT.match(cell))


def split_line(line: str, delimiter: str) -> list[str]:
    """One line on its own, for trying delimiters out."""
    if delimiter == " ":
        plain = '"' not in line and "(" not in line and "[" not in line
        return line.split() if plain else [quoted or bare for quoted, bare in _WORD.findall(line)]
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell beyond the module's limit: the wrong delimiter for a long line
        return [line]


def delimiter_fit(lines: Sequence[str], delimiter: str) -> tuple[float, int]:
    """The share and the count of the cells that are numbers, in a sample of the lines."""
    if delimiter == " " and delimiter_fit(lines, "\t")[0] == 1:
        return 0, 0  # the spaces group thousands
    rows = [split_line(line, delimiter)[:200] for line in lines[:: max(1, len(lines) // 20)]]
    found = [is_number(cell) for row in rows if len(row) > 1 for cell in row if not is_gap(cell)]
    return round(sum(found) / max(len(found), 1), 1), sum(found)


def split_rows(text: Text, delimiter: str, start: int = 0) -> Iterator[Row]:
    """The rows from the line of index `start` on. A quoted cell may span lines."""
    lines = text.lines[start:]
    if delimiter == " ":
        yield from (Row(number, split_line(line, " ")) for number, line in enumerate(lines, start + 1))
        return
    # A quote in a comment must not open a cell.
    ended = (f"{line}\n" if line.count('"') % 2 == 0 or not is_comment(line) else "#\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    unclosed = "a quotation mark opens a cell that runs on over other rows; close or remove it"
    try:
        for cells in reader:
            following = start + reader.line_num + 1
            if following > line + 1 and any(_holds_a_row(cell, delimiter) for cell in cells):
                raise InputError(f"{text.path}, line {line}: {unclosed}")
            yield Row(line, cells)
            line = following
    except csv.Error as error:
        raise InputError(f"{text.path}, line {line}: a cell is far too long, or {unclosed}") from error


def _holds_a_row(cell: str, delimiter: str) -> bool:
    return any(sum(map(is_number, line.split(delimiter))) > 1 for line in cell.split("\n")[1:])
