"""A transient result's readings as series: those of one well in one test, and their logarithmic derivative."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_table
from invsolve.plots.panel import Z95

_BIN, _WINDOW = 0.1, 0.3  # in ln t: readings are averaged over the first, and differenced across twice the second


class Schedule(NamedTuple):
    """When a test's rates change, counted from the first change, and by how much their sum does."""

    times: np.ndarray
    changes: np.ndarray


class Series(NamedTuple):
    """In order of `time`, which counts as the `schedule` does. `distance` is to the nearest well of the test."""

    test: str
    name: str
    place: tuple[float, ...]
    distance: float
    is_in_well: bool
    is_held_out: bool
    schedule: Schedule
    time: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    reach: np.ndarray  # of the 95% interval, either way; NaN but in a forecast
    is_outlier: np.ndarray


def series_of(result: Result) -> list[Series]:
    """Test by test, and the nearest first."""
    data = {name.removeprefix("data/"): values for name, values in result.arrays.items() if name.startswith("data/")}
    count, axes = len(data["time"]), [axis for axis in "xyz" if axis in data]
    tests, names = (data.get(key, np.full(count, "")) for key in ("experiment", "name"))
    places = np.column_stack([data[axis] for axis in axes])
    references = [np.nan_to_num(data[f"{axis}_ref"], nan=np.inf) for axis in axes if f"{axis}_ref" in data]
    keys = np.column_stack([np.unique(names, return_inverse=True)[1], places, *references])
    odd = np.isin(data["row"], [entry["row"] for entry in result.summary.get("outliers", ())])
    held_out, found = data.get("held_out", np.zeros(count)) > 0, []
    reach = result.summary.get("reach", Z95) * data.get("predicted_std", np.full(count, np.nan))
    columns = data["observed"], data["predicted"], reach, odd
    for test in dict.fromkeys(tests.tolist()):
        wells, own = _wells_of(result, test), []
        (began, schedule), rows = _schedule(wells), np.flatnonzero(tests == test)
        rows = rows[np.lexsort((data["time"][rows], *keys[rows].T))]
        for each in np.split(rows, 1 + np.flatnonzero((keys[rows[1:]] != keys[rows[:-1]]).any(axis=1))):
            first = each[0]
            gaps = np.linalg.norm(np.column_stack([wells[axis] for axis in axes]) - places[first], axis=1)
            is_in_well = bool((gaps <= np.nan_to_num(wells.get("radius", 0.0))).any())
            about = test, str(names[first]), tuple(places[first]), gaps.min(initial=np.inf), is_in_well
            readings = data["time"][each] - began, *(column[each] for column in columns)
            own.append(Series(*about, held_out[first], schedule, *readings))
        found += sorted(own, key=lambda series: series.distance)
    return found


def _wells_of(result: Result, test: str) -> dict[str, np.ndarray]:
    wells = stored_table(result, "wells") or dict.fromkeys(("x", "y", "z", "rate"), np.empty(0))
    running = (wells["rate"] != 0) & np.isin(wells.get("experiment", ""), (test, ""))
    return {name: values[running] for name, values in wells.items()}


def _schedule(wells: Mapping[str, np.ndarray]) -> tuple[float, Schedule]:
    """With the time at which it begins."""
    rate = wells["rate"]
    start, stop = np.nan_to_num(wells.get("start", 0 * rate)), wells.get("stop", np.nan * rate)
    ends = np.isfinite(stop)
    times, which = np.unique(np.concatenate([start, stop[ends]]), return_inverse=True)
    if not len(times):
        return 0.0, Schedule(np.zeros(1), np.zeros(1))
    changes = np.bincount(which, np.concatenate([rate, -rate[ends]]))
    changes[np.abs(changes) < 1e-9 * np.abs(rate).max()] = 0  # rates that balance
    return times[0], Schedule(times - times[0], changes)


def periods(series: Series) -> Iterator[tuple[int, slice]]:
    """Each period of steady rates that has readings: its number, and those. One at a change belongs to the earlier."""
    bounds = np.append(np.searchsorted(series.time, series.schedule.times, side="right"), len(series.time))
    for number in np.flatnonzero(np.diff(bounds)).tolist():
        yield number, slice(bounds[number], bounds[number + 1])


def log_derivative(series: Series, number: int, rows: slice) -> np.ndarray:
    """Three rows for one period: the time since it began, and the derivative of the readings and of the model.

    It is taken against superposition time, Σ (Δqᵢ/q₁) ln(t − tᵢ), which is ln t until the rate first changes.
    So Theis's solution levels off at q₁/4πT in every step, and in recovery too.
    """
    times, changes = (values[: number + 1] for values in series.schedule)
    time = series.time[rows]
    elapsed = np.log(time - times[-1])
    # A logger's neighbouring readings differ by little but noise.
    _, which, counts = np.unique(np.floor(elapsed / _BIN), return_inverse=True, return_counts=True)
    weights = changes / changes[changes != 0][0] if changes.any() else np.arange(number + 1) == number
    superposed = np.log(time[:, None] - times) @ weights
    columns = elapsed, superposed, series.observed[rows], series.predicted[rows]
    elapsed, superposed, *curves = (np.bincount(which, values) / counts for values in columns)
    return np.vstack([np.exp(elapsed), _bourdet(elapsed, superposed, np.array(curves))])


def _bourdet(elapsed: np.ndarray, abscissa: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The slopes to the first point beyond the window on either side, each weighted by the other's reach."""
    left = np.searchsorted(elapsed, elapsed - _WINDOW, side="right") - 1
    right = np.searchsorted(elapsed, elapsed + _WINDOW)
    is_inner, right = (left >= 0) & (right < len(elapsed)), np.minimum(right, len(elapsed) - 1)
    before, after = abscissa - abscissa[left], abscissa[right] - abscissa
    # After a step down, superposition time turns round, and there is no derivative at the turn.
    before = np.where(is_inner & (before * after > 0), before, np.nan)
    rising, onward = (curves - curves[:, left]) / before, (curves[:, right] - curves) / (after + 0 * before)
    return (rising * after + onward * before) / (before + after)
