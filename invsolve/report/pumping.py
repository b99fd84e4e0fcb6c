"""What there is to say of the model of a pumping test, once its ground is known."""

import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from invsolve.inference.forward import Forward, Unknowns
from invsolve.parallel.sharding import placed
from invsolve.physics.guesses import Guess
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.pumping.wellbore import Ground
from invsolve.physics.steady.from_problem import readings_of
from invsolve.problem.boundary import far_ends
from invsolve.problem.clocks import elapsed, last_switch
from invsolve.problem.data import quantity
from invsolve.problem.equation import has_term
from invsolve.problem.grid import lengths
from invsolve.problem.problem import (
    Problem,
    is_read_in_a_well,
    mesh_of,
    points_of,
    prior_of,
    schedule,
    setup,
)
from invsolve.problem.readings import series_of

_COARSE = 0.05  # of a series' largest change
_FAINT = 1e-3  # of the largest change in any series
_POOR = 0.3  # of the RMS change
_LEAST_STORATIVITY = 1e-7
_FAR_FACTOR = 100
_UNREACHED = 2  # times √(4κt/S): Theis's u is then over 4
_FELT = 0.3  # of the distance to the end of the padding


def about_the_medians(problem: Problem, guesses: dict[str, Guess]) -> Iterator[str]:
    """A fit cannot leave a start at which no sensor feels the wells. Skin can make up for any storage."""
    for name in ("coefficient", "storage")[: 1 if has_term(problem.equation, "skin") else 2]:
        theta, _, matched = guesses.get(name, Guess(0.0))
        if matched is not None and prior_of(problem, name).median and abs(theta - matched) > math.log(_FAR_FACTOR):
            yield (
                f"the median of the {name} is {math.exp(theta):.3g}, but the readings suggest about "
                f"{math.exp(matched):.1g}, so the estimate may be far off: check its units, or leave it out"
            )


def about_the_cone(
    problem: Problem, model: Forward, unknowns: Unknowns, state: Any, shared: float | None = None
) -> Iterator[str]:
    """`shared` is the RMS of the error that the series share, if that is above the noise."""
    points, readings = points_of(problem), setup(problem).readings
    if not (isinstance(model, Pumping) and points and readings):
        return
    change, unbounded, missed, ground = jax.device_get(model.resolution(placed(unknowns), state))
    series, error = series_of(readings), np.abs(missed) * (change != 0)  # 0 on a fixed cell
    largest = np.full(series.max() + 1, _FAINT * np.abs(change).max() or np.inf)
    np.fmax.at(largest, series, np.maximum(abs(change), abs(unbounded)))  # a side that damps one damps its error too
    if (coarse := (shares := error / largest[series]) > _COARSE).any():
        yield (
            f"{points.place(coarse)}: the cells are too coarse for readings so early or so near a well, and the model "
            f"is off by up to {shares.max():.0%} of that well's largest change; refine them, or leave [grid] out"
        )
    if shared and shared > _POOR * np.sqrt(np.mean(change**2)):
        yield (
            f"the model misses whole curves by about {shared:.2g}, which is much beside what the wells do: "
            "check the level at rest and the wells' places, starts and stops, "
            "or allow for leakance, a side or ground that varies"
        )
    if schedule(problem):
        yield from _about_the_ground(problem, model, ground)


def _about_the_ground(problem: Problem, model: Pumping, ground: Ground) -> Iterator[str]:
    kappa, storage, leakance, skin = (np.asarray(values) for values in ground)
    times, points, tiny = elapsed(problem), points_of(problem), np.finfo(float).tiny
    spread = np.sqrt(4 * np.max(kappa / (storage + tiny**0.5)) * np.maximum(times, 0))
    if (model.distances > _UNREACHED * spread).all():
        yield (
            "with this κ and storage the cone of depression reaches no sensor, so the model's values are little but "
            "its own error, and neither they nor any interval can be trusted; read for longer, or nearer the well"
        )
    assert points is not None
    wellbores, since = model.wellbores, points["time"] - last_switch(problem)
    zone = np.max(wellbores.radius) * math.exp(min(-float(skin), 50))
    is_in_a_well = is_read_in_a_well(problem)[readings_of(problem).sensor]
    early = is_in_a_well & (np.min(kappa) * since < zone**2 * np.max(storage))
    if skin < 0 and wellbores.casing is None and early.any():
        yield (
            f"{points.place(early)}: a negative skin does not hold so soon after a switch, and may turn the sign of "
            "the change; leave these readings out, or give the well a casing_radius"
        )
    reach = np.sqrt(4 * kappa / np.maximum(storage / times.max() + leakance, tiny)).max()
    along = zip(lengths(mesh_of(problem)), far_ends(problem.boundary, problem.grid.axes), strict=True)
    padding = min((length / sum(ends) for length, ends in along if any(ends)), default=np.inf)
    if reach > _FELT * padding and len(problem.grid.axes) == 2:
        yield (
            f"the cone of depression spreads about {reach:.2g}, and the far sides end at {padding:.2g}, "
            "so late readings feel an edge; check the units of storage and time, or state a larger grid"
        )
    is_too_large = quantity(points) == "drawdown" and storage.min() > 1  # other media than aquifers may store more
    if len(problem.grid.axes) == 2 and (is_too_large or 0 < storage.max() < _LEAST_STORATIVITY):
        yield (
            f"the storativity is {np.median(storage):.3g}, but that of an aquifer is from {_LEAST_STORATIVITY:g} to 1; "
            "check the level at rest, and that the rates and the readings have one unit of time and one of length"
        )
