"""Date-times and durations as people write them, as numbers."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError

NUMBER, DURATION, DATE = "a number", "a duration", "a date"
MICROSECONDS = 10**6  # in a second. Whole ones are exact in float64, so a reading at a stop stays at it

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_DURATION = re.compile(r"(?:([+-]?\d+) days?,? ?)?([+-]?)(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_WITHIN_HOUR = re.compile(r"(?<![\d:+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:])")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
# dateutil takes UTC+1 for an hour behind, as POSIX does.
_BEFORE_OFFSET = re.compile(r"\(?(?:UTC|GMT) ?([+-][\d:]+)\)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OFFSET = "an offset from UTC"
ISO = "2024-05-31 14:30:00"


class Dates(NamedTuple):
    readings: list[np.ndarray]  # in microseconds: one, or two if nothing tells the day from the month
    in_doubt: int  # the first that can be read both ways
    short_year: int | None  # the first whose year has two digits


def kind_of(text: str) -> str:
    """NUMBER, DURATION, "" for a blank, or else DATE."""
    if ":" in text:
        return DURATION if _DURATION.fullmatch(text) else DATE
    return NUMBER if _NUMBER.fullmatch(text) else text and DATE


def read_duration(text: str) -> float:
    """h:mm:ss in seconds, perhaps after a count of days, as Python and pandas write it."""
    found = _DURATION.fullmatch(text)
    assert found
    days, sign, hours, minutes, seconds = found.groups("")
    clock = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    return 86400 * int(days or 0) + (-clock if sign == "-" else clock)


def read_dates(texts: Sequence[str], place: Callable[[int], str]) -> Dates:
    """All the date-times of a problem, which share an order of day and month. `place` names the cell at an index."""
    # A logger's 100,000 readings fall in a few hundred hours, and only those are parsed.
    hours: dict[str, int] = {}
    firsts: list[int] = []
    numbers, within = [], []
    for index, text in enumerate(texts):
        seconds = 0.0
        if clock := _WITHIN_HOUR.search(text):
            seconds = 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))
            text = f"{text[: clock.end(1)]}:00:00{text[clock.end() :]}"
        if text not in hours:
            hours[text] = len(firsts)
            firsts.append(index)
        numbers.append(hours[text])
        within.append(seconds)

    def cell(number: int) -> str:
        return f"{place(firsts[number])} {texts[firsts[number]][:60]!r}"

    numeric = {number: found for text, number in hours.items() if (found := _YEAR_LAST.search(text))}
    readings = []
    for day_first in _orders(numeric, cell):
        parsed = [_parse(text, day_first and number in numeric) for text, number in hours.items()]
        if None in parsed:
            remedy = f"write a plain number, a date and time such as {ISO}, or a duration as h:mm:ss"
            raise InputError(f"{cell(parsed.index(None))} is no number and no whole date; {remedy}")
        moments, zones = zip(*parsed, strict=True)
        _refuse_mixed_zones(zones, cell)
        readings.append(np.array(moments, float)[numbers] + np.round(np.array(within) * MICROSECONDS))
    short = next((firsts[number] for number, found in numeric.items() if len(found[4]) == 2), None)
    return Dates(readings, int((readings[0] != readings[-1]).argmax()), short)


def _orders(numeric: dict[int, re.Match[str]], cell: Callable[[int], str]) -> tuple[bool, ...]:
    """Whether the day comes first in dates such as 01/02/2024: one answer, or both."""
    day_first = next((number for number, found in numeric.items() if int(found[1]) > 12), None)
    month_first = next((number for number, found in numeric.items() if int(found[1]) <= 12 < int(found[3])), None)
    if day_first is not None and month_first is not None:
        raise InputError(
            f"{cell(month_first)} has the month first, but {cell(day_first)} has the day first; write all as {ISO}"
        )
    if month_first is not None:
        return (False,)
    # Nobody puts the month first between dots.
    return (True,) if day_first is not None or all(found[2] == "." for found in numeric.values()) else (True, False)


def _parse(text: str, day_first: bool) -> tuple[int, str] | None:
    """Microseconds since 1970, and what it says of its zone. None unless it gives a year, a month and a day."""
    from dateutil.parser import parse

    zones = []

    def zone(name: str | None, offset: int | None) -> int:
        zones.append(_OFFSET if offset is not None else f"the zone {name}" if name else "no time zone")
        return offset or 0

    text = _BEFORE_OFFSET.sub(r" \1", text)
    try:
        one, other = (parse(text, default=datetime(n, n, n), dayfirst=day_first, tzinfos=zone) for n in (1, 3))
        return ((one - _EPOCH) // timedelta(microseconds=1), zones[0]) if one == other else None
    except (ValueError, ArithmeticError):
        return None


def _refuse_mixed_zones(zones: Sequence[str], cell: Callable[[int], str]) -> None:
    """A name such as CST stands for several offsets, but one name throughout does no harm."""
    if other := next((number for number, zone in enumerate(zones) if zone != zones[0]), None):
        raise InputError(
            f"{cell(other)} has {zones[other]}, but {cell(0)} has {zones[0]}; "
            "give every date-time its offset, such as +01:00, or give all in one zone with none"
        )
