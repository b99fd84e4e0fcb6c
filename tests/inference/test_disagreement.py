"""Fits that start anywhere, and what is said where the data is at odds with the problem."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.regional_flow import survey
from invsolve import Boundary, Data, Equation, Grid, InputError, Prior, Problem, fit
from tests.reference import direct_solve, nodes
from tests.surveys import NX, NY, PRIOR, centres, drawn, problem, readings, rms

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
PLAIN = {"wells": 20, "pump": False, "river": False, "std": 0.8, "sigma given": True, "noise": 0.01}


def aquifer(seed, recharge, **settled):
    return survey(seed, **PLAIN | {"recharge": recharge} | settled)[:2]


def plate(data):
    return Problem(grid=Grid(nx=32, ny=32, centering="node"), equation=Equation(source="unknown"), data=data)


def with_points(given, **columns):
    return replace(given, data=replace(given.data, points={**given.data.points, **columns}))


def said(given, **options):
    return " | ".join(fit(given, quiet=True, **options).summary["warnings"])


def number(pattern, text):
    return float(re.search(pattern.replace("#", r"(-?[\d.]+(?:e[-+]\d+)?)"), text)[1].rstrip("."))


@pytest.mark.parametrize("seed", [2, 12, 23, 24])  # in each, the best uniform 1/κ is negative
def test_weak_recharge_is_fitted_and_the_median_is_asked_for(seed):
    truth, given = aquifer(seed, "weak", std=1.2)
    result = fit(given, quiet=True)
    error = result.theta - truth
    assert result.status == "converged" and abs(error.mean()) < 3 and error.std() < truth.std()
    assert re.search("give the prior's median|heterogeneity alone seldom", " ".join(result.summary["warnings"]))
    assert "level of κ" not in said(replace(given, prior=Prior(median=np.exp(truth.mean()))))


@pytest.mark.parametrize("median", [1e-13, 1e7])
@pytest.mark.parametrize("river", [False, True])
def test_strong_recharge_fixes_the_level_in_any_units(median, river):
    truth, given = aquifer(24, "strong", median=median, river=river)
    result = fit(given, quiet=True)
    assert result.status == "converged" and abs(np.mean(result.theta - truth)) < 0.25
    assert "median" not in " ".join(result.summary["warnings"])


@pytest.mark.parametrize("rest", [{}, {"std": 0.7, "length": 0.3}])
@pytest.mark.parametrize("slip", [1e-9, 1 / 60, 60, 1e9])
def test_a_far_median_is_named_with_the_right_one(slip, rest):
    truth, values = drawn(1)
    text = said(problem(values, Prior(median=slip * PRIOR.median, **rest)), steps=2)
    assert number("median is #", text) == pytest.approx(slip * PRIOR.median, rel=0.01)
    assert np.log(number("uniform κ of about #", text)) == pytest.approx(truth.mean(), abs=0.5)


def test_a_far_median_is_named_before_the_fit_runs(monkeypatch):
    monkeypatch.setattr("invsolve.api.fit.Recovery", None)
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="prior's median is 2e"):
        warnings.simplefilter("error")
        fit(problem(drawn(1)[1], Prior(median=2e6)), quiet=True)


def test_a_median_that_only_the_fit_can_fault_is_named():
    truth, given = aquifer(76, "fair", std=1.2)
    assert "pull κ down" in said(replace(given, prior=Prior(median=30 * np.exp(truth.mean()), std=0.7)))


def test_bounds_in_other_units_are_named():
    assert "bounds hold its median at 1e+03" in said(problem(drawn(1)[1], Prior(bounds=(1e3, 1e5))), steps=1)


@pytest.mark.parametrize(("median", "is_far"), [(0.0, False), (4.0, False), (4e3, True), (-4e3, True)])
def test_a_far_median_of_a_source_is_named(median, is_far):
    values = readings(np.zeros((NY, NX)), source=4 + np.sin(5 * centres()[0]))
    text = said(problem(values, Prior(median=median), source="unknown"))
    assert ("median is" in text) == is_far
    assert not is_far or number("uniform source of about #", text) == pytest.approx(4, abs=1)


def above_a_datum():
    given = problem(drawn(1)[1], Prior())
    return replace(with_points(given, value=drawn(1)[1] + 30), boundary=Boundary(default={"value": 30.0}))


@pytest.mark.parametrize("shift", [-25, 100])
def test_another_datum_is_named_with_both_ranges(shift):
    sound = above_a_datum()
    values = sound.data.points["value"] + shift
    text = said(replace(with_points(sound, value=values), prior=Prior(median=2.0)), steps=1)
    assert "their datums may differ" in text and "the fixed values are 30," in text
    assert number("run from #", text) == pytest.approx(values.min(), abs=0.01)
    assert number(" to # and", text) == pytest.approx(values.max(), abs=0.01)
    assert said(sound) == ""


def test_another_datum_is_named_where_nothing_but_the_sides_drives_the_flow():
    given = aquifer(24, "none")[1]
    assert "their datums may differ" in said(with_points(given, value=given.data.points["value"] + 300), steps=1)


@pytest.mark.parametrize("has_sigma", [False, True])
@pytest.mark.parametrize(("recharge", "falls"), [("fair", -1), ("none", 1)])
def test_readings_that_break_the_maximum_principle_are_named(recharge, falls, has_sigma):
    given = aquifer(24, recharge, std=0.4, **{"sigma given": has_sigma})[1]
    fall = given.boundary.xmin.value - given.boundary.xmax.value
    values = given.data.points["value"] + 0.45 * falls * fall
    text = said(with_points(given, value=values), steps=1)
    assert "no κ can explain" in text and "datums may differ" in text
    assert number("run from #", text) == pytest.approx(values.min(), abs=0.01)
    assert "datums" not in said(given, steps=1)


def test_a_fit_that_misses_readings_outside_the_fixed_values_gives_the_ranges():
    given = replace(above_a_datum(), prior=replace(PRIOR, std=0.01))
    assert re.search("under-fitting.*the fixed values are 30: .* datums", said(given))


def test_a_source_along_the_sides_is_not_taken_for_another_datum(rng):
    y, x = nodes(32, 32)
    inward = np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y))
    u = direct_solve(1.0 * (inward < 0.1))

    def with_sensors(chosen, shift):
        rows = rng.choice(np.flatnonzero(chosen), 20, replace=False)
        value = rng.normal(u.flat[rows] + shift * rms(u), 0.01 * rms(u))
        return plate(Data(points={"x": x.flat[rows], "y": y.flat[rows], "value": value}))

    assert "datums" not in said(with_sensors(inward > 0.15, 0), steps=1)
    assert "datums" in said(with_sensors(inward > 0, 10), steps=1)


def test_drawdowns_given_as_heads_are_named():
    with pytest.raises(InputError, match="no drawdown as a head"):
        fit(with_points(above_a_datum(), value=-drawn(1)[1]), quiet=True)


def test_readings_of_the_wrong_sign_are_refused_unless_a_median_is_given():
    with pytest.raises(InputError, match=r"opposite sign.*signs of the rates"):
        fit(problem(-drawn(1)[1], Prior()), quiet=True)
    assert "opposite sign" in said(problem(-drawn(1)[1]), steps=1)


def test_rates_of_the_wrong_sign_are_named_beside_a_stronger_source():
    theta = drawn(1)[0]
    values = readings(theta, source=100.0) - 2 * readings(theta)
    with pytest.raises(InputError, match="signs of the rates"):
        fit(problem(values, Prior(), coefficient="unknown", source=100.0), quiet=True)


@pytest.mark.parametrize(("gain", "words"), [(-1, "opposite"), (0.2, "is 0.2 times"), (1.4, "1.4 times"), (1.2, "")])
def test_a_baseline_is_compared_with_the_uniform_medium(gain, words):
    baseline = readings(np.full((NY, NX), np.log(PRIOR.median)))
    given = with_points(problem(drawn(1)[1]), value=gain * drawn(1)[1] + 7, baseline=gain * baseline + 7)
    text = said(given, steps=1)
    assert words in text and ("baseline" in text) == bool(words) and "datum" not in text


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize("wrong", [["T4"], ["T0", "T2", "T5"]])
def test_experiments_of_the_wrong_sign_are_named(wrong, has_baseline):
    given = problem(drawn(1)[1])
    sign = np.where(np.isin(given.data.points["experiment"], wrong), -1, 1)
    columns = {"value": sign * drawn(1)[1]}
    if has_baseline:
        baseline = readings(np.full((NY, NX), np.log(PRIOR.median)))
        columns = {"value": columns["value"] + 7, "baseline": sign * baseline + 7}
    text = said(with_points(given, **columns), steps=1)
    assert re.findall(r"T\d", text) == wrong and "opposite sign" in text and "units" not in text


def test_changes_with_a_baseline_of_zeros_are_sound():
    changes = drawn(1)[1] - readings(np.full((NY, NX), np.log(PRIOR.median)))
    assert said(with_points(problem(changes), baseline=0 * changes)) == ""


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_too_small_a_sigma_is_named_though_the_fit_reaches_it(seed):
    random, (y, x) = np.random.default_rng(seed), nodes(32, 32)
    u, rows = direct_solve(1 + np.sin(4 * x) * y), random.choice(x.size, 20, replace=False)
    noise = 0.02 * rms(u)
    points = {"x": x.flat[rows], "y": y.flat[rows], "value": random.normal(u.flat[rows], noise)}
    result = fit(plate(Data(points=points, sigma=noise / 30)), quiet=True)
    assert re.search("[Ss]igma may be too small|to test sigma", " ".join(result.summary["warnings"]))
    assert said(plate(Data(points=points, sigma=noise))) == ""


def test_a_right_sigma_passes_though_few_readings_are_spare():
    summary = fit(aquifer(24, "strong", noise=0.003)[1], quiet=True).summary
    assert 0.1 < summary["readings"] - summary["freedom"] < 1 and not summary["warnings"]


@pytest.mark.parametrize("factor", [0.1, 1, 20])
def test_the_sigma_of_a_whole_field_is_checked(factor, rng):
    y, x = nodes(32, 32)
    u = direct_solve(1 + np.sin(4 * x) * y)
    noise = 0.01 * rms(u)
    text = said(plate(Data(field=rng.normal(u, noise), sigma=factor * noise)))
    assert text == "" if factor == 1 else number("suggest # times", text) == pytest.approx(1 / factor, rel=0.15)
