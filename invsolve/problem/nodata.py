"""Numbers that stand for "no data", told by how they look and how far they lie from the others."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.checks import listed

# What a quantity's sound values are like. Those that are `measured` vary gradually and seldom repeat. The `level` of a
# lake repeats. A `rate` may act at one point alone, and a `material` may have any contrast.
Kind = Literal["measured", "level", "rate", "material"]

_HUGE, _RESOLVED = 1e19, 1e12
_CUSTOMARY = re.compile(r"-99|-?99\.9+|-?999+\d?(\.(9+|25))?|-?([78])\3\3+(\.\3+)?|-?(\d)\5\5\5+")
# A logger's or a byte's codes, and absolute zero. A rate, a level or κ may well be typed so.
_OF_INSTRUMENTS = re.compile(r"99|-?9\.99+|-?\d999|25[45]|-?127|-128|-273(\.1[56]?|\.2)?|-459\.67")
_CERTAIN = re.compile(r"-9999+(\.99?)?|-?1e\+30")
_INTEGER_LIMITS = {2.0**bits - less for bits in (15, 31, 63) for less in (0, 1)} | {2.0**16 - 1, 2.0**32 - 1}
MOST_CODES = 4
_WILD, _WILD_IF_TYPED, _WILD_RATE = 1000, 20, 1e8  # times as far out as the farthest of the others
_LARGE = 1000  # a code that is neither customary nor round is at least this
_PEAK = 10  # times the middle value: a drawdown beside a well stands out so, and may be round or repeat by chance
_FEWEST_OTHERS = 3


def nodata_codes(values: np.ndarray, kind: Kind) -> list[float]:
    """However often each occurs. NaN is no value."""
    values = np.asarray(values).ravel()
    if not (finite := np.isfinite(values)).all():
        values = values[finite]
    codes = _customary_codes(values, kind)
    if codes:
        values = values[~np.isin(values, codes)]
    if kind == "material" or not values.size:
        return codes
    return codes + (_wild_rates(values) if kind == "rate" else _wild_values(values, kind == "measured"))


def drowning_codes(measured: np.ndarray) -> list[float]:
    """Those beside which the other values are lost to rounding."""
    sizes = np.abs(measured)
    if not (sizes > _HUGE).any():
        return []
    others = sizes.max(where=sizes <= _HUGE, initial=0)
    return [code for code in nodata_codes(measured, "measured") if abs(code) > max(_HUGE, _RESOLVED * others)]


def refuse_certain_codes(name: str, field: np.ndarray, kind: Kind) -> None:
    """Those that nobody means as numbers. In a source, −32768 may be a point sink on 32³ cells."""
    if not (np.abs(field) >= 9999).any():
        return
    drowning = drowning_codes(field) if kind == "measured" else []
    for code in nodata_codes(field, kind):
        is_limit = abs(code) > 1e36 or (code == -32768 and kind != "rate")
        if _CERTAIN.fullmatch(_text(code)) or is_limit or code in drowning:
            where = describe_cells(field == code)
            raise InputError(f"{name}, {where}: {code:.7g} is a code for no data, not a value; {_remedy(kind)}")


def about_a_field(name: str, values: np.ndarray, kind: Kind, active: np.ndarray | None = None) -> Iterator[str]:
    for code in nodata_codes(values if active is None else values[active], kind)[:MOST_CODES]:
        where = describe_cells((values == code) & (True if active is None else active))
        yield f"{name}, {where}: {far_from_the_others('value', code)}, {_remedy(kind)}"


def _remedy(kind: Kind) -> str:
    return "write NaN there" if kind == "measured" else "give the true value, or make such cells inactive"


def far_from_the_others(what: str, code: float) -> str:
    return f"the {what} {code:.7g} lies far from the others; if it stands for no data"


def describe_cells(chosen: np.ndarray) -> str:
    """Such as "2 cells at index [0, 3], [1, 3]"."""
    count = int(chosen.sum())
    first = np.column_stack(np.unravel_index(np.flatnonzero(chosen)[:5], chosen.shape)).tolist()
    return f"{count} cell{'s' * (count > 1)} at index {listed(first, 5)}{f' and {count - 5} more' * (count > 5)}"


def _customary_codes(values: np.ndarray, kind: Kind) -> list[float]:
    """Those at either end of the range that look like a code, and are clear of all the rest."""

    def is_suspect(value: float) -> bool:
        return _is_customary(value) or (kind == "measured" and bool(_OF_INSTRUMENTS.fullmatch(_text(value))))

    ends: list[float] = []
    while values.size and len(ends) < MOST_CODES:
        if not (found := {end for end in (float(values.min()), float(values.max())) if is_suspect(end)}):
            break
        ends += sorted(found)
        values = values[~np.isin(values, ends)]
    if not values.size:  # with nothing to compare them with, only the plainest count
        least = min(map(abs, ends), default=0)
        return [code for code in ends if _text(code).startswith(("-999", "9999")) or abs(code) > _HUGE > least]
    low, high = float(values.min()), float(values.max())

    def is_clear(code: float) -> bool:
        gap = max(low - code, code - high)
        if abs(code) > _HUGE:
            return abs(code) > _WILD * max(-low, high)
        if not _is_customary(code):
            return values.size >= _FEWEST_OTHERS and gap > max(abs(code) / 10, 3 * (high - low))
        return gap > max(abs(code) / 10, (high - low) * (0.1 if abs(code) >= 999 else 1))  # a short one may be chance

    return list(filter(is_clear, ends))


def _is_customary(value: float) -> bool:
    """Such as −999, −999.25, −888, 9999, an integer type's limit, 1e20, or anything beyond 1e30."""
    text = _text(value)
    if abs(value) > _HUGE:
        return abs(value) > 1e30 or text.lstrip("-").startswith(("1e", "9.99"))
    # Positive powers of two are the point sources of grids with 2ⁿ cells.
    is_limit = abs(value) in _INTEGER_LIMITS and (value < 0 or value % 2 == 1)
    return is_limit or bool(_CUSTOMARY.fullmatch(text))


