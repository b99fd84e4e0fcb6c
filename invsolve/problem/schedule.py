"""When each well pumps, and when each reading is taken."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.columns import NEAR_MISS, how_to_map, nearest
from invsolve.problem.data import Data
from invsolve.problem.equation import Equation, has_term, table
from invsolve.problem.readings import name_experiments
from invsolve.problem.rows import OF_TIME, Rows
from invsolve.problem.times import counted
from invsolve.problem.wells import about_names, well_numbers, with_radii

SAME_TIME = 1e-12  # of a time: within it, a reading or a start is at a stop, however each was rounded
_TRANSIENT = "storage makes the problem transient"
_LONG_WAIT = 2  # times the span of the readings


class Schedule(NamedTuple):
    start: np.ndarray  # of each row of the wells
    stop: np.ndarray  # infinite for never
    time: np.ndarray  # of each reading


def in_numbers(equation: Equation, data: Data | None) -> tuple[Equation, Data | None]:
    """With tables whose times and radii are numbers. Those of a steady problem keep no column that speaks of time."""
    wells, points = table(equation, "wells"), cast(Rows | None, data and data.points)
    if is_transient := has_term(equation, "storage"):
        wells, points = counted(wells, points, name_experiments(wells, points))
    else:
        wells, points = (rows and rows.ignoring(OF_TIME) for rows in (wells, points))
    try:
        wells = wells and with_radii(wells)
    except InputError:
        if is_transient or has_term(equation, "skin"):
            raise
        wells = wells and wells.ignoring(["radius"])  # a steady problem can do without, and is warned
    return _with(equation, wells=wells), data and _with(data, points=points)


def _with(part: Any, **tables: Rows | None) -> Any:
    """They need not be validated again."""
    if all(getattr(part, name) is rows for name, rows in tables.items()):
        return part
    part = copy.copy(part)
    vars(part).update(tables)
    return part


def schedule_of(wells: Rows | None, points: Rows | None) -> Schedule:
    """Of a transient problem, whose tables are `in_numbers`."""
    if wells is None:
        raise InputError(f"{_TRANSIENT}, but only wells change with time: give wells, or leave storage out")
    if points is None:
        raise InputError(f"{_TRANSIENT}, so it needs points with a column 'time': give them under [data]")
    if "time" not in points:
        near = nearest("time", points.unused, NEAR_MISS)
        remedy = (
            f"if it is {near!r}, rename it, or {how_to_map('time', near)}" if near else "add it, or leave storage out"
        )
        raise InputError(f"{points.origin}: {_TRANSIENT}, so the readings need a column 'time'; {remedy}")
    points.refuse(~np.isfinite(points["time"]), "time is blank or infinite; fill it in, or remove the row")
    start, stop = (wells.get(name, np.full(len(wells.lines), np.nan)) for name in ("start", "stop"))
    found = Schedule(np.where(np.isnan(start), 0, start), np.where(np.isnan(stop), np.inf, stop), points["time"])
    wells.refuse(found.start < 0, "start is negative, but all is steady until time 0; count from the first start")
    wells.refuse(
        found.stop <= found.start, "stop is not after start; give the time at which it stops, or a blank for never"
    )
    experiments = name_experiments(wells, points)
    for name in experiments:
        _refuse_overlap(wells, found, np.flatnonzero(wells.running_in(name)))
    if not any(_waits(wells, points, found, name).size for name in experiments):
        remedy = "check start and rate, and that both tables count time from one moment"
        raise InputError(f"{points.place(np.isfinite(found.time))}: no reading comes after a well starts; {remedy}")
    return found


def _refuse_overlap(wells: Rows, found: Schedule, running: np.ndarray) -> None:
    numbers = well_numbers(wells)
    order = running[np.lexsort((found.start[running], numbers[running]))]
    earlier, later = order[:-1], order[1:]
    is_late = found.stop[earlier] > found.start[later] * (1 + SAME_TIME)
    if (overlap := (numbers[earlier] == numbers[later]) & is_late).any():
        first, second = earlier[overlap.argmax()], later[overlap.argmax()]
        end = "has no stop" if np.isinf(found.stop[first]) else f"stops at {found.stop[first]:.10g}"
        raise InputError(
            f"{wells.place(np.array([first, second]))}: these periods of one well overlap, as the first {end} and "
            f"the second starts at {found.start[second]:.10g}; give each step its whole rate, and stop it when the "
            "next starts"
        )


def _waits(wells: Rows, points: Rows, found: Schedule, experiment: str) -> np.ndarray:
    """The distinct times of an experiment's readings once it pumps, since the last switch before the first of them."""
    pumping = wells.running_in(experiment) & (wells["rate"] != 0)
    switches = np.concatenate([found.start[pumping], found.stop[pumping]])
    times = np.unique(found.time[points.running_in(experiment) & (found.time > switches.min(initial=np.inf))])
    return times - switches[switches < times[0]].max() if times.size else times


def about_the_schedule(wells: Rows, points: Rows, found: Schedule) -> Iterator[str]:
    yield from about_names(wells, points)
    if (early := found.time < 0).any():
        remedy = "if they were taken while pumping, mend their times or the start"
        yield f"{points.place(early)}: time is negative or before the first start, where u is still at rest; {remedy}"
    for name in name_experiments(wells, points):
        waits, place = _waits(wells, points, found, name), points.place(points.running_in(name))
        if not waits.size and wells["rate"][wells.running_in(name)].any():
            yield f"{place}: no reading of experiment {name!r} comes after its wells start; check start and time"
        elif waits.size > 2 and waits[0] > _LONG_WAIT * np.ptp(waits):
            yield (
                f"{place}: the readings begin {waits[0]:.6g} after the pump is switched, and span only "
                f"{np.ptp(waits):.6g}; if they are by a clock or a calendar, give the wells a start by it too"
            )
