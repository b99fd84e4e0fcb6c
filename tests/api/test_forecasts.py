"""The standard deviations of predictions, and designs that aim at them, against dense algebra."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from invsolve import (
    Boundary,
    Data,
    Equation,
    Grid,
    InputError,
    InvsolveWarning,
    Prior,
    Problem,
    design,
    fit,
    forward,
    load_result,
)
from invsolve.cli.summary import describe
from invsolve.inference import forecast
from tests.surveys import (
    NX,
    NY,
    PRIOR,
    SENSORS,
    SIGMA,
    WELLS,
    centres,
    covariance,
    drawn,
    jacobian,
    problem,
    readings,
    rms,
)

NEW = np.array([[0.3, 0.1], [1.1, 0.7], [0.62, 0.41]])
CANDIDATES = np.random.default_rng(0).uniform(0.1, 0.7, (12, 2)) * [1.6, 1]
NOISE = 20 * SIGMA


@functools.cache
def fitted(prior=PRIOR):
    return fit(problem(drawn(0)[1] + np.random.default_rng(0).normal(0, NOISE, 144), prior, NOISE), quiet=True)


def at(places, **more):
    """The first test alone."""
    wells = {"x": WELLS[:1, 0], "y": WELLS[:1, 1], "rate": 1.0}
    data = Data(points={"x": places[:, 0], "y": places[:, 1]}, **more)
    return replace(problem(drawn(0)[1]), equation=Equation(coefficient="unknown", wells=wells), data=data)


@functools.cache
def slopes():
    """Of the fitted readings, the new ones, and each candidate's."""
    theta = fitted().theta
    others = jacobian(lambda theta: readings(theta, np.vstack([NEW, CANDIDATES])), theta).reshape(
        len(WELLS), -1, NX * NY
    )
    return jacobian(readings, theta), others[0, : len(NEW)], others[:, len(NEW) :].swapaxes(0, 1)


def dense_std(*more):
    known = np.vstack([slopes()[0], *more]) / NOISE
    return np.sqrt(np.diag(slopes()[1] @ np.linalg.solve(np.linalg.inv(covariance()) + known.T @ known, slopes()[1].T)))


@pytest.mark.parametrize(("most", "tolerance"), [(6000, 1e-3), (1, 0.08)], ids=["exact", "sampled"])
def test_a_prediction_has_the_std_of_the_linearised_posterior(monkeypatch, tmp_path, most, tolerance, device):
    monkeypatch.setattr(forecast, "MOST_EXACT", most)
    fitted().save(tmp_path / "fit.h5")
    result = forward(at(NEW), theta=tmp_path / "fit.h5", device=device)
    np.testing.assert_allclose(result.arrays["data/predicted_std"], dense_std(), rtol=tolerance)
    first = result.summary["forecasts"][0]
    assert first["high"] - first["value"] == pytest.approx(1.96 * dense_std()[0], rel=tolerance)
    assert describe(result.summary).count("(95%: ") == len(NEW)


def test_there_is_no_std_without_a_fit_or_if_it_is_declined():
    for keys in ({"theta": fitted().theta}, {"theta": fitted(), "error_bars": False}):
        assert "data/predicted_std" not in forward(at(NEW), **keys).arrays


def test_a_forecast_counts_the_same_doubt_about_the_prior_as_its_fit(tmp_path):
    fitted(Prior()).save(tmp_path / "fit.h5")
    result, cells = load_result(tmp_path / "fit.h5"), ([2, 9, 15], [0, 11, 4])
    samples = {axis: values[cells] for axis, values in zip("xy", centres(), strict=True)}
    std = forward(at(NEW, samples=samples), theta=result).arrays["samples/predicted_std"]
    assert result.summary["averaged_priors"] > 1
    np.testing.assert_allclose(std, result.arrays["theta_std"][cells], rtol=1e-4)


def test_a_design_aimed_at_a_forecast_is_the_best_for_it():
    plan = design(fitted(), count=1, candidates=dict(zip("xy", CANDIDATES.T, strict=True)), forecast=at(NEW))
    after = np.array([dense_std(rows) for rows in slopes()[2]])
    shares = 1 - np.mean((after / dense_std()) ** 2, axis=1)
    assert plan.sensors["x"][0] == pytest.approx(CANDIDATES[shares.argmax(), 0])
    assert plan.reduction[0] == pytest.approx(shares.max(), rel=1e-3)
    np.testing.assert_allclose(plan.predicted_std, [dense_std(), after[shares.argmax()]], rtol=1e-3)
    with pytest.raises(InputError, match="nothing to predict"):
        design(fitted(), forecast=replace(at(NEW), data=None))


