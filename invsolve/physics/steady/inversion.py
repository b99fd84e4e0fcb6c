"""A Problem as inference takes it: a forward model, the data, and the prior with its initial guess."""

import math
from dataclasses import replace

import numpy as np

from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.parallel.sharding import placed, require_same
from invsolve.physics.steady.from_problem import baseline_of, equation_of, observations_of, plain_equation, readings_of
from invsolve.physics.steady.initial_guess import uniform_theta
from invsolve.physics.steady.survey import Survey
from invsolve.physics.steady.whole_field import WholeField
from invsolve.priors.family import Family, as_theta, theta_bounds
from invsolve.problem.anchoring import balancing_source, is_floating, scale_is_arbitrary
from invsolve.problem.layout import volumes
from invsolve.problem.options import FEWEST_POINTS, Options
from invsolve.problem.outliers import outlier_scores, repeats
from invsolve.problem.prior import Prior, with_median
from invsolve.problem.problem import Problem, has_field, is_plain, observed_field, prior_kind, setup, unknown_field

# Of the readings' size: cleaner data is beyond the solver.
_NOISE_FLOOR = {"data-space": {"float64": 1e-5, "float32": 1e-3}, "spectral": {"float64": 1e-6, "float32": 1e-4}}
_GROSS = 20  # in outlier scores


def preconditioner_for(problem: Problem, options: Options) -> str:
    """The spectral one is far quicker on a whole field, but has no Jacobian, which all these others need."""
    prior = problem.prior
    plain_prior = prior_kind(problem) == "smooth" and prior.bounds is None and prior.blocks_x is None
    plain_options = options.optimizer != "gauss-newton" and options.loss == "squared"
    plain_options &= not options.samples and not options.holdout
    suits = has_field(problem) and plain_prior and plain_options and min(problem.grid.shape) >= FEWEST_POINTS
    return "spectral" if suits else "data-space"


def inverse_problem(problem: Problem, options: Options, backend: str) -> InverseProblem:
    preconditioner, name, layout = preconditioner_for(problem, options), unknown_field(problem), setup(problem).layout
    assert name is not None
    reading = _whole_field if preconditioner == "spectral" else _survey
    forward, data, is_difference = reading(problem, options, backend)
    baseline, logarithmic = baseline_of(problem), name == "coefficient"
    prior, bounds = replace(problem.prior, kind=prior_kind(problem)), theta_bounds(problem.prior, logarithmic)
    # Huber's loss is not there yet to keep a gross error from deciding the start and the scale of the noise.
    sound = data.used
    for values in (data.value, baseline):
        if options.loss == "huber" and values is not None:
            sound = sound & (outlier_scores(values, is_difference) < _GROSS)
    weights = sound / (1.0 if data.sigma is None else data.sigma)

    def predict(theta: float) -> np.ndarray:
        return np.asarray(forward.solve(placed({name: np.full(problem.grid.shape, theta)})).predicted)

    def best_uniform(readings: np.ndarray) -> float:
        theta = uniform_theta(lambda theta: weights * predict(theta), weights * np.nan_to_num(readings), logarithmic)
        return float(np.clip(theta, *bounds))

    # Where the data has no say in the median, it is stated here.
    if name == "source" and is_floating(layout):
        prior = with_median(prior, balancing_source(layout))
    elif prior.median is None and logarithmic and scale_is_arbitrary(layout, np.nan_to_num(problem.equation.source)):
        prior = with_median(prior, 1.0)
    elif prior.median is None and baseline is not None:
        prior = with_median(prior, math.exp(best_uniform(baseline)) if logarithmic else best_uniform(baseline))
    guess = best_uniform(data.value) if prior.median is None else as_theta(prior.median, logarithmic)

    value = data.value if baseline is None else data.value - baseline + predict(guess)
    size = math.sqrt(np.mean((value - ~is_difference * layout.level)[sound] ** 2)) or 1.0
    data = data._replace(value=value, noise_floor=_NOISE_FLOOR[preconditioner][options.dtype] * size, sound=sound)
    return InverseProblem(forward, data, {name: family_of(problem, prior, guess)}, preconditioner)


def family_of(problem: Problem, prior: Prior, guess: float = 0.0) -> Family:
    """Where nothing fixes the level of u, a source must keep its sum."""
    layout, logarithmic = setup(problem).layout, unknown_field(problem) == "coefficient"
    balance = volumes(layout) if is_floating(layout) and not logarithmic else None
    return Family(prior, problem.grid, logarithmic=logarithmic, guess=guess, balance=balance)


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
