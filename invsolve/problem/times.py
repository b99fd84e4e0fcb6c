"""The columns time, start and stop as plain numbers. Date-times count as seconds from each experiment's first start."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.dates import DATE, DURATION, ISO, MICROSECONDS, NUMBER, kind_of, read_dates, read_duration
from invsolve.problem.rows import Rows
from invsolve.problem.units import TIMES

_NEARLY_A_YEAR = 360 * 86400


def counted(wells: Rows | None, points: Rows | None, experiments: Sequence[str]) -> tuple[Rows | None, Rows | None]:
    """The two tables with numbers for their times, and NaN for a blank."""
    cells = _Cells([rows for rows in (wells, points) if rows])
    if all(rows[name].dtype.kind == "f" for rows, name in cells.columns):
        return wells, points
    texts = np.concatenate([_as_text(rows[name]) for rows, name in cells.columns])
    kinds = np.array([kind_of(text) for text in texts.tolist()])
    dated = np.flatnonzero(kinds == DATE)
    dates = read_dates(texts[dated].tolist(), lambda index: cells.place(dated[index])) if len(dated) else None

    def cell(index: Any) -> str:
        return f"{cells.place(index)} {str(texts[index])[:60]!r}"

    _refuse_mixture(texts, kinds, cell)
    if dates is None and DURATION not in kinds:
        doubtful = np.char.find(texts, ",") >= 0
        raise InputError(f"{cell(doubtful.argmax())} is text; give it as a number")
    if dates is None:
        readers = {DURATION: read_duration, NUMBER: float, "": lambda _: np.nan}
        numbers = np.array([readers[kind](text) for kind, text in zip(kinds.tolist(), texts.tolist(), strict=True)])
        wells, points = cells.filled(wells, numbers), cells.filled(points, numbers)
        if wells and points and "start" in wells and "time" in points:
            is_next_day = (np.diff(points["time"], prepend=0) < -86400 / 2) & (points["time"] < wells["start"].min())
            points.refuse(is_next_day, f"the clock seems to pass midnight; write each time with its date, as {ISO}")
        return wells, points
    if wells is None or "start" not in wells:
        remedy = "give the wells a column 'start' with the date and time at which each was switched on"
        raise InputError(f"{cell(dated[0])} is a date, but nothing says when the pumping began; {remedy}")
    readings = []
    for moments in dates.readings:
        numbers = np.full(len(texts), np.nan)
        numbers[dated] = moments
        readings.append(_since_first_start(cells.filled(wells, numbers), cells.filled(points, numbers), experiments))
    seconds, others = (_all_times(tables) for tables in (readings[0], readings[-1]))
    if not np.array_equal(seconds, others, equal_nan=True):
        raise InputError(
            f"{cell(dated[dates.in_doubt])} is ambiguous, as no date in the tables shows whether the day or the month "
            f"comes first, and the times differ with that; write the dates as {ISO}"
        )
    if dates.short_year is not None and np.nanmax(np.abs(seconds)) > _NEARLY_A_YEAR:
        remedy = f"write the dates as {ISO}"
        raise InputError(f"{cell(dated[dates.short_year])} is ambiguous, as its year may come first or last; {remedy}")
    return readings[0]


class _Cells:
    """The times of several tables, end to end."""

    def __init__(self, tables: Sequence[Rows]) -> None:
        self.columns = [(rows, name) for rows in tables for name in TIMES if name in rows]
        self.ends = np.cumsum([len(rows.lines) for rows, _ in self.columns])

    def place(self, index: int) -> str:
        column = int(np.searchsorted(self.ends, index, side="right"))
        rows, name = self.columns[column]
        return f"{rows.origin}, row {rows.lines[index - self.ends[column]]}: {name}"

    def filled(self, table: Any, numbers: np.ndarray) -> Any:
        parts = zip(self.columns, np.split(numbers, self.ends[:-1]), strict=True)
        own = {name: part for (rows, name), part in parts if rows is table}
        units = dict.fromkeys(own, "seconds, as dates and durations count")
        return table and replace(table, columns={**table, **own}, units={**table.units, **units})


def _as_text(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    return np.array([repr(value).removesuffix(".0") if np.isfinite(value) else "" for value in values.tolist()])


def _refuse_mixture(texts: np.ndarray, kinds: np.ndarray, cell: Callable[[Any], str]) -> None:
    """Beside durations, 0 is the same in any unit."""
    counts = (kinds != "") & ((texts != "0") | (kinds == DATE).any())
    if len(found := np.unique(kinds[counts])) < 2:
        return
    odd, *_, usual = sorted(found.tolist(), key=lambda kind: np.count_nonzero(kinds[counts] == kind))
    remedy = "give time, start and stop all as numbers in one unit, or all as date-times"
    if {odd, usual} == {DURATION, DATE}:
        remedy = f"if it is the time of day, write the date in the same cell, as {ISO}"
    first, second = (cell((counts & (kinds == kind)).argmax()) for kind in (odd, usual))
    raise InputError(f"{first} is {odd}, but {second} is {usual}; {remedy}")


def _since_first_start(wells: Rows, points: Rows | None, experiments: Sequence[str]) -> tuple[Rows, Rows | None]:
    origins = {name: np.fmin.reduce(wells["start"][wells.running_in(name)], initial=np.nan) for name in experiments}
    for name in (name for name, origin in origins.items() if np.isnan(origin)):
        wells.refuse(wells.running_in(name), "start is blank, so the dates count from nothing; give its date and time")
    if len(set(origins.values())) > 1 and (wells.labels() == "").any():
        # A well that runs in every experiment starts at another time in each.
        running = [np.flatnonzero(wells.running_in(name)) for name in experiments]
        wells = wells.chosen(np.concatenate(running))
        wells = replace(wells, columns={**wells, "experiment": np.repeat(experiments, list(map(len, running)))})

    def since(rows: Rows) -> Rows:
        origin = np.array([origins.get(label, origins[experiments[0]]) for label in rows.labels().tolist()])
        seconds = {name: (rows[name] - origin) / MICROSECONDS for name in TIMES if name in rows}
        return replace(rows, columns={**rows, **seconds})

    return since(wells), points and since(points)


def _all_times(tables: Sequence[Rows | None]) -> np.ndarray:
    return np.concatenate([rows[name] for rows in tables if rows for name in TIMES if name in rows])
