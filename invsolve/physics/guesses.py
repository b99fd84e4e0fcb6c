"""Where a fit of several unknowns, or of a pumping test, starts: one number for each."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from invsolve.inference.estimate import Observations
from invsolve.inference.forward import Forward
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.pumping.type_curves import matched
from invsolve.physics.steady.comparison import plausible_kappa
from invsolve.priors.family import as_theta, theta_bounds
from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.further import by_kind, fitted_values, is_logarithmic, sampled_field
from invsolve.problem.grid import lengths
from invsolve.problem.prior import Prior
from invsolve.problem.problem import Problem, further_of, known_field, schedule
from invsolve.problem.steady_state import is_at_rest

Uniform = Callable[[dict[str, float]], np.ndarray]  # the readings, for one number an unknown

_VAGUE = 30.0  # the std of a guess: of a logarithm, of the skin, or in sizes that would explain all the readings
_MISSED = 0.1  # of the spread of u, or of another reading
_DECADES = math.log(10) * np.arange(-3, 4)


class Guess(NamedTuple):
    theta: float
    std: float = math.inf
    matched: float | None = None  # by type curves, whatever the prior says


def uniform_weights(problem: Problem, data: Observations) -> np.ndarray:
    """Between kinds of reading, they allow for what uniform ground misses of each."""
    sigma = data.own_sigma if data.sigma is None else data.sigma
    if sigma is None or not further_of(problem):
        return np.divide(data.sound, 1 if sigma is None else sigma)
    missed, of_u = _MISSED * np.abs(data.value), by_kind(problem, len(sigma))["data"]
    if of_u.stop:
        missed[of_u] = _MISSED * (data.value[of_u][np.asarray(data.sound)[of_u]].std() or 1)
    return data.sound / np.hypot(np.nan_to_num(sigma), missed)


def guesses(
    problem: Problem, priors: dict[str, Prior], model: Forward, predict: Uniform, value: np.ndarray, weight: np.ndarray
) -> dict[str, Guess]:
    """`weight` is zero for the readings that do not count. Those of the `model` come first, and then any further."""
    tables, of_u = further_of(problem), by_kind(problem, len(value))["data"]
    given = {name: as_theta(p.median, name in LOGARITHMIC) for name, p in priors.items() if p.median is not None}
    known = known_field(problem, "coefficient")
    kappa = priors["coefficient"].median if known is None else float(np.median(known))
    value, is_test = np.where(weight > 0, value, 0), bool(schedule(problem)) or is_at_rest(problem)
    curves: dict[str, float] = {}
    if is_test:
        assert isinstance(model, Pumping)
        curves = matched(model, value[of_u], weight[of_u])
        plausible = {
            name: theta + (math.log(kappa) - curves["coefficient"] if kappa else 0) for name, theta in curves.items()
        }
    else:
        if "samples" in tables and is_logarithmic(problem, "samples"):
            given.setdefault(sampled_field(problem), float(np.median(fitted_values(problem, "samples"))))
        change = value[of_u][weight[of_u] > 0].std() if of_u.stop else 0.0
        theta = given.get("coefficient", math.log(kappa or plausible_kappa(problem, change) or 1))
        plausible = {"coefficient": theta, "leakance": theta - 2 * math.log(max(lengths(problem.grid)))}
    linear = [name for name in priors if name not in (*LOGARITHMIC, "skin")]

    def allowed(start: dict[str, float]) -> dict[str, float]:
        return {name: float(np.clip(start[name], *theta_bounds(priors[name], name in LOGARITHMIC))) for name in priors}

    def regressed(start: dict[str, float]) -> tuple[float, dict[str, float], dict[str, float]]:
        """The misfit with the best amounts of the unknowns that act linearly, those amounts, and their sizes."""
        here = predict(start)
        rest, columns = (
            weight * (value - here),
            {n: weight * (predict(start | {n: start[n] + 1}) - here) for n in linear},
        )
        if not np.isfinite([rest, *columns.values()]).all():
            return math.inf, start, {}
        norms = {name: float(np.linalg.norm(column)) or 1.0 for name, column in columns.items()}
        free = [name for name in linear if name not in given]
        matrix = np.reshape([columns[name] / norms[name] for name in free], (len(free), len(rest))).T
        amounts = np.linalg.lstsq(matrix, rest, rcond=1e-6)[0]
        best = start | {name: start[name] + amount / norms[name] for name, amount in zip(free, amounts, strict=True)}
        sizes = {name: float(np.linalg.norm(weight * value)) / norm for name, norm in norms.items()}
        return float(np.linalg.norm(rest - matrix @ amounts)), best, sizes

    start = allowed(dict.fromkeys(priors, 0.0) | plausible | given)
    scanned = [name for name in priors if name in LOGARITHMIC and name not in given and not is_test]
    for stride, name in itertools.product([1, 1 / 4] if "flows" in tables else [1], scanned):  # a flow is precise
        trials = [allowed(start | {name: start[name] + stride * step}) for step in _DECADES]
        # Where the readings do not mind, the plausible value stays.
        start = trials[int(np.argmin([regressed(trial)[0] for trial in trials] * (1 + 1e-3 * _DECADES**2)))]
    _, start, sizes = regressed(start) if linear else (0, start, {})
    return {
        name: Guess(theta, _VAGUE * sizes.get(name, 1.0), curves.get(name)) for name, theta in allowed(start).items()
    }
