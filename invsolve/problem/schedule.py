"""When each well pumps, and when each reading is taken."""

from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.rows import Rows


class Schedule(NamedTuple):
    start: np.ndarray  # of each row of the wells
    stop: np.ndarray  # infinite for never
    time: np.ndarray  # of each reading


def schedule_of(wells: Rows | None, points: Rows | None) -> Schedule:
    """Of a transient problem."""
    if wells is None:
        raise InputError("storage makes the problem transient, but only wells change with time: give wells")
    if points is None or "time" not in points:
        raise InputError("storage makes the problem transient, so it needs points with a column 'time'")
    blank = np.full(len(wells.lines), np.nan)
    start, stop = wells.get("start", blank), wells.get("stop", blank)
    return Schedule(np.nan_to_num(start), np.where(np.isnan(stop), np.inf, stop), points["time"])
