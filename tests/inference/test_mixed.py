"""A field on a padded mesh, a number and the error that a series shares, all in one fit."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from invsolve import Grid, Prior
from invsolve.inference.bins import alike_in_time
from invsolve.inference.estimate import InverseProblem, Observations, Start
from invsolve.inference.forward import Forward
from invsolve.inference.recovery import Recovery
from invsolve.inference.series_error import separated, with_series_error
from invsolve.priors.family import Family
from invsolve.problem.mesh import cropped, padded
from invsolve.problem.options import Options
from tests.inference.pauses import broken_at_every_other_step
from tests.inference.plans import planned
from tests.inference.test_graded_priors import centres
from tests.inference.test_numbers import shared
from tests.inference.wells import Hantush, survey
from tests.surveys import matern

GRID = Grid(x_edges=[-40, -20, -8, 0, 10, 25, 40], y_edges=[-40, -15, 0, 12, 40])
MESH = padded(GRID, [(True, False), (False, True)], 300.0)
POINTS, TIMES, NOISE, SHARED = centres(GRID), np.geomspace(20, 2e4, 8), 0.003, 0.015
FIELD = Prior(median=5e-3, std=0.5, length=25.0)
PRIOR = FIELD.std**2 * matern(POINTS, FIELD.length, 1.5)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Averaged(Forward):
    """Theis's drawdown for the mean of ln T over a disc that widens with time."""

    well: Hantush
    weights: np.ndarray

    def predict(self, unknowns):
        return self.well.predict(
            unknowns | {"coefficient": self.weights @ cropped(MESH, unknowns["coefficient"]).ravel()}
        )


def read_at(places, times=TIMES):
    well, series = survey(np.linalg.norm(places, axis=1), times)
    weights = np.exp(-np.sum((places[series, None] - POINTS) ** 2, axis=-1) / (30 * well.time[:, None] ** 0.3))
    return Averaged(well, weights / weights.sum(axis=1, keepdims=True)), series


@jax.jit
def drawdown(model, vector):
    return model.well.predict({"coefficient": model.weights @ vector[:-1], "storage": vector[-1]})


def flat(named):
    return np.append(cropped(MESH, named["coefficient"]), named["storage"])


_rng = np.random.default_rng(5)
PLACES, CANDIDATES = np.split(_rng.uniform(-35, 35, (18, 2)), [12])
MODEL, SERIES = read_at(PLACES)
CORRELATION = shared(SERIES, MODEL.well.time)
TRUTH = np.append(np.log(FIELD.median) + np.linalg.cholesky(PRIOR) @ _rng.normal(size=len(PRIOR)), np.log(2e-4))
ERRORS = SHARED**2 * CORRELATION + NOISE**2 * np.eye(len(SERIES))
OBSERVED = np.asarray(drawdown(MODEL, TRUTH)) + np.linalg.cholesky(ERRORS) @ _rng.normal(size=len(SERIES))


def families(field, storage):
    return {
        "coefficient": Family(field, MESH, logarithmic=True, guess=np.log(1e-2)),
        "storage": Family(storage, logarithmic=True, guess=np.log(1e-3), guess_std=30.0),
    }


def fit(field=FIELD, observed=OBSERVED, journal=None, start=None, **options):
    data = Observations(observed, None, np.ones(len(observed), bool), 1e-6)
    problem = with_series_error(InverseProblem(MODEL, data, families(field, Prior())), SERIES, MODEL.well.time)
    return separated(problem, Recovery(problem, Options(**options), journal, start).run())


def posterior(model, vector, errors):
    rows = np.asarray(jax.jacfwd(drawdown, 1)(model, vector))
    return np.linalg.inv(block_diag(np.linalg.inv(PRIOR), 0) + rows.T @ np.linalg.solve(errors, rows))


@pytest.mark.parametrize("optimizer", ["gauss-newton", pytest.param("lbfgs", marks=pytest.mark.slow)])
def test_the_estimate_is_that_of_generalised_least_squares(optimizer):
    estimate, _, std = fit(optimizer=optimizer)
    errors = std**2 * CORRELATION + estimate.sigma[0] ** 2 * np.eye(len(SERIES))
    white, prior = (np.linalg.inv(np.linalg.cholesky(matrix)) for matrix in (errors, PRIOR))
    direct = least_squares(
        lambda x: np.append(white @ (drawdown(MODEL, x) - OBSERVED), prior @ (x[:-1] - np.log(FIELD.median))), TRUTH
    ).x
    expected = np.sqrt(np.diag(posterior(MODEL, direct, errors)))
    assert estimate.status == "converged" and 0.5 < std / SHARED < 2 and 0.7 < estimate.sigma[0] / NOISE < 1.4
    assert np.abs((flat(estimate.unknowns) - direct) / expected).max() < 0.1
    np.testing.assert_allclose(flat(estimate.uncertainty.std), expected, rtol=0.02)


