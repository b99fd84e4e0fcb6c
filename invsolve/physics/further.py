"""From a Problem's samples and flows to their models, and to their place in a fit."""

from collections.abc import Collection

import numpy as np

from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.inference.series_error import Curves
from invsolve.parallel.sharding import placed, require_same
from invsolve.physics.samples import Samples
from invsolve.physics.stacked import Reader, Stacked
from invsolve.physics.steady.flows import Flows
from invsolve.physics.steady.from_problem import equation_of, held_out
from invsolve.problem.further import fitted_values, gauged, sampled_cells, sampled_field
from invsolve.problem.options import Options
from invsolve.problem.outlets import outlets_of, steady_pumping
from invsolve.problem.problem import Problem, further_of, known_field, setup
from invsolve.problem.readings import experiment_numbers


def further_models(problem: Problem, options: Options, backend: str, solves: bool) -> tuple[Reader, ...]:
    """The flows need `solves` of their own unless they are given u − level in each experiment."""
    models, tables = list[Reader](), further_of(problem)
    if "samples" in tables:
        known = known_field(problem, sampled_field(problem))
        models.append(Samples(sampled_field(problem), sampled_cells(problem), None if known is None else np.log(known)))
    if "flows" in tables:
        equation, outlets = equation_of(problem, options, backend), outlets_of(problem, steady_pumping(problem))
        models.append(Flows(equation, outlets, *gauged(problem), solves).select(np.arange(len(tables["flows"].lines))))
    return tuple(models)


def stacked(problem: Problem, first: Forward, count: int, others: tuple[Reader, ...]) -> Forward:
    """`first` gives the `count` readings of u."""
    counts = (count, *(len(rows.lines) for rows in further_of(problem).values()))
    return Stacked(first, others, counts, np.arange(sum(counts))) if others else first


def with_further_data(problem: Problem, data: Observations, holdout: Collection[str] = ()) -> Observations:
    """They keep their own sigma, which is NaN where a table has none. No sample is held out."""
    if not (tables := further_of(problem)):
        return data
    values, sigmas, used, count = [], [], [], len(data.value)
    for key, rows in tables.items():
        values.append(fitted_values(problem, key))
        sigmas.append(rows.get("sigma", np.nan * values[-1]))
        is_held = np.isin(experiment_numbers(rows, setup(problem).experiments), held_out(problem, holdout))
        used.append(~is_held | (key == "samples"))
    sigma = np.concatenate([np.full(count, np.nan) if data.sigma is None else data.sigma, *sigmas])
    is_estimated, added = data.sigma is None and count > 0, len(sigma) - count
    return data._replace(
        value=np.concatenate([data.value, *values]),
        sigma=None if is_estimated else sigma,
        own_sigma=sigma if is_estimated else None,
        used=np.concatenate([data.used, *used]),
        repeated=np.pad(np.broadcast_to(data.repeated, count), (0, added)),
        sound=np.concatenate([np.broadcast_to(data.sound, count), *used]),
        alike=None if data.alike is None else np.append(data.alike, data.alike.max() + 1 + np.arange(added)),
    )


def with_further(
    problem: Problem, posed: InverseProblem, others: tuple[Reader, ...], holdout: Collection[str]
) -> InverseProblem:
    """`posed` has the readings of u alone."""
    if not others:
        return posed
    count, data, curves = len(posed.data.value), with_further_data(problem, posed.data, holdout), posed.model_error
    require_same((data.value, data.sigma, data.own_sigma))
    if isinstance(curves, Curves):  # they share no error
        added = [(0, 0), (0, len(data.value) - count)]
        curves = curves._replace(knots=np.pad(curves.knots, added), weights=np.pad(curves.weights, added))
    return posed._replace(forward=placed(stacked(problem, posed.forward, count, others)), data=data, model_error=curves)
