"""An error that the readings of one series share: a curve in ln t, whose size the data decides.

It is one more unknown, of independent normals that make each series' curve at a few of its times.
The curve is straight between those, so a series of any length adds a few dozen parameters for each period.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from invsolve.inference.estimate import Estimate, InverseProblem
from invsolve.inference.forward import Forward, Jacobian, Predicted, Response, Unknowns
from invsolve.parallel.sharding import placed, whole
from invsolve.priors.family import Family
from invsolve.problem.grid import Grid
from invsolve.problem.prior import Prior

NAME = "series_error"
_LENGTH = 3.0  # of the Matérn correlation, in ln t
_OFFSET = 3.0  # the std of a wrong level at rest, over that of the curve
_KNOT_SPACING = 0.4  # in ln t: straight lines then miss a smooth curve by 3% of its std
_NUGGET = 1e-9


class Curves(NamedTuple):
    """The linear map from the normals to the readings' errors. Each knot has one normal."""

    root: np.ndarray  # for each knot, its row in the Cholesky factor of its series' correlation
    normals: np.ndarray  # the numbers of the normals that this row multiplies
    knots: np.ndarray  # the two on either side of each reading
    weights: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, time: np.ndarray, soonness: np.ndarray | float = 0.0) -> Self:
        order, soonness = np.argsort(series, kind="stable"), np.broadcast_to(soonness, len(time))
        knots, weights, roots, count = np.zeros((2, len(time)), np.int32), np.zeros((2, len(time))), [], 0
        for rows in np.split(order, np.unique(series[order], return_index=True)[1][1:]):
            log_time = _log_time(time[rows])
            chosen = _knots(log_time, soonness[rows])
            places = log_time[chosen]
            position = np.interp(log_time, places, np.arange(len(places)))
            knots[:, rows] = count + np.array([np.floor(position), np.ceil(position)])
            weights[:, rows] = 1 - position % 1, position % 1
            roots.append(np.linalg.cholesky(_kernel(places, soonness[rows][chosen]) + _NUGGET * np.eye(len(places))))
            count += len(places)
        sizes = np.array([len(root) for root in roots])
        normals = np.repeat(np.cumsum(sizes) - sizes, sizes)[:, None] + np.arange(sizes.max())
        padded = [np.pad(root, [(0, 0), (0, sizes.max() - len(root))]) for root in roots]
        return cls(np.vstack(padded), normals % count, knots, weights)

    @property
    def name(self) -> str:
        return NAME

    def family(self, std: float | None = None) -> Family:
        return Family(Prior(kind="independent", median=0.0, std=std), Grid(nx=len(self.root), ny=1))

    def effect(self, values: np.ndarray) -> np.ndarray:
        return np.sum(self.weights * np.sum(self.root * values.ravel()[self.normals], axis=1)[self.knots], axis=0)

    def fitted(self, readings: np.ndarray, precision: np.ndarray, std: float) -> np.ndarray:
        from scipy.sparse.linalg import spsolve  # slow to import

        count = len(self.root)
        root, lines = (
            _matrix(self.root, self.normals, count),
            _matrix((self.weights * precision).T, self.knots.T, count),
        )
        hessian = root.T @ (lines.T @ lines) @ root + sparse.identity(count) / std**2
        return spsolve(hessian.tocsc(), root.T @ (lines.T @ (precision * readings))).reshape(1, -1)

    @jax.jit
    def added(self, readings: Predicted, normals: Array) -> Predicted:
        values = jnp.sum(self.root * normals.ravel()[self.normals], axis=1)
        return whole(readings + self.weights[0] * values[self.knots[0]] + self.weights[1] * values[self.knots[1]])

    def transposed(self, weights: Predicted) -> Array:
        values = jnp.zeros(len(self.root)).at[self.knots].add(self.weights * weights)
        return whole(jnp.zeros(len(self.root)).at[self.normals].add(self.root * values[:, None])[None])

    def rows(self, numbers: Array) -> Array:
        knots, rows = self.knots[:, numbers], jnp.zeros((len(numbers), len(self.root)))
        entries = jnp.sum(self.weights[:, numbers, None] * self.root[knots], axis=0)
        return rows.at[jnp.arange(len(numbers))[:, None], self.normals[knots[0]]].add(entries)[:, None]

    def select(self, numbers: np.ndarray) -> Self:
        return self._replace(knots=np.asarray(self.knots)[:, numbers], weights=np.asarray(self.weights)[:, numbers])


def covariance(series: np.ndarray, time: np.ndarray, soonness: np.ndarray | float = 0.0) -> np.ndarray:
    """Of a shared error of size 1, between each pair of a few readings."""
    total, soonness = np.zeros((len(time), len(time))), np.broadcast_to(soonness, len(time))
    for own in series == np.unique(series)[:, None]:
        total[np.ix_(own, own)] = _kernel(_log_time(time[own]), soonness[own])
    return total