@pytest.mark.slow
def test_a_start_needs_no_shared_error():
    first = fit(Prior()).estimate
    again = fit(Prior(), start=Start(first.unknowns)).estimate
    assert again.status == "converged" and len(again.history["loss"]) < len(first.history["loss"])
    assert np.abs((flat(again.unknowns) - flat(first.unknowns)) / flat(first.uncertainty.std)).max() < 0.3


@pytest.mark.slow
def test_huber_s_loss_discounts_a_gross_error_and_the_shared_error_does_not_take_it_up():
    clean, spoilt = fit(), fit(observed=OBSERVED + 1.0 * (np.arange(len(SERIES)) == 44), loss="huber")
    assert spoilt.estimate.status == "converged" and spoilt.estimate.weight[44] < 0.01
    assert spoilt.std == pytest.approx(clean.std, rel=0.3)
    change = flat(spoilt.estimate.unknowns) - flat(clean.estimate.unknowns)
    assert np.abs(change / flat(clean.estimate.uncertainty.std)).max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"loss": "huber"}])
def test_a_fit_that_is_broken_at_every_other_step_takes_the_same_path(options):
    estimate = broken_at_every_other_step(lambda journal: fit(Prior(), journal=journal, **options).estimate)
    broken, unbroken = estimate.history["loss"], fit(Prior(), **options).estimate.history["loss"]
    np.testing.assert_allclose(broken, unbroken, rtol=0.03)  # rounding alone moves a rough step by 1%
    assert broken[-1] == pytest.approx(unbroken[-1], rel=1e-6)


@pytest.mark.slow
def test_a_design_counts_the_field_s_mean_variance_and_the_number_s_alike():
    priors = families(FIELD, Prior(median=2e-4, std=30.0))
    at = {"coefficient": TRUTH[:-1].reshape(GRID.shape), "storage": TRUTH[-1]}
    fitted, errors = (MODEL, np.full(len(SERIES), 1 / NOISE)), (SHARED, SERIES, MODEL.well.time, TIMES)
    candidates = read_at(CANDIDATES)[0], np.full((6, 8), 1 / NOISE)
    plan, _ = planned(priors, at, *fitted, *candidates, 1, list(at), errors)
    areas = np.outer(np.diff(GRID.y_edges), np.diff(GRID.x_edges))

    def variance(model, series):
        errors = SHARED**2 * shared(series, model.well.time) + NOISE**2 * np.eye(len(series))
        return np.diag(posterior(model, TRUTH, errors)) @ np.append(areas / areas.sum(), 1)

    after = [variance(*read_at(np.vstack([PLACES, place]))) for place in CANDIDATES]
    assert plan.chosen == [np.argmin(after)]
    assert plan.reduction[0] == pytest.approx(1 - min(after) / variance(MODEL, SERIES), rel=0.01)


def test_readings_are_alike_only_in_one_series_and_at_much_the_same_time_since_one_switch():
    time, switch = np.array([-5, 0, 100, 101, 101, 102, 110, 201.0]), np.array([-np.inf] * 2 + [0] * 3 + [101] * 3)
    labels = alike_in_time(np.array([0, 0, 0, 0, 1, 0, 0, 0]), time, switch)
    assert labels[0] == labels[1] and labels[2] == labels[3] and len(set(labels)) == 6


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_logger_s_readings_give_the_same_fit_and_design_in_bins(loss):
    model, series = read_at(PLACES[:5], np.linspace(20, 4000, 200))
    time, used, normals = model.well.time, series > 0, np.random.default_rng(0).normal(size=1000)
    observed = np.asarray(drawdown(model, TRUTH)) + SHARED * np.sin(np.log(time) / 2 + 2 * series) + NOISE * normals
    candidates = read_at(CANDIDATES)[0], np.full((6, 8), 1 / NOISE)
    priors = families(FIELD, Prior(median=2e-4, std=30.0))

    def findings(alike):
        data = Observations(observed, None, used, 1e-6, alike=alike)
        problem = with_series_error(InverseProblem(model, data, families(FIELD, Prior())), series, time)
        estimate, _, std = separated(problem, Recovery(problem, Options(loss=loss)).run())
        given = priors, estimate.unknowns, model, used / NOISE, *candidates
        return estimate, std, planned(*given, 1, None, (SHARED, series, time, TIMES), alike)[0]

    (whole, std, plan), (binned, binned_std, binned_plan) = map(findings, [None, alike_in_time(series, time, 0 * time)])
    exact, merged = whole.uncertainty, binned.uncertainty
    assert binned.status == "converged" and binned_std == pytest.approx(std, rel=0.1)
    assert binned.sigma[0] == pytest.approx(whole.sigma[0], rel=0.01)
    assert np.abs((flat(binned.unknowns) - flat(whole.unknowns)) / flat(exact.std)).max() < 0.1
    np.testing.assert_allclose(flat(merged.std), flat(exact.std), rtol=0.05)
    assert np.mean(merged.held_out_variance / exact.held_out_variance) == pytest.approx(1, abs=0.03)
    assert binned.freedom == pytest.approx(whole.freedom, rel=0.05) and not merged.leverage[~used].any()
    assert binned_plan.chosen == plan.chosen and binned_plan.reduction == pytest.approx(plan.reduction, rel=0.03)