def test_a_forecast_in_another_crs_is_refused_and_one_with_none_takes_the_fit_s():
    mapped = replace(fitted(), settings={**fitted().settings, "crs": "EPSG:25832"})
    assert forward(at(NEW), theta=mapped, error_bars=False).settings["crs"] == "EPSG:25832"
    with pytest.raises(InputError, match=r"25832.*25833"):
        forward(replace(at(NEW), grid=replace(at(NEW).grid, crs="EPSG:25833")), theta=mapped)


@pytest.mark.slow
def test_a_forecast_in_time_from_a_steady_fit_follows_its_field_onto_the_other_mesh():
    """With one prediction, its gradient is that of `forward` itself, and the samples give the posterior by kriging."""
    grid, (x, y) = Grid(nx=9, ny=8, x=(0, 90), y=(0, 80)), np.array([[15.0, 45.0, 75.0], [25.0, 65.0, 35.0]])
    steady = Problem(
        grid=grid,
        equation=Equation(coefficient="unknown"),
        boundary=Boundary(default={"flux": 0.0}, xmin={"value": 0.0}),
        data=Data(samples={"x": x, "y": y, "value": [1.0, 3.0, 2.0], "sigma": 0.1}),
        prior=Prior(median=2.0, std=0.5, length=30.0, smoothness=0.5),
    )
    test = Problem(
        grid=grid,
        equation=Equation(coefficient="unknown", storage=1e-3, wells={"x": [35.0], "y": [35.0], "rate": -1.0}),
        boundary=Boundary(default="far"),
        data=Data(points={"x": [65.0], "y": [55.0], "time": [5.0]}),
    )
    result = fit(steady, quiet=True)
    gradient = jacobian(lambda theta: forward(test, theta=theta).arrays["data/predicted"], result.theta)[0]
    places = np.stack(np.meshgrid(*grid.coordinates[::-1]), -1).reshape(-1, 2)
    prior = 0.25 * np.exp(-np.linalg.norm(places[:, None] - places, axis=-1) / 30)
    cells = (y // 10 * 9 + x // 10).astype(int)
    posterior = prior - prior[:, cells] @ np.linalg.solve(prior[np.ix_(cells, cells)] + 0.01 * np.eye(3), prior[cells])
    std = forward(test, theta=result).arrays["data/predicted_std"]
    assert std[0] == pytest.approx(np.sqrt(gradient @ posterior @ gradient), rel=0.01)


def test_a_forecast_from_a_fit_that_stopped_short_says_so():
    with pytest.warns(InvsolveWarning, match="forecast rests on a poor estimate"):
        forward(at(NEW), theta=replace(fitted(), summary={**fitted().summary, "status": "step-limit"}))


def test_the_bounds_of_a_number_narrow_the_other_unknowns_and_the_forecast():
    """Heads give only f/κ, and a well's effect goes as 1/κ."""
    heads = readings(np.full((NY, NX), np.log(5)), source=40.0)[:24] - readings(np.full((NY, NX), np.log(5)))[:24]
    data, prior = (
        Data(points={"x": SENSORS[:, 0], "y": SENSORS[:, 1], "value": heads}, sigma=1e-4),
        Prior(kind="uniform", bounds=(4, 6)),
    )
    with pytest.warns(InvsolveWarning):
        result = fit(
            replace(at(NEW), equation=Equation(coefficient="unknown", source="unknown"), data=data, prior=prior),
            quiet=True,
        )
        arrays = forward(at(NEW), theta=result).arrays
    source, uniform = result.summary["estimates"]["source"], np.log(6 / 4) / np.sqrt(12)
    np.testing.assert_allclose(arrays["data/predicted_std"] / arrays["data/predicted"], uniform, rtol=0.02)
    assert source["high"] / source["value"] - 1 == pytest.approx(1.96 * uniform, rel=0.02)


def test_a_large_whole_field_forecasts_nearly_as_dense_algebra_does(monkeypatch):
    whole = replace(at(NEW), equation=Equation(source="unknown"), data=None)
    u = forward(whole, theta=drawn(0)[0]).arrays["u"]
    whole = replace(whole, data=Data(field=np.random.default_rng(0).normal(u, 0.02 * u.std())), prior=Prior())
    result, points = fit(whole, quiet=True), replace(whole, data=at(NEW).data)
    exact = [forward(each, theta=result).arrays["data/predicted_std"] for each in (points, whole)]
    monkeypatch.setattr("invsolve.workflow.forecast.MOST_EXACT", 1)
    np.testing.assert_allclose(forward(points, theta=result).arrays["data/predicted_std"], exact[0], rtol=0.05)
    monkeypatch.setattr(forecast, "MOST_EXACT", 1)
    assert rms(forward(whole, theta=result).arrays["data/predicted_std"] / exact[1] - 1) < 0.08
