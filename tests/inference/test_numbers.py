"""Fits of a few numbers, and the error that a series shares. The answers come from SciPy and dense algebra."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import least_squares
from scipy.special import exp1

from invsolve.inference.intervals import interval
from invsolve.inference.recovery import Recovery
from invsolve.inference.series_error import Curves, separated, with_series_error
from invsolve.priors.family import Family
from invsolve.problem.options import Options
from invsolve.problem.prior import Prior
from tests.inference.pauses import broken_at_every_other_step
from tests.inference.plans import planned
from tests.inference.wells import posed, survey

NAMES, TRUTH, NOISE, TIMES = ("coefficient", "storage"), np.log([5e-3, 2e-4]), 0.01, np.geomspace(10, 5e4, 15)
MODEL, SERIES = survey([30, 90], TIMES)


def named(theta):
    return dict(zip(NAMES, theta, strict=True))


def theis(theta, model=MODEL):
    t, s = np.exp(theta)
    return model.rate / (4 * np.pi * t) * exp1(model.distance**2 * s / (4 * t * model.time))


def slopes(theta, model=MODEL):
    return np.transpose([theis(theta + step, model) - theis(theta - step, model) for step in 1e-5 * np.eye(2)]) / 2e-5


def shared(series, time):
    lags = np.abs(np.log(time / time[:, None])) / np.sqrt(3)
    return (1 + lags) * np.exp(-lags) * (series == series[:, None])


def observed(seed, shared_std=0.0):
    normals = np.random.default_rng(seed).normal(size=(2, len(SERIES)))
    return theis(TRUTH) + NOISE * normals[0] + shared_std * np.linalg.cholesky(shared(SERIES, MODEL.time)) @ normals[1]


def fit(problem, journal=None):
    estimate = Recovery(problem, Options(), journal).run()
    return estimate, np.array([estimate.unknowns[name] for name in NAMES])


@pytest.mark.parametrize(("factors", "sigma"), [((100, 0.01), NOISE), ((0.01, 0.01), None), ((0.1, 10), None)])
def test_numbers_get_the_least_squares_answer_and_its_interval_from_a_poor_guess(factors, sigma):
    values = observed(0)
    problem, direct = (
        posed(MODEL, values, named(TRUTH + np.log(factors)), sigma),
        least_squares(lambda x: theis(x) - values, TRUTH),
    )
    estimate, theta = fit(problem)
    std = np.sqrt(np.diag(np.linalg.inv(direct.jac.T @ direct.jac))) * (sigma or np.sqrt(2 * direct.cost / 28))
    reach = [np.ptp(interval(estimate, name, problem.priors[name])[:2]) / 2 for name in NAMES]
    assert estimate.status == "converged" and len(estimate.history["loss"]) < 16
    np.testing.assert_allclose(theta, direct.x, atol=1e-3)
    np.testing.assert_allclose(reach, std * (1.96 if sigma else stats.t.ppf(0.975, 28)), rtol=0.025)


def test_numbers_that_trade_off_are_not_fixed_and_spoil_no_other():
    model, _ = survey([0.1, 0.2], TIMES)
    values = theis(TRUTH - [0, 10], model) + NOISE * np.random.default_rng(1).normal(size=30)
    problem = posed(model, values, named(TRUTH + 1) | {"skin": 0.0}, NOISE)
    estimate, theta = fit(problem)
    direct = least_squares(lambda x: theis(x, model) - values, TRUTH - [0, 10], xtol=1e-12).x
    assert estimate.status == "converged"
    np.testing.assert_allclose(theta - [0, 2 * estimate.unknowns["skin"]], direct, atol=5e-3)
    assert [interval(estimate, *pair).fixed for pair in problem.priors.items()] == [True, False, False]


@pytest.mark.slow
def test_a_leak_that_noise_could_mimic_is_not_fixed_and_a_clear_one_is_in_its_interval():
    def found(seed, leakance):
        values = MODEL.predict(named(TRUTH) | {"leakance": leakance}) + observed(seed) - theis(TRUTH)
        problem = posed(MODEL, values, named(TRUTH + 0.5) | {"leakance": -19.0}, NOISE)
        return interval(fit(problem)[0], "leakance", problem.priors["leakance"])

    none, clear = (np.transpose([found(seed, leakance) for seed in range(40)]) for leakance in (-60.0, -20.5))
    assert none[2].sum() <= 3 and (none[0] < -40).sum() >= 37
    assert clear[2].sum() >= 36 and ((clear[0] < -20.5) & (clear[1] > -20.5)).sum() >= 36


def test_a_curve_has_the_matern_covariance_and_takes_any_times():
    series, time = np.array([5, 2, 5, 5, 9, 5, 5, 2]), np.array([1.0, 3, 20, -4, 7, 0, 900, 50])
    curves = Curves.of(series, time)
    basis = np.array([curves.effect(unit) for unit in np.eye(len(curves.root))])
    np.testing.assert_allclose(basis.T @ basis, shared(series, np.maximum(time, 1)), atol=1e-6)


def test_a_shared_error_gives_generalised_least_squares_and_a_held_out_series_none():
    (model, series), rng = survey([30, 90, 60], TIMES), np.random.default_rng(2)
    correlation, used = shared(series, model.time), series < 2
    values = (
        theis(TRUTH, model) + 0.04 * np.linalg.cholesky(correlation) @ rng.normal(size=45) + NOISE * rng.normal(size=45)
    )
    problem = with_series_error(posed(model, values, named(TRUTH + 2), used=used), series, model.time)
    whole, theta = fit(problem)
    estimate, error, std = separated(problem, whole)
    covariance = (std**2 * correlation + estimate.sigma[0] ** 2 * np.eye(45))[:30, :30]
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    direct = least_squares(lambda x: white @ (theis(x) - values[used]), TRUTH)
    posterior, held = np.linalg.inv(direct.jac.T @ direct.jac), slopes(theta, model)[~used]
    np.testing.assert_allclose(theta, direct.x, atol=3e-3)
    np.testing.assert_allclose(list(estimate.uncertainty.std.values()), np.sqrt(np.diag(posterior)), rtol=0.01)
    np.testing.assert_allclose(estimate.response.predicted, theis(theta, model), atol=1e-6)
    expected = std**2 * correlation[:, used] @ np.linalg.solve(covariance, values[used] - theis(theta))
    np.testing.assert_allclose(error, expected, atol=1e-6)
    variance = estimate.uncertainty.held_out_variance * estimate.sigma[0] ** 2
    np.testing.assert_allclose(variance, std**2 + np.diag(held @ posterior @ held.T), rtol=0.01)


def test_a_design_lowers_the_variance_of_its_target_and_allows_for_the_shared_error():
    distances = [5, 50, 300, 900]
    priors = {name: Family(Prior(median=1.0, std=30.0), logarithmic=True) for name in NAMES}
    fitted, errors = (MODEL, np.full(30, 1 / NOISE)), (0.03, SERIES, MODEL.time, TIMES)
    candidates = survey(distances, TIMES)[0], np.full((4, 15), 1 / NOISE)
    plan, _ = planned(priors, named(TRUTH), *fitted, *candidates, 1, ["storage"], errors)

    def variance(*more):
        model, series = survey([30, 90, *more], TIMES)
        rows, errors = slopes(TRUTH, model), 0.03**2 * shared(series, model.time) + NOISE**2 * np.eye(len(series))
        return np.linalg.inv(rows.T @ np.linalg.solve(errors, rows))[1, 1]

    after = [variance(distance) for distance in distances]
    assert plan.chosen == [np.argmin(after)]
    assert plan.reduction[0] == pytest.approx(1 - min(after) / variance(), rel=1e-3)


@pytest.mark.slow
def test_a_fit_with_a_shared_error_takes_the_same_path_when_resumed():
    problem = with_series_error(posed(MODEL, observed(3, 0.04), named(TRUTH + 2)), SERIES, MODEL.time)
    estimate = broken_at_every_other_step(lambda journal: fit(problem, journal)[0], most_runs=30)
    np.testing.assert_allclose(estimate.history["loss"], fit(problem)[0].history["loss"], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("sigma", "shared_std", "least"), [(NOISE, 0.0, 90), (None, 0.0, 90), (None, 0.04, 85)])
def test_intervals_hold_the_truth(sigma, shared_std, least):
    held = np.zeros(2)
    for seed in range(100):
        problem = posed(MODEL, observed(seed, shared_std), named(TRUTH + 0.5), sigma)
        estimate, _ = fit(problem if sigma else with_series_error(problem, SERIES, MODEL.time))
        low, high, *_ = np.transpose([interval(estimate, name, problem.priors[name]) for name in NAMES])
        held += (low < TRUTH) & (high > TRUTH)
    assert least <= held.min() and held.max() <= 99


@pytest.mark.slow
def test_a_loggers_many_readings_get_intervals_no_narrower_than_their_shared_error_allows():
    stds = []
    for count in (30, 8000):
        model, series = survey([30, 90], np.geomspace(10, 5e4, count))
        noise = 0.003 * np.random.default_rng(0).normal(size=2 * count)
        values = theis(TRUTH, model) + 0.03 * np.sin(np.log(model.time) / 2 + 2 * series) + noise
        estimate, _ = fit(with_series_error(posed(model, values, named(TRUTH + 1)), series, model.time))
        stds.append(estimate.uncertainty.std["coefficient"])
    assert 0.4 < stds[1] / stds[0] < 2
