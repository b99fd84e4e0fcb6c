"""Error bars against dense algebra: averaged over priors, of low rank, for a whole field, and within bounds."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from invsolve import Data, Equation, Grid, InvsolveWarning, Prior, Problem, fit, forward
from invsolve.inference import error_bars, linearise, low_rank
from tests.reference import matrix
from tests.surveys import HEIGHT, NX, NY, SIGMA, WIDTH, centres, drawn, jacobian, matern, problem, readings, rms

PLACES = np.column_stack([line.ravel() for line in centres()])
FLAT = np.zeros((NY, NX))


@functools.cache
def source_slopes():
    return jacobian(lambda f: readings(FLAT, source=f), FLAT)


def few(values, rows, **keys):
    """With only these readings, of which each test needs one."""
    whole = problem(values, **keys)
    points = {name: np.asarray(column)[rows] for name, column in whole.data.points.items()}
    return replace(whole, data=Data(points=points, sigma=whole.data.sigma))


def averaged_by_hand(slopes, theta, misfit, chosen):
    """Over a fine table of priors, with the manual's beliefs, and a variance of 1 for the median."""
    mean, usual = np.log(chosen["median"]), np.sqrt(WIDTH * HEIGHT) / 4
    values, logs, squares = misfit + slopes @ (theta - mean), [], []
    for smoothness, length in itertools.product((0.5, 1.5), np.geomspace(0.03, 5, 12)):
        correlation = matern(PLACES, length, smoothness)
        for std in np.geomspace(0.05, 10, 20):
            covariance = std**2 * correlation + 1
            cross = slopes @ covariance
            total = cross @ slopes.T + SIGMA**2 * np.eye(len(values))
            gain = np.linalg.solve(total, cross)
            beliefs = (np.log(std) ** 2 + np.log(length / usual) ** 2) / 1.5**2
            logs.append(-(values @ np.linalg.solve(total, values) + np.linalg.slogdet(total)[1] + beliefs) / 2)
            squares.append(np.diag(covariance) - np.sum(gain * cross, 0) + (mean + values @ gain - theta) ** 2)
    return np.sqrt(np.average(squares, axis=0, weights=np.exp(logs - np.max(logs))))


@pytest.mark.parametrize(("stride", "sums"), [(11, 200), (2, 40)])
def test_error_bars_average_over_the_priors_by_their_evidence(monkeypatch, stride, sums, device):
    monkeypatch.setattr(error_bars, "_MOST_SUMS", sums)
    rows, values = np.arange(0, 144, stride), drawn(3)[1]
    result = fit(few(values, rows, prior=Prior()), samples=400, device=device, quiet=True)
    theta, chosen, std = result.theta, result.summary["prior"], result.arrays["theta_std"].ravel()
    slopes, misfit = jacobian(readings, theta)[rows], (values - readings(theta))[rows]
    expected = averaged_by_hand(slopes, theta.ravel(), misfit, chosen)
    assert rms(std / expected - 1) < 0.1
    assert rms(result.arrays["theta_samples"].std(axis=0)) == pytest.approx(rms(std), rel=0.2)

    stated = fit(few(values, rows, prior=Prior(**chosen)), quiet=True)
    assert "averaged_priors" in result.summary and "averaged_priors" not in stated.summary
    assert rms(stated.arrays["theta_std"].ravel() / expected - 1) > 0.12


def test_a_median_that_is_left_out_has_a_variance_of_its_own():
    rows, values = np.arange(0, 144, 23), drawn(1)[1]
    result = fit(few(values, rows, prior=Prior(std=0.3, length=0.1)), quiet=True)
    slopes, covariance = jacobian(readings, result.theta)[rows] / SIGMA, 0.09 * matern(PLACES, 0.1, 1.5) + 1
    cross = slopes @ covariance
    variance = np.diag(covariance - cross.T @ np.linalg.solve(cross @ slopes.T + np.eye(len(rows)), cross))
    np.testing.assert_allclose(result.arrays["theta_std"].ravel(), np.sqrt(variance), rtol=0.01)


