"""A Problem as inference takes it: a forward model, the data, and the priors with their initial guesses."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from invsolve.inference.bins import alike_in_time
from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward, Unknowns
from invsolve.inference.series_error import with_series_error
from invsolve.parallel.sharding import placed, require_same
from invsolve.physics.further import further_models, stacked, with_further, with_further_data
from invsolve.physics.guesses import Guess, guesses, uniform_weights
from invsolve.physics.models import is_superposed, model_of
from invsolve.physics.resistivity.imaging import imaging_problem
from invsolve.physics.steady.comparison import Comparison, compared, size_of
from invsolve.physics.steady.from_problem import baseline_of, equation_of, observations_of, plain_equation, readings_of
from invsolve.physics.steady.whole_field import WholeField
from invsolve.priors.family import Family
from invsolve.problem.anchoring import balancing_source, is_floating
from invsolve.problem.clocks import error_clock, last_switch
from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.grid import is_graded
from invsolve.problem.layout import volumes
from invsolve.problem.options import FEWEST_POINTS, Options
from invsolve.problem.outliers import outlier_scores, repeats
from invsolve.problem.prior import Prior, is_a_number, with_median
from invsolve.problem.problem import (
    Problem,
    further_of,
    has_field,
    is_plain,
    mesh_of,
    observed_field,
    priors_of,
    schedule,
    setup,
    survey_of,
    unknown_field,
    unknowns_of,
)
from invsolve.problem.readings import series_of
from invsolve.problem.steady_state import is_at_rest, is_scale_arbitrary

# Of the readings' size: cleaner data is beyond the solver.
_NOISE_FLOOR = {"data-space": {"float64": 1e-5, "float32": 1e-3}, "spectral": {"float64": 1e-6, "float32": 1e-4}}
_GROSS = 20  # in outlier scores
_VAGUE_STD = 2.0  # of a guess at ln κ that is only plausible: it keeps the chosen median finite


class Inversion(NamedTuple):
    posed: InverseProblem
    model: Forward  # of the readings of u alone, and without the error that a series shares
    comparison: Comparison | None
    start: dict[str, Guess]


def preconditioner_for(problem: Problem, options: Options) -> str:
    """The spectral one is far quicker on a whole field, but has no Jacobian, which all these others need."""
    if not (has_field(problem) and _has_one_steady_field(problem)) or further_of(problem):
        return "data-space"
    (prior,), mesh = priors_of(problem).values(), mesh_of(problem)
    plain_prior = prior.kind == "smooth" and prior.bounds is None and prior.blocks_x is None
    plain_options = options.optimizer != "gauss-newton" and options.loss == "squared"
    plain_options &= not options.samples and not options.holdout
    plain_grid = min(mesh.shape) >= FEWEST_POINTS and not is_graded(mesh)
    return "spectral" if plain_prior and plain_options and plain_grid else "data-space"


def inverse_problem(problem: Problem, options: Options, backend: str) -> Inversion:
    if survey_of(problem):
        return _survey(problem, options, backend)
    preconditioner, priors = preconditioner_for(problem, options), _stated_priors(problem)
    model, data, is_difference = (_whole_field if preconditioner == "spectral" else _points)(problem, options, backend)
    baseline, floor, comparison = baseline_of(problem), _NOISE_FLOOR[preconditioner][options.dtype], None
    # Huber's loss is not there yet to keep a gross error from deciding the start and the scale of the noise.
    sound = data.used
    for values in (data.value, baseline):
        if options.loss == "huber" and values is not None:
            sound = sound & (outlier_scores(values, is_difference) < _GROSS)
    data, count = data._replace(sound=sound), len(sound)
    further = further_models(problem, options, backend, solves=is_superposed(problem))
    others = tuple(placed(each.shared_out()) for each in further)
    reader = placed(stacked(problem, model, count, others))

    @functools.cache
    def solved(*values: float) -> np.ndarray:
        return np.asarray(reader.solve(placed(uniform(problem, dict(zip(priors, values, strict=True))))).predicted)

    def predict(values: dict[str, float]) -> np.ndarray:
        return solved(*(values[name] for name in priors))

    name, prior = next(iter(priors.items()))
    if _has_one_steady_field(problem) and count:
        comparison = compared(problem, prior, lambda theta: solved(theta)[:count][sound], data, is_difference, floor)
    if comparison and not (others and (comparison.is_vague or comparison.uniform.line is None)):
        start = {
            name: Guess(comparison.start, _VAGUE_STD if comparison.is_vague and not is_a_number(prior) else math.inf)
        }
    else:
        every = with_further_data(problem, data if baseline is None else data._replace(value=baseline), options.holdout)
        start = guesses(problem, priors, model, predict, every.value, uniform_weights(problem, every))
    if baseline is not None:
        for name, (theta, *_) in start.items():
            if priors[name].median is None:
                priors[name] = with_median(priors[name], math.exp(theta) if name in LOGARITHMIC else theta)
        data = data._replace(value=data.value - baseline + solved(*(guess.theta for guess in start.values()))[:count])

    level = 0 if is_at_rest(problem) else setup(problem).layout.level
    if count:
        data = data._replace(noise_floor=floor * size_of((data.value - ~is_difference * level)[sound]))
    families = {name: family_of(problem, name, prior, start[name]) for name, prior in priors.items()}
    posed = InverseProblem(model, data, families, preconditioner)
    if schedule(problem) and data.sigma is None:
        posed = with_series_error(posed, series_of(readings_of(problem)), *error_clock(problem))
    return Inversion(with_further(problem, posed, others, options.holdout), model, comparison, start)


def uniform(problem: Problem, values: dict[str, float]) -> Unknowns:
    """These numbers in the shapes that a fit gives its unknowns."""
    priors, shape = priors_of(problem), mesh_of(problem).shape
    return {name: np.full(() if is_a_number(priors[name]) else shape, value) for name, value in values.items()}


def family_of(problem: Problem, name: str, prior: Prior, guess: Guess | None = None) -> Family:
    """Where nothing fixes the level of u, a source must keep its sum."""
    layout, (theta, std, _) = setup(problem).layout, guess or Guess(0.0)
    balance = volumes(layout) if is_floating(layout) and name == "source" else None
    nature: dict[str, Any] = {"logarithmic": name in LOGARITHMIC, "may_vanish": name == "leakance"}
    return Family(prior, mesh_of(problem), **nature, guess=theta, guess_std=std, balance=balance)


def alike_of(problem: Problem) -> np.ndarray | None:
    timing = schedule(problem)
    return timing and alike_in_time(series_of(readings_of(problem)), timing.time, last_switch(problem))


def _has_one_steady_field(problem: Problem) -> bool:
    return unknowns_of(problem) in (["coefficient"], ["source"]) and not (schedule(problem) or is_at_rest(problem))


def _stated_priors(problem: Problem) -> dict[str, Prior]:
    """Where the data has no say in a median, it is stated here."""
    priors, layout = priors_of(problem), setup(problem).layout
    if "source" in priors and is_floating(layout):
        priors["source"] = with_median(priors["source"], balancing_source(layout))
    if is_scale_arbitrary(problem) and priors["coefficient"].median is None:
        priors["coefficient"] = with_median(priors["coefficient"], 1.0)
    return priors


def _points(problem: Problem, options: Options, backend: str) -> tuple[Forward, Observations, np.ndarray]:
    model, readings, timing = model_of(problem, options, backend), readings_of(problem), schedule(problem)
    data = observations_of(problem, options.holdout)
    require_same((model, data[:3], baseline_of(problem), repr((problem.prior, model.equation.method))))
    copies = repeats(*readings[1:], data.value, *([timing.time] if timing else []))
    return placed(model.shared_out()), data._replace(repeated=copies, alike=alike_of(problem)), readings.reference >= 0


def _survey(problem: Problem, options: Options, backend: str) -> Inversion:
    posed = imaging_problem(problem, options, backend)
    return Inversion(posed, posed.forward, None, {name: Guess(f.first.mean) for name, f in posed.priors.items()})


def _whole_field(problem: Problem, options: Options, backend: str) -> tuple[Forward, Observations, np.ndarray]:
    if not is_plain(problem):
        equation = equation_of(problem, options, backend)
    else:
        needs_jax = options.sweeps is not None and unknown_field(problem) == "coefficient"  # to differentiate them in κ
        equation = plain_equation(problem.grid, problem.equation, options, "jax" if needs_jax else backend)
    field = observed_field(problem)
    assert field is not None and problem.data is not None
    sigma = None if problem.data.sigma is None else np.full(field.size, float(problem.data.sigma))
    data = Observations(field.ravel(), sigma, ~np.isnan(field.ravel()))
    return placed(WholeField(equation)), data, np.zeros(field.size, bool)
