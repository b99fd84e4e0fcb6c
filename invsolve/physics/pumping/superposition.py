"""Each reading as a weighted sum over the shifts, and over the wells that pump in its experiment."""

from typing import NamedTuple, Self

import numpy as np

from invsolve.inference.forward import Predicted
from invsolve.physics.pumping.shifts import step_weights
from invsolve.physics.shifted import Transfer
from invsolve.problem.rows import Rows
from invsolve.problem.schedule import SAME_TIME, Schedule


class Superposition(NamedTuple):
    weights: np.ndarray  # by shift, reading and term, with the rates in them
    well: np.ndarray  # by reading and term
    sensor: np.ndarray  # the port of each reading
    reference: np.ndarray  # −1 for none

    def readings(self, table: Transfer) -> Predicted:
        here, there = (table[:, ports[:, None], self.well] for ports in (self.sensor, self.reference))
        return (self.weights * (here - (self.reference >= 0)[:, None] * there)).sum(axis=(0, 2))

    def select(self, numbers: np.ndarray, wells: int) -> tuple[Self, np.ndarray]:
        """And the ports that are kept: the `wells`, and those that these readings use."""
        well, sensor, reference = (np.asarray(values)[numbers] for values in self[1:])
        ports = np.unique(np.concatenate([np.arange(wells), sensor, reference[reference >= 0]]))
        reference = np.where(reference < 0, -1, np.searchsorted(ports, reference))
        return type(self)(np.asarray(self.weights)[:, numbers], well, np.searchsorted(ports, sensor), reference), ports


class Switches(NamedTuple):
    """The changes of rate in one experiment."""

    well: np.ndarray
    time: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, wells: Rows, port: np.ndarray, schedule: Schedule | None, experiment: str) -> Self:
        rate = wells["rate"] * wells.running_in(experiment)
        start, stop = schedule[:2] if schedule else (np.zeros(len(rate)), np.full(len(rate), np.inf))
        columns = np.tile(port, 2), np.concatenate([start, stop]), np.concatenate([rate, -rate])
        return cls(*(values[np.isfinite(columns[1]) & (columns[2] != 0)] for values in columns))

    def rates(self, time: float, wells: int) -> np.ndarray:
        return np.bincount(self.well, self.step * (_lags(time, self.time) > 0), wells)

    def span(self, times: np.ndarray) -> np.ndarray:
        """The times since a switch, among which are the shortest and the longest."""
        spans = [lags[lags > 0] for lags in (_lags(times, switch) for switch in np.unique(self.time))]
        return np.array([end for lags in spans if len(lags) for end in (lags.min(), lags.max())])


def weights_of(
    switches: list[Switches], shifts: np.ndarray, experiment: np.ndarray, times: np.ndarray | None, dtype: str
) -> tuple[np.ndarray, np.ndarray]:
    """The `weights` and the `well` of readings in these experiments, which have no `times` if they are steady."""
    step = step_weights(shifts, dtype) if times is not None else None
    pumped = [np.unique(each.well) for each in switches]
    well = np.zeros((len(experiment), max(1, *map(len, pumped))), int)
    weights = np.zeros((len(shifts), *well.shape))
    for number, (own, wells) in enumerate(zip(switches, pumped, strict=True)):
        rows = np.flatnonzero(experiment == number)
        well[rows, : len(wells)] = wells
        for term, switch, change in zip(np.searchsorted(wells, own.well), own.time, own.step, strict=True):
            weights[:, rows, term] += change * (
                1 if step is None or times is None else step(_lags(times[rows], switch))
            )
    return weights, well


def _lags(times: np.ndarray | float, switch: np.ndarray | float) -> np.ndarray:
    return np.where(times - switch > SAME_TIME * switch, times - switch, 0)