def noisy_source(sigma):
    values = readings(FLAT, source=4 * drawn(1)[0]) + sigma * np.random.default_rng(0).standard_normal(144)
    return problem(values, Prior(median=0.0, std=3.0, length=0.3), sigma, source="unknown")


def test_a_few_sums_of_the_readings_give_the_exact_error_bars_and_too_few_say_so(monkeypatch, device):
    monkeypatch.setattr(linearise, "MOST_EXACT", 100)
    monkeypatch.setattr(low_rank, "_BLOCK", 4)
    given, slopes = noisy_source(0.01), source_slopes() / 0.01
    posterior = np.linalg.inv(np.linalg.inv(9 * matern(PLACES, 0.3, 1.5)) + slopes[24:].T @ slopes[24:])
    exact, result = np.sqrt(np.diag(posterior)), fit(given, holdout="T0", device=device, quiet=True)
    ratio = result.arrays["theta_std"].ravel() / exact
    assert result.summary["rank"] < 40 and ratio.min() > 1 - 1e-6 and ratio.max() < 1.01
    assert result.summary["freedom"] == pytest.approx(np.trace(slopes[24:] @ posterior @ slopes[24:].T), rel=0.03)
    misses = (result.arrays["data/predicted"] - result.arrays["data/observed"])[:24] / 0.01
    expected = np.mean(misses**2 / (1 + np.diag(slopes[:24] @ posterior @ slopes[:24].T)))
    assert result.summary["holdout"]["predictive_chi2"] == pytest.approx(expected, rel=0.01)

    monkeypatch.setattr(low_rank, "MOST_SUMS", 4)
    with pytest.warns(InvsolveWarning, match="only the 4 most telling sums"):
        ratio = fit(given, holdout="T0", quiet=True).arrays["theta_std"].ravel() / exact
    assert ratio.min() > 1 - 1e-6 and ratio.max() > 1.1


@pytest.mark.parametrize("has_gap", [False, True])
def test_a_whole_field_has_nearly_the_exact_error_bars(has_gap):
    n, sigma, weight = 36, 1e-4, 1e-3
    given = Problem(grid=Grid(nx=n, ny=n), equation=Equation(source="unknown"))
    y, x = np.meshgrid(*given.grid.coordinates, indexing="ij")
    u = forward(given, theta=1 + np.sin(6 * x) * np.cos(5 * y)).arrays["u"]
    seen = ~(has_gap & (np.hypot(x - 0.6, y - 0.4) < 0.2))
    field = np.where(seen, u + sigma * np.random.default_rng(0).standard_normal(u.shape), np.nan)
    result = fit(replace(given, data=Data(field=field, sigma=sigma)), weight=weight, quiet=True)

    slopes = np.linalg.inv(matrix(np.ones((n, n)), centering="cell").toarray())[seen.ravel()] / sigma
    steps = np.diff(np.eye(n), axis=0) * n
    roughness = np.eye(n * n) + np.kron(steps.T @ steps, np.eye(n)) + np.kron(np.eye(n), steps.T @ steps)
    exact = np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes + weight / n**2 * roughness @ roughness)))
    assert result.summary["preconditioner"] == "spectral"
    excess = result.arrays["theta_std"].ravel() / exact - 1
    assert rms(excess) < 0.04 and excess.min() > -0.08 and excess.max() < 0.15  # the most is on the edge


def test_error_bars_and_draws_are_cut_off_at_the_bounds():
    given, (low, high) = noisy_source(0.01), (-1.0, 5.0)
    free = fit(given, quiet=True).arrays["theta_std"]
    result = fit(replace(given, prior=replace(given.prior, median=2.0, bounds=(low, high))), samples=600, quiet=True)
    theta, samples = result.theta, result.arrays["theta_samples"]
    expected = scipy.stats.truncnorm((low - theta) / free, (high - theta) / free, theta, free).std()
    assert result.summary["on_bounds"] and ((low < samples) & (samples < high)).all()
    np.testing.assert_allclose(result.arrays["theta_std"], expected, rtol=1e-3)
    np.testing.assert_allclose(samples.std(axis=0), expected, rtol=0.15)
