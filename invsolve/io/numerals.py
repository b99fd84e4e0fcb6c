"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.inputs import quoted

Cell = str | float  # a workbook stores its numbers as such

_GAPS = {"", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "null", "none", "missing", "-", "--", "—"}
_PLAIN = str.maketrans("−–－．\xa0\u202f\u2009’\n", "---.   ' ", "\u200b\u200e\u200f\ufeff")
_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
_EXPONENT = r"(?:[eEdD][+-]?\d+)?"


def _grouped(mark: str) -> str:
    return rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]} ']\d{{3}})+"


def _either_way(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^{pattern}$", re.MULTILINE)


# Each by the decimal mark. 1,234 is a number under both, and proves neither.
_NUMBER = {m: _line(rf"[+-]?(?:(?:{_grouped(m)}|\d+)(?:[{m}]\d*)?|[{m}]\d+){_EXPONENT}") for m in ".,"}
_DOUBTFUL = {m: _line(_either_way(m)) for m in ".,"}
_SURELY_GROUPED = {
    m: _line(rf"[+-]?[1-9]\d{{0,2}}(?:[{_OTHER[m]}]\d{{3}})+(?:[{m}]\d*|[{_OTHER[m]}]\d{{3}})") for m in ".,"
}
_SURELY_DECIMAL = {m: _line(rf"(?!{_either_way(m)})[+-]?(?:{_grouped(m)}|\d*)[{m}]\d+{_EXPONENT}") for m in ".,"}


class Numbers(NamedTuple):
    values: np.ndarray  # NaN for a gap
    decimal: str  # "point" or "comma"


def is_gap(cell: Cell) -> bool:
    return isinstance(cell, str) and _tidy(cell).lower() in _GAPS


def is_number(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return True
    text = _tidy(cell)
    return text.lower().lstrip("+-") in ("inf", "infinity") or any(form.match(text) for form in _NUMBER.values())


def is_text(cell: Cell) -> bool:
    return not is_gap(cell) and not is_number(cell)


def read_numbers(cells: Sequence[Cell], place: Callable[[int], str], delimiter: str | None = None) -> Numbers:
    """All the numbers of one file, which share a decimal mark. `place` names the cell at an index."""
    stored = {index: cell for index, cell in enumerate(cells) if not isinstance(cell, str)}
    texts = [cell.strip() if isinstance(cell, str) else "0" for cell in cells]
    joined = "\n".join(texts)
    if not joined.isascii() or joined.count("\n") >= len(texts) or "'" in joined or "=" in joined:
        texts = [_tidy(text) for text in texts]
        joined = "\n".join(texts)
    mark = _decimal_mark(joined, place, delimiter)
    # float() would take 1_000, and the point of 1.234 where that groups thousands.
    trust_float = "_" not in joined and (mark == "." or "." not in joined)
    simple = joined.replace(",", ".").split("\n") if mark == "," else texts

    def number(index: int) -> float:
        if trust_float:
            try:
                return float(simple[index])
            except ValueError:
                pass
        return _unusual_number(texts[index], mark, lambda: place(index))

    values = np.fromiter(map(number, range(len(texts))), float, len(texts))
    values[list(stored)] = list(stored.values())
    return Numbers(values, _NAMES[mark])


def _tidy(cell: str) -> str:
    """Without typographic signs, and without the ways in which a spreadsheet marks a number as text."""
    text = cell.translate(_PLAIN).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text.strip("'")


def _decimal_mark(joined: str, place: Callable[[int], str], delimiter: str | None) -> str:
    def at(found: re.Match[str]) -> str:
        return place(joined.count("\n", 0, found.start()))

    def grouped(mark: str) -> re.Match[str] | None:
        return _SURELY_GROUPED[mark].search(joined) if _OTHER[mark] in joined else None

    if "," not in joined and delimiter != ";":
        return "."
    point, comma = (
        (_SURELY_DECIMAL[mark].search(joined) if mark in joined else None) or grouped(mark) for mark in ".,"
    )
    if point and comma:
        first, second = sorted((point, comma), key=lambda found: found.start())
        raise InputError(
            f"{at(second)}: {quoted(second[0])} has another decimal mark than {quoted(first[0])} before it; "
            "use either points or commas throughout"
        )
    mark = "," if comma else "."
    doubtful = _DOUBTFUL[_OTHER[mark]].search(joined) if _OTHER[mark] in joined else None
    if not point and not comma and (doubtful := doubtful or _DOUBTFUL["."].search(joined)):
        text = doubtful[0]
        raise InputError(
            f"{at(doubtful)}: {quoted(text)} is ambiguous, as nothing in the file shows its decimal mark; "
            f"write {text[:-4]}{text[-3:]} if it groups thousands, or {text}0 if it is a decimal"
        )
    if doubtful and not grouped(mark):
        warn(f"{at(doubtful)}: took {quoted(doubtful[0])} for thousands, as the file has decimal {_NAMES[mark]}s")
    return mark


def _unusual_number(text: str, mark: str, place: Callable[[], str]) -> float:
    lower = text.lower()
    if lower in _GAPS:
        return np.nan
    if _NUMBER[mark].match(text):
        return float(re.sub(f"[{_OTHER[mark]} ']", "", lower).replace(",", ".").replace("d", "e"))
    if text.startswith("="):
        raise InputError(f"{place()}: {quoted(text)} is a formula with no value; recalculate the file and save it")
    raise InputError(f"{place()}: {quoted(text)} is not a number; write a plain one such as 1234.5, or NA for a gap")