def _kernel(log_time: np.ndarray, soonness: np.ndarray) -> np.ndarray:
    """Of one series. A second period checks the first, so such a test can allow for drift, slips and a datum."""
    lags = np.abs(log_time - log_time[:, None]) / _LENGTH
    if soonness.any():
        return (1 + np.outer(soonness, soonness)) * np.exp(-lags) + _OFFSET**2
    return (1 + math.sqrt(3) * lags) * np.exp(-math.sqrt(3) * lags)


def _matrix(entries: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(len(entries) + 1) * entries.shape[1]
    return sparse.csr_array((entries.flatten(), columns.flatten(), starts), (len(entries), width))


def _log_time(time: np.ndarray) -> np.ndarray:
    """A reading at or before time 0 has the error of the first one after it."""
    return np.log(np.maximum(time, time[time > 0].min() if (time > 0).any() else 1.0))


def _knots(log_time: np.ndarray, soonness: np.ndarray) -> np.ndarray:
    """The readings at the first time in each stretch of ln t, the last before a long gap, and the last of all."""
    distinct, readings = np.unique(log_time, return_index=True)
    spacing = _KNOT_SPACING / np.where(soonness[readings] > 1, 2, 1)  # a switch logged wrongly leaves a sharp corner
    begins = np.diff((distinct - distinct[0]) // spacing, prepend=-1) != 0
    return readings[begins | (np.diff(distinct, append=np.inf) > spacing)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WithSeriesError(Forward):
    model: Forward
    curves: Curves

    @property
    def linear(self) -> bool:
        return self.model.linear

    @property
    def adjoints(self) -> int:
        return self.model.adjoints

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.curves.added(self.model.predict(_own(unknowns)), unknowns[NAME])

    def solve(self, unknowns: Unknowns) -> Response:  # type: ignore[override]
        predicted, state = self.model.solve(_own(unknowns))
        return Response(self.curves.added(predicted, unknowns[NAME]), state)

    def linearise(self, unknowns: Unknowns, state: Any, rows: bool) -> Jacobian:
        return _Jacobian(self.model.linearise(_own(unknowns), state, rows), self.curves)

    def select(self, numbers: np.ndarray) -> Self:
        return type(self)(self.model.select(numbers), self.curves.select(numbers))

    def error(self, response: Response) -> float | np.ndarray:
        return self.model.error(response)


class _Jacobian(NamedTuple):
    model: Jacobian
    curves: Curves

    def apply(self, change: Unknowns) -> Predicted:
        return self.curves.added(self.model.apply(_own(change)), change[NAME])

    def transposed(self, weights: Predicted) -> Unknowns:
        return self.model.transposed(weights) | {NAME: self.curves.transposed(weights)}

    def rows(self, numbers: Array) -> Unknowns:
        return self.model.rows(numbers) | {NAME: self.curves.rows(numbers)}


def _own(named: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in named.items() if name != NAME}


def with_series_error(
    posed: InverseProblem, series: np.ndarray, time: np.ndarray, soonness: np.ndarray | float = 0.0
) -> InverseProblem:
    """Readings with the same number in `series` share an error. If no two that are fitted do, nothing is added.

    Where the rate changes, `soonness` is the std of what a wrongly logged switch adds, over that of the curve.
    """
    fitted = np.asarray(series)[posed.data.used]
    if len(np.unique(fitted)) == len(fitted):
        return posed
    curves = Curves.of(np.asarray(series), np.asarray(time, float), soonness)
    forward = WithSeriesError(posed.forward, placed(curves))
    return posed._replace(forward=forward, priors=posed.priors | {NAME: curves.family()}, model_error=curves)


class Separated(NamedTuple):
    estimate: Estimate  # of the model's own unknowns, and with its own prediction
    error: np.ndarray | None  # the shared one, fitted to each reading
    std: float | None  # the size that was chosen for it


def separated(posed: InverseProblem, estimate: Estimate) -> Separated:
    """The fit's residuals, of which `estimate.sigma` is the std, are those of the prediction plus the error."""
    if posed.model_error is None:
        return Separated(estimate, None, None)
    (predicted, state), uncertainty = estimate.response, estimate.uncertainty
    error = posed.model_error.effect(estimate.unknowns[NAME])
    if not isinstance(uncertainty, str):
        samples = uncertainty.samples and _own(uncertainty.samples)
        uncertainty = uncertainty._replace(std=_own(uncertainty.std), samples=samples)
    response = Response(placed(np.asarray(predicted) - error), state)
    own = {"unknowns": _own(estimate.unknowns), "priors": _own(estimate.priors), "uncertainty": uncertainty}
    return Separated(replace(estimate, response=response, **own), error, estimate.priors[NAME].std)  # type: ignore[arg-type]
