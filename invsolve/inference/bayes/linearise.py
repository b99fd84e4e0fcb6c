"""The Jacobian at a point, in the form that memory allows."""

import math
from dataclasses import replace

import jax
import numpy as np

from invsolve.inference.bayes.objective import Point
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed, shares
from invsolve.physics.steady.jacobian import Jacobian, sensor_fields
from invsolve.physics.steady.survey import Survey
from invsolve.problem.footprint import MOST_EXACT

_FEW_SENSORS = 500
_SAMPLE_RANGE, _SAMPLE_ENTRIES = (64, 1500), 5e7


class Lineariser:
    """`exact` says whether dense algebra on all the readings fits. If not, a `sample` of them stands in."""

    def __init__(self, survey: Survey, used: np.ndarray) -> None:
        self.survey = placed(survey.shared_out())
        cells, sensors = math.prod(survey.equation.method.grid.shape), len(survey.probes.cells)
        room = shares() * (working_bytes() // (8 * cells))
        self.exact = len(used) <= MOST_EXACT and sensors <= room
        self._keeps_sensors = self.exact or sensors <= min(_FEW_SENSORS, room)
        count = _SAMPLE_RANGE[1]
        if not self._keeps_sensors:  # then each reading of the sample needs up to two fields of its own
            count = min(np.clip(_SAMPLE_ENTRIES // cells, *_SAMPLE_RANGE), room // 2)
        self.sample = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(used))[: max(int(count), 1)])
        self._share = len(self.sample) / np.count_nonzero(used)
        self._sampled = None if self.exact else placed(self.survey.chosen(self.sample))
        self._solved: dict[int, tuple[jax.Array, jax.Array]] = {}

    def whole(self, point: Point, scale: np.ndarray) -> Jacobian:
        sensors = self._sensors(self.survey, point) if self._keeps_sensors else None
        return Jacobian(self.survey, point.parameters, point.response.fields, sensors, placed(scale))

    def with_rows(self, point: Point, scale: np.ndarray) -> tuple[Jacobian, np.ndarray]:
        """A Jacobian that can give the rows of the sample, and their numbers in it."""
        if self._sampled is None:
            return self.whole(point, scale), self.sample
        sensors, own = self._sensors(self._sampled, point), placed(scale[self.sample])
        return Jacobian(self._sampled, point.parameters, point.response.fields, sensors, own), np.arange(len(own))

    def for_curvature(self, point: Point, scale: np.ndarray) -> Jacobian:
        """One whose JᵀJ is the whole one's, or else is so on average."""
        jacobian, _ = self.with_rows(point, scale)
        return jacobian if self.exact else replace(jacobian, scale=jacobian.scale / math.sqrt(self._share))

    def _sensors(self, survey: Survey, point: Point) -> jax.Array:
        solved_at, _ = self._solved.get(id(survey), (None, None))
        if solved_at is None or (survey.equation.unknown == "coefficient" and solved_at is not point.parameters):
            self._solved.pop(id(survey), None)
            self._solved[id(survey)] = point.parameters, sensor_fields(survey, point.parameters)
        return self._solved[id(survey)][1]