def _text(value: float) -> str:
    """As it was typed, even if it has been through float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return f"{float(str(single)) if float(single) == value else value:.12g}"


def _wild_values(values: np.ndarray, is_measured: bool) -> list[float]:
    """Those beyond a gap, going out from the middle. Each distinct value counts once, so a code is never the middle."""
    distinct, counts = np.unique(values, return_counts=True)
    distances = np.abs(distinct - distinct[len(distinct) // 2])
    order = np.argsort(distances, kind="stable")
    distinct, counts, distances = distinct[order], counts[order], distances[order]
    first = max(len(distinct) // 2 + 1, _FEWEST_OTHERS)
    jumps = distances[first:] / distances[first - 1 : -1]
    for index in first + np.flatnonzero(jumps > _WILD_IF_TYPED):
        value, middle = distinct[index], abs(distinct[0])
        # Still water differs only by rounding, which sets no scale. A well's drawdown is small beside the head.
        if distances[index - 1] < 1e-6 * middle or distances[index] < middle / 2:
            continue
        is_large = abs(value) >= _LARGE
        if not is_large and abs(value) > _PEAK * middle and (value * distinct[:index] >= 0).any():
            continue
        is_round = value.is_integer() and float(f"{value:.0e}") == value
        is_repeated = counts[index] > counts[:index].min() + (not is_large)
        if (is_measured and (is_round or is_repeated)) or (is_large and jumps[index - first] > _WILD):
            return distinct[index:].tolist()
    return []


def _wild_rates(values: np.ndarray) -> list[float]:
    """A point source may outweigh all that is spread over the grid, but not by this much."""
    code = max(float(values.min()), float(values.max()), key=abs)
    if abs(code) < _LARGE:
        return []
    sizes = np.abs(values)
    return [code] if 0 < sizes.max(where=sizes < abs(code), initial=0) < abs(code) / _WILD_RATE else []
