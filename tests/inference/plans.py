"""A design for a model that is no Problem's."""

import numpy as np

from invsolve.inference.design import Candidates, choose_sensors, mean_variances
from invsolve.inference.error_bars import ErrorBars
from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forecast import Forecast
from invsolve.inference.linearise import Lineariser
from invsolve.inference.objective import Objective
from invsolve.inference.series_error import NAME, covariance, with_series_error
from invsolve.priors.joint import JointPrior


def planned(families, at, fitted, precision, trials, scale, count, targets=None, shared=None, alike=None):
    """The plan, and the stds after it. `shared` is a std, the fitted series and times, and the new times."""
    posed, errors = InverseProblem(fitted, Observations(0 * precision, None, precision > 0, alike=alike), families), 0.0
    if shared:
        std, series, time, times = shared
        posed, errors = with_series_error(posed, series, time), std**2 * covariance(0 * times, times)
        posed.priors[NAME] = posed.model_error.family(std)
    prior = JointPrior(posed.priors)
    objective = Objective(
        posed.forward, prior.space, 0 * precision, precision, np.inf, {}, prior.covariance(prior.first)
    )
    point, lineariser = objective.at(prior.parameters(at)), Lineariser(posed.forward, prior, posed.data, 1)
    posterior = ErrorBars(prior, prior.first, lineariser, objective, point, precision, precision < 0).posterior
    aim = mean_variances(prior, targets) if targets else prior.cell_counts() * (1 - prior.space.marking(NAME))
    own = {name: values for name, values in prior.space.unknowns(point.parameters).items() if name != NAME}
    plan = choose_sensors(posterior, Candidates(Forecast(trials, own, point.response.state), scale, errors), count, aim)
    stds = prior.space.unknowns(np.sqrt(posterior.variance() * plan.left))
    return plan, {name: stds[name] for name in families}
