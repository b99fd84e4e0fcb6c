"""The time of each reading, counted from what the wells of its experiment did."""

import numpy as np

from invsolve.problem.equation import table
from invsolve.problem.problem import Problem, schedule, setup
from invsolve.problem.schedule import SAME_TIME
from invsolve.problem.wells import well_numbers

_LARGE_CHANGE, _MOST_RESTARTS = 0.1, 8  # of the largest change: a meter's hundreds of small steps must not count
_SOON = 0.03  # of a period's longest lag: there the soonness is 1


def elapsed(problem: Problem) -> np.ndarray:
    """The time of each reading since the first well of its experiment started."""
    (experiments, _, readings), timing, wells = setup(problem), schedule(problem), table(problem.equation, "wells")
    assert readings and timing and wells
    starts = np.array([timing.start[wells.running_in(name)].min() for name in experiments])
    return timing.time - starts[readings.experiment]


def last_switch(problem: Problem) -> np.ndarray:
    """For each reading, when a well of its experiment last started or stopped before it, or else −∞."""
    (experiments, _, readings), timing, wells = setup(problem), schedule(problem), table(problem.equation, "wells")
    assert readings and timing and wells
    last = np.empty(len(timing.time))
    for number, name in enumerate(experiments):
        own, rows = wells.running_in(name), readings.experiment == number
        switches = np.sort([-np.inf, *timing.start[own], *timing.stop[own]])
        last[rows] = switches[np.searchsorted(switches, timing.time[rows]) - 1]
    return last


def error_clock(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The time in whose logarithm a series' error varies, and how soon after a large change of rate each reading is.

    The time is `elapsed`, but after such a change it grows with the lag since that, so that a recovery has as much
    room as the drawdown. Soonness goes as 1/lag, like the effect of a switch that was logged wrongly. It is 0 in a
    test at one rate, where no second period could tell that slip from storage.
    """
    (experiments, _, readings), timing = setup(problem), schedule(problem)
    assert readings and timing
    clock, soonness = elapsed(problem), np.zeros(len(timing.time))
    for number, name in enumerate(experiments):
        rows, switches = np.flatnonzero(readings.experiment == number), _large_changes(problem, name)
        period, origin, pace = np.searchsorted(switches * (1 + SAME_TIME), timing.time[rows]) - 1, switches[0], 1.0
        for count in np.unique(period[period >= 0]) if period.max() > 0 else ():
            own, switch = rows[period == count], switches[count]
            lags = timing.time[own] - switch
            soonness[own] = _SOON * lags.max() / lags
            if count:  # the clock goes on from where it was, and has doubled by the first reading
                first = min(lags.min(), switch - origin)
                origin, pace = switch - first, pace * (switch - origin) / first
                clock[own] = pace * (lags + first)
            else:  # readings at rest do not share the first one's slip
                clock[rows[period < 0]] = lags.min() / 2
    return clock, soonness


def _large_changes(problem: Problem, experiment: str) -> np.ndarray:
    """Their times, in order, from the first start on."""
    timing, wells = schedule(problem), table(problem.equation, "wells")
    assert timing and wells
    own = wells.running_in(experiment)
    times, when = np.unique([*timing.start[own], *timing.stop[own], np.inf], return_inverse=True)
    changes = np.zeros((len(times), len(own)))
    np.add.at(changes, (when[:-1], np.tile(well_numbers(wells)[own], 2)), np.outer([1, -1], wells["rate"][own]).ravel())
    sizes = np.abs(changes[:-1]).sum(axis=1)
    largest = 1 + np.argsort(-sizes[1:], kind="stable")[:_MOST_RESTARTS]
    return np.sort(times[[0, *largest[sizes[largest] > _LARGE_CHANGE * sizes.max()]]])
