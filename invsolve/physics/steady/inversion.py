"""A Problem as inference takes it: a forward model, the data, and the prior with its initial guess."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.parallel.sharding import placed, require_same
from invsolve.physics.steady.from_problem import baseline_of, equation_of, observations_of, plain_equation, readings_of
from invsolve.physics.steady.initial_guess import (
    Predict,
    Regression,
    Sample,
    UniformFit,
    regression,
    uniform_at,
    uniform_log_kappa,
    uniform_source,
)
from invsolve.physics.steady.survey import Survey
from invsolve.physics.steady.whole_field import WholeField
from invsolve.priors.family import Family, as_theta, theta_bounds
from invsolve.problem.anchoring import balancing_source, is_floating, scale_is_arbitrary
from invsolve.problem.equation import table
from invsolve.problem.grid import cell_volume, lengths
from invsolve.problem.layout import FIXED, volumes
from invsolve.problem.options import FEWEST_POINTS, Options
from invsolve.problem.outliers import outlier_scores, repeats
from invsolve.problem.prior import Prior, with_median
from invsolve.problem.problem import Problem, has_field, is_plain, observed_field, prior_kind, setup, unknown_field

# Of the readings' size: cleaner data is beyond the solver.
_NOISE_FLOOR = {"data-space": {"float64": 1e-5, "float32": 1e-3}, "spectral": {"float64": 1e-6, "float32": 1e-4}}
_GROSS = 20  # in outlier scores
_AS_GOOD = 5  # times the best uniform medium's misfit
_VAGUE_STD = 2.0  # of a guess at ln κ that is only plausible: it keeps the chosen median finite


def preconditioner_for(problem: Problem, options: Options) -> str:
    """The spectral one is far quicker on a whole field, but has no Jacobian, which all these others need."""
    prior = problem.prior
    plain_prior = prior_kind(problem) == "smooth" and prior.bounds is None and prior.blocks_x is None
    plain_options = options.optimizer != "gauss-newton" and options.loss == "squared"
    plain_options &= not options.samples and not options.holdout
    suits = has_field(problem) and plain_prior and plain_options and min(problem.grid.shape) >= FEWEST_POINTS
    return "spectral" if suits else "data-space"


class Comparison(NamedTuple):
    """Of the data with a uniform field."""

    sample: Sample
    uniform: UniformFit
    start: float  # the uniform θ that the fit starts from
    is_vague: bool  # a far larger uniform κ would do as well
    baseline: Regression | None  # on the prediction there


def inverse_problem(problem: Problem, options: Options, backend: str) -> tuple[InverseProblem, Comparison]:
    preconditioner, name, layout = preconditioner_for(problem, options), unknown_field(problem), setup(problem).layout
    assert name is not None
    reading = _whole_field if preconditioner == "spectral" else _survey
    forward, data, is_difference = reading(problem, options, backend)
    baseline, logarithmic = baseline_of(problem), name == "coefficient"
    prior, floor = replace(problem.prior, kind=prior_kind(problem)), _NOISE_FLOOR[preconditioner][options.dtype]
    # Huber's loss is not there yet to keep a gross error from deciding the start and the scale of the noise.
    sound = data.used
    for values in (data.value, baseline):
        if options.loss == "huber" and values is not None:
            sound = sound & (outlier_scores(values, is_difference) < _GROSS)

    @functools.cache
    def predict(theta: float) -> np.ndarray:
        return np.asarray(forward.solve(placed({name: np.full(problem.grid.shape, theta)})).predicted)

    # Where the data has no say in the median, it is stated here.
    if name == "source" and is_floating(layout):
        prior = with_median(prior, balancing_source(layout))
    elif prior.median is None and _is_level_arbitrary(problem):
        prior = with_median(prior, 1.0)
    sample = _sample(problem, data._replace(sound=sound), is_difference, floor)
    uniform, gain = _uniform_fit(problem, lambda theta: predict(theta)[sound], sample, prior), None
    start = uniform.theta if prior.median is None else as_theta(prior.median, logarithmic)
    start = float(np.clip(start, *theta_bounds(prior, logarithmic)))
    if baseline is not None:
        if prior.median is None:
            prior = with_median(prior, math.exp(start) if logarithmic else start)
        gain = regression(sample.value, predict(start)[sound], sample, sample.is_plain - 1)
        data = data._replace(value=data.value - baseline + predict(start))

    data = data._replace(noise_floor=floor * _size((data.value - ~is_difference * layout.level)[sound]), sound=sound)
    is_vague = logarithmic and uniform.line is not None and uniform.line.is_vague
    family = family_of(problem, prior, start, _VAGUE_STD if is_vague else math.inf)
    comparison = Comparison(sample, uniform, start, is_vague, gain)
    return InverseProblem(forward, data, {name: family}, preconditioner), comparison


def family_of(problem: Problem, prior: Prior, guess: float = 0.0, guess_std: float = math.inf) -> Family:
    """Where nothing fixes the level of u, a source must keep its sum."""
    layout, logarithmic = setup(problem).layout, unknown_field(problem) == "coefficient"
    balance = volumes(layout) if is_floating(layout) and not logarithmic else None
    return Family(prior, problem.grid, logarithmic=logarithmic, guess=guess, guess_std=guess_std, balance=balance)


def _is_level_arbitrary(problem: Problem) -> bool:
    is_kappa = unknown_field(problem) == "coefficient"
    return is_kappa and scale_is_arbitrary(setup(problem).layout, np.nan_to_num(problem.equation.source))


def _size(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2)) or 1.0


def _sample(problem: Problem, data: Observations, is_difference: np.ndarray, floor: float) -> Sample:
    """Of the baseline, if there is one."""
    (experiments, layout, readings), baseline, sound = setup(problem), baseline_of(problem), data.sound
    value, is_plain, site = (data.value if baseline is None else baseline)[sound], ~is_difference[sound], None
    sigma, experiment = None if data.sigma is None else data.sigma[sound], None
    weight = np.ones(len(value)) if sigma is None else 1 / sigma
    if readings is not None and len(experiments) > 1:
        site = (readings.sensor * (len(readings.positions) + 1) + readings.reference)[sound]
        site, experiment = np.unique(site, return_inverse=True)[1], readings.experiment[sound]
    fixed = layout.level + layout.held[layout.kind >= FIXED]
    if leaks := table(problem.equation, "leaks"):
        fixed = np.append(fixed, leaks["level"][leaks["conductance"] > 0])
    ends = (float(fixed.min()), float(fixed.max())) if len(fixed) else (0.0, 0.0)
    weight, resolution = weight / _size(weight), floor * _size(value - is_plain * layout.level)
    allowed = _allowed_range(problem, ends[0] - resolution, ends[1] + resolution)
    return Sample(value, weight, is_plain, site, ends, resolution, experiment, sigma, allowed, baseline is not None)


def _allowed_range(problem: Problem, low: float, high: float) -> tuple[float, float]:
    """u stays above the fixed values if no cell would lose anything at the lowest of them, and likewise below."""
    layout = setup(problem).layout
    if unknown_field(problem) == "source" or is_floating(layout):
        return -math.inf, math.inf
    inflow = np.nan_to_num(problem.equation.source) * volumes(layout) + layout.inflow
    extracts = (inflow < layout.leak * (low - layout.level)).any()
    injects = (inflow > layout.leak * (high - layout.level)).any()
    return -math.inf if extracts else low, math.inf if injects else high


def _uniform_fit(problem: Problem, predict: Predict, sample: Sample, prior: Prior) -> UniformFit:
    grid, layout, logarithmic = problem.grid, setup(problem).layout, unknown_field(problem) == "coefficient"
    median = None if prior.median is None else as_theta(prior.median, logarithmic)
    if median is not None and (_is_level_arbitrary(problem) if logarithmic else is_floating(layout)):
        return uniform_at(predict, sample, median)
    if not logarithmic:
        return uniform_source(predict, sample)
    if median is not None:  # two solves bear out a sound one
        near = uniform_log_kappa(predict, sample, median, math.inf)
        if near.line and abs(near.theta - median) < 1:
            return near
    # κ is of the order of the inflow over the change in u, in any units, or else of the leaks' conductance.
    sources = np.abs(np.nan_to_num(problem.equation.source) * volumes(layout)).sum()
    inflow = sources + np.abs(layout.inflow[:, layout.leak == 0]).sum() / len(layout.inflow)
    change = _size(sample.value - sample.is_plain * layout.level)
    kappa = (inflow / change or layout.leak.sum()) * cell_volume(grid) / max(lengths(grid)) ** (len(grid.shape) - 2)
    best = uniform_log_kappa(predict, sample, math.log(kappa))
    if median is not None and median < best.theta and best.line and best.line.is_vague:
        misfit = _size(sample.weight * (sample.value - predict(median)))
        if misfit < _AS_GOOD * best.line.misfit:  # beside leaks, a smaller κ need not miss the readings by more
            return best._replace(theta=median)
    return best


def _survey(problem: Problem, options: Options, backend: str) -> tuple[Forward, Observations, np.ndarray]:
    survey = Survey.of(equation_of(problem, options, backend), readings_of(problem))
    data = observations_of(problem, options.holdout)
    require_same((survey, data[:3], baseline_of(problem), repr((problem.prior, survey.equation.method))))
    repeated = repeats(survey.experiment, survey.sensor, survey.reference, data.value)
    return placed(survey.shared_out()), data._replace(repeated=repeated), survey.reference >= 0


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
