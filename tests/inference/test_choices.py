"""What a fit to points chooses for itself, and what it says of its own quality."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

from invsolve import InputError, InvsolveWarning, Prior, fit
from tests.surveys import NX, NY, PRIOR, SIGMA, centres, drawn, problem, readings, rms


def with_outliers(values):
    random = np.random.default_rng(5)
    rows = random.choice(len(values), len(values) // 20, replace=False)
    spoilt = values.copy()
    spoilt[rows] += SIGMA * random.choice([-1, 1], len(rows)) * random.uniform(20, 60, len(rows))
    return spoilt, rows


@pytest.mark.parametrize("kind", ["matern", "smooth"])
def test_with_nothing_given_the_fit_is_nearly_as_good_and_can_be_pasted_back(kind):
    truth, values = drawn(3)
    informed, blind = fit(problem(values), quiet=True), fit(problem(values, Prior(kind=kind), None), quiet=True)
    assert blind.status == "converged" and blind.summary["prior_settled"]
    assert blind.summary["sigma"] == pytest.approx(SIGMA, rel=0.2)
    assert rms(blind.theta - truth) < 1.2 * rms(informed.theta - truth)

    pasted = tomllib.loads(blind.summary["prior_toml"])
    again = fit(problem(values, Prior(**pasted["prior"]), pasted["sigma"]), quiet=True)
    assert again.summary["chosen"] == [] and rms(again.theta - blind.theta) < 5e-3


@pytest.mark.parametrize("axis", [0, 1])
def test_bands_get_a_length_of_their_own_along_them_and_a_round_lens_does_not(axis):
    x, y = centres()
    noise = SIGMA * np.random.default_rng(2).normal(size=len(readings(x)))
    bands, lens = 0.7 * np.sin(12 * (y, x)[axis]), np.exp(-((x - 0.5 - 0.2 * axis) ** 2 + (y - 0.4) ** 2) / 0.05)
    banded, round_ = (fit(problem(readings(t) + noise, Prior()), quiet=True).summary["prior"] for t in (bands, lens))
    assert banded["length"][axis] > 3 * banded["length"][1 - axis] and isinstance(round_["length"], float)


def test_a_sigma_that_is_far_too_small_does_not_derail_the_choice_of_prior():
    with pytest.warns(InvsolveWarning) as caught:
        result = fit(problem(drawn(3)[1], Prior(), SIGMA / 10), quiet=True)
    assert result.status == "converged" and result.summary["sigma"] == SIGMA / 10
    assert 0.5 < result.summary["prior"]["std"] / PRIOR.std < 2
    assert any("Sigma may be too small" in str(warning.message) for warning in caught)


def test_the_units_of_kappa_do_not_change_the_choice():
    values = drawn(3)[1]
    first, second = (fit(problem(values * unit, Prior(), None), quiet=True) for unit in (1, 1e6))
    assert rms(second.theta + np.log(1e6) - first.theta) < 1e-3


def test_intervals_cover_truths_drawn_from_the_prior():
    covered = []
    for seed in range(20):
        truth, values = drawn(100 + seed)
        result = fit(problem(values), quiet=True)
        covered.append(np.abs(result.theta - truth) < 1.96 * result.arrays["theta_std"])
    assert 0.90 <= np.mean(covered) <= 0.98


@pytest.mark.slow
def test_total_variation_beats_matern_on_an_inclusion_and_has_no_error_bars():
    x, y = centres()
    truth = 1.5 * ((np.abs(x - 0.45) < 0.19) & (np.abs(y - 0.4) < 0.15))
    values = readings(truth) + SIGMA * np.random.default_rng(0).standard_normal(144)
    soft, sharp = (fit(problem(values, Prior()), prior=kind, quiet=True) for kind in ("matern", "tv"))
    assert sharp.status == "converged" and rms(sharp.theta - truth) < 0.75 * rms(soft.theta - truth)
    assert "theta_std" not in sharp.arrays and "not a Gaussian" in sharp.summary["uncertainty"]

    pasted = Prior(**sharp.summary["prior"])
    by_optax = fit(problem(values, pasted), optimizer="lbfgs", quiet=True)
    assert by_optax.status == "converged" and by_optax.summary["cost"] == pytest.approx(sharp.summary["cost"], rel=2e-3)
    with pytest.raises(InputError, match="samples need a Gaussian prior"):
        fit(problem(values, pasted), samples=1, quiet=True)


@pytest.mark.parametrize(("prior", "sigma"), [(PRIOR, SIGMA), (Prior(), None)])
def test_huber_shrugs_off_gross_outliers_and_names_their_rows(prior, sigma):
    truth, values = drawn(4)
    spoilt, rows = with_outliers(values)
    clean = fit(problem(values, prior, sigma), quiet=True)
    with pytest.warns(InvsolveWarning, match="suspected outliers"):
        robust = fit(problem(spoilt, prior, sigma), loss="huber", quiet=True)
    assert rms(robust.theta - truth) < 1.2 * rms(clean.theta - truth)
    assert {entry["row"] for entry in robust.summary["outliers"]} == set(rows)
    assert clean.summary["outliers"] == []


def test_a_held_out_experiment_is_predicted_and_not_fitted():
    values = drawn(0)[1]
    shifted = values + 0.05 * (np.arange(144) >= 120)
    sound = fit(problem(values), holdout="T5", quiet=True)
    with pytest.warns(InvsolveWarning, match="held-out readings are predicted poorly"):
        unsound = fit(problem(shifted), holdout=["T5"], quiet=True)
    np.testing.assert_allclose(unsound.theta, sound.theta, atol=1e-6)
    assert sound.summary["readings"] == 120
    assert sound.summary["holdout"]["rms"] == pytest.approx(rms((readings(sound.theta) - values)[120:]), rel=1e-4)
    with pytest.raises(InputError, match=r"no experiment 't5'.*'T5'"):
        fit(problem(values), holdout="t5", quiet=True)


def test_residuals_are_summed_by_experiment_and_sensor():
    values = drawn(0)[1] + 0.02 * (np.arange(144) % 24 == 7) * (-1) ** (np.arange(144) // 24)
    with pytest.warns(InvsolveWarning):
        result = fit(problem(values), quiet=True)
    squares = ((readings(result.theta) - values) / SIGMA).reshape(6, 24) ** 2
    assert [entry["chi2"] for entry in result.summary["by_experiment"]] == pytest.approx(squares.mean(axis=1), rel=1e-3)
    worst = result.summary["by_sensor"][0]
    assert (worst["x"], worst["y"]) == pytest.approx((result.arrays["data/x"][7], result.arrays["data/y"][7]))
    assert worst["chi2"] == pytest.approx(squares[:, 7].mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("prior", "sigma", "verdict"), [(replace(PRIOR, std=0.02), SIGMA, "under"), (PRIOR, 0.005, "over")]
)
def test_a_poor_fit_is_called_so(prior, sigma, verdict):
    with pytest.warns(InvsolveWarning) as caught:
        result = fit(problem(drawn(0)[1], prior, sigma), quiet=True)
    assert any(str(warning.message).startswith(f"{verdict}-fitting") for warning in caught)
    assert result.theta.shape == (NY, NX)
