"""Readings that move against the pumps. Whatever κ and S are, steady extraction only ever lowers u."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from invsolve.problem.data import quantity
from invsolve.problem.readings import Readings
from invsolve.problem.rows import Rows
from invsolve.problem.schedule import Schedule

_OUTWEIGHS = 20  # the squares of one sign over those of the other
_MANY, _SIZEABLE = 15, 0.2  # readings, and the share of the largest in any experiment
_SURE, _FEWEST_SPARE = 5, 5  # Student's t of a trend, and its degrees of freedom
_SIGNS = "a negative rate extracts, and a drawdown is positive where the level falls"
_OFFSET = "the drawdowns are far from 0 before {}, so they look like depths; subtract the reading at rest from each"
_DATUM = (
    "the values lie on the wrong side of LEVEL, which is u at rest, as {}; "
    "give the level at rest under [boundary], as in default = {{ far = 12.5 }}, or give drawdowns"
)


def about_signs(
    wells: Rows,
    points: Rows,
    readings: Readings,
    experiments: tuple[str, ...],
    times: Schedule | None,
    level: float | None,
) -> Iterator[str]:
    """Of the experiments whose wells all extract, or all inject. `level` is u at rest, if that is uniform."""
    name = quantity(points)
    found: dict[tuple[str, bool], tuple[Any, Any]] = {}  # the rows of both tables, for each complaint
    if name not in points or "baseline" in points:
        return
    for number, experiment in enumerate(experiments):
        pumping = wells.running_in(experiment) & (wells["rate"] != 0)
        if len(signs := np.unique(np.sign(wells["rate"][pumping]))) != 1:
            continue
        extracts, own = bool(signs[0] < 0), (readings.experiment == number) & (readings.reference < 0)
        response = points[name] * (signs[0] if name == "value" else -signs[0])
        if name == "drawdown" and _is_negative(response[own], np.abs(response).max()):
            complaint = (
                f"the drawdowns are {'negative' if extracts else 'positive'}, but {{}}; check the sign of the rate, "
                f"and that these are not heads: {_SIGNS}"
            )
        elif times is None:
            continue
        else:
            start, change, *_ = np.unique([times.start[pumping], times.stop[pumping]])
            at_rest, first = own & (times.time <= start), own & (times.time >= start) & (times.time <= change)
            if _declines(response, times.time, readings.sensor, first):
                own, complaint = first, _against_the_pump(name, extracts)
            elif name == "drawdown" and _is_offset(response[at_rest], response[own], np.abs(response).max()):
                own, complaint = at_rest, _OFFSET
            elif name == "value" and level is not None and _lies_beyond(response[own] - signs[0] * level):
                complaint = _DATUM.replace("LEVEL", f"{level:.10g}")
            else:
                continue
        rows, pumps = found.get((complaint, extracts), (False, False))
        found[complaint, extracts] = rows | own, pumps | pumping
    for (complaint, extracts), (rows, pumps) in found.items():
        cause = f"the wells {'extract' if extracts else 'inject'} ({wells.place(pumps)})"
        yield f"{points.place(rows)}: {complaint.format(cause)}"


def _against_the_pump(name: str, extracts: bool) -> str:
    if name == "value":
        remedy = "check the sign of the rate, as a negative one extracts; if they are drawdowns, call the column so"
        return f"the values {'rise' if extracts else 'fall'} while {{}}; {remedy}"
    remedy = "subtract each from the level at rest, or call the column value"
    return f"the drawdowns {'fall' if extracts else 'rise'} while {{}}, so they look like heads; {remedy}"


def _is_negative(values: np.ndarray, largest: float) -> bool:
    """A few small ones may be noise, in a test that no sensor felt."""
    below, above = values[values < 0], values[values > 0]
    counts = len(below) >= _MANY or (below < -_SIZEABLE * largest).any()
    return bool(counts and len(below) > len(above) and below @ below > _OUTWEIGHS * above @ above)


def _lies_beyond(response: np.ndarray) -> bool:
    """Whether all of it has the wrong sign, by more than it varies."""
    return len(response) > _FEWEST_SPARE and bool(response.max() < -np.ptp(response))


def _is_offset(at_rest: np.ndarray, values: np.ndarray, largest: float) -> bool:
    if not 0 < len(at_rest) < len(values):
        return False
    return bool(np.median(np.abs(at_rest)) > max(np.ptp(values) / 2, _SIZEABLE * largest))


def _declines(values: np.ndarray, time: np.ndarray, sensor: np.ndarray, chosen: np.ndarray) -> bool:
    """Beyond doubt, by one regression on the order in time, with a level for each sensor."""
    _, series, counts = np.unique(sensor[chosen], return_inverse=True, return_counts=True)
    order = np.unique(time[chosen], return_inverse=True)[1]
    x, y = (column - (np.bincount(series, column) / counts)[series] for column in (order, values[chosen]))
    spare = len(series) - len(counts) - 1
    varies = np.ptp(y) > 1e-9 * np.abs(values[chosen]).max() if spare >= _FEWEST_SPARE else False
    return bool(varies and x @ y < 0 and (x @ y) ** 2 * (spare + _SURE**2) > _SURE**2 * (x @ x) * (y @ y))
