"""Fits of resistivity surveys, to closed forms and to measured files."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import InputError, Prior, design, fit, forward, load_result, predict
from invsolve.problem.warnings import about_the_problem
from tests import grounds
from tests.grounds import apparent, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
LINE, NOISE = grounds.line(["Wenner", "dipole–dipole"]), 0.03
ERRORS = np.exp(NOISE * np.random.default_rng(1).normal(size=len(LINE["a"])))
LAYERS = LINE | {"rhoa": apparent(LINE, grounds.two_layers(200.0, 40.0, 2.5)) * ERRORS}
CONTACT = LINE | {"rhoa": apparent(LINE, grounds.contact(200.0, 40.0, 19.0)) * ERRORS}


def at(result, x, elevation, name="resistivity"):
    arrays = result.arrays
    return arrays[name][np.abs(arrays["y"] - elevation).argmin(), np.abs(arrays["x"] - x).argmin()]


@pytest.fixture(scope="module")
def layers():
    return fit(problem_of(LAYERS), quiet=True)


def test_two_layers_are_found_with_their_noise(device, tmp_path):
    result = fit(problem_of(LAYERS), quiet=True, out=tmp_path / "line.h5")
    summary = load_result(tmp_path / "line.h5").summary
    assert summary["status"] == "converged" and not summary["warnings"] and (tmp_path / "line.png").exists()
    assert summary["median_error"] == pytest.approx(NOISE, rel=0.25) and summary["relative_rms"] < NOISE
    assert at(result, 19, -1) == pytest.approx(200, rel=0.2) and at(result, 19, -6) == pytest.approx(40, rel=0.3)
    np.testing.assert_array_equal(result.arrays["data/observed"], LAYERS["rhoa"])


def test_the_error_bars_hold_and_widen_with_depth(layers):
    truth = np.where(layers.arrays["y"] > -2.5, 200.0, 40.0)[:, None]
    assert np.mean(np.abs(np.log(layers.arrays["resistivity"] / truth)) < 2 * layers.arrays["theta_std"]) > 0.85
    reduction = [at(layers, 19, elevation, "variance_reduction") for elevation in (0, -3, -11)]
    assert 1 > reduction[0] > reduction[1] > reduction[2] > 0 and layers.summary["trusted_depth"] > 2.5


def test_layers_get_a_longer_horizontal_length_than_a_contact(layers):
    contact = fit(problem_of(CONTACT), quiet=True)
    ratios = [np.divide(*result.summary["prior"]["length"]) for result in (layers, contact)]
    assert ratios[0] > 2 * ratios[1] and at(contact, 10, -2) > 3 * at(contact, 28, -2)


@pytest.mark.parametrize("factor", [10.0, -1.0])
def test_one_bad_reading_does_not_bend_the_section(layers, factor):
    result = fit(
        problem_of(LAYERS | {"rhoa": LAYERS["rhoa"] * np.where(np.arange(len(ERRORS)) == 25, factor, 1)}), quiet=True
    )
    assert [entry["row"] for entry in result.summary["outliers"]] == [25]
    assert np.abs((result.theta - layers.theta) / layers.arrays["theta_std"]).max() < 0.6


def test_readings_held_out_have_no_say_and_are_predicted():
    held = np.arange(len(ERRORS)) % 5 == 4
    result, other = (
        fit(problem_of(LAYERS | {"rhoa": LAYERS["rhoa"] * np.where(held, factor, 1)}), holdout="5th", quiet=True)
        for factor in (1, 3)
    )
    np.testing.assert_array_equal(result.arrays["data/held_out"], held)
    np.testing.assert_allclose(other.theta, result.theta, atol=1e-6)
    assert result.summary["holdout"]["relative_rms"] < 1.5 * NOISE


def test_lost_signs_and_a_holdout_that_names_nothing_are_refused():
    with pytest.raises(InputError, match="kept their signs"):
        fit(problem_of(LAYERS | {"rhoa": -LAYERS["rhoa"]}), quiet=True)
    with pytest.raises(InputError, match="such as 1-4"):
        fit(problem_of(LAYERS), holdout="B3", quiet=True)


def test_errors_that_are_too_small_grow_unless_they_are_stated():
    grown = fit(problem_of(LAYERS | {"err": 0.005}), quiet=True).summary
    assert grown["sigma_source"] == "grown" and grown["median_error"] == pytest.approx(NOISE, rel=0.25)
    stated = fit(problem_of(LAYERS, sigma=0.005), quiet=True).summary
    assert stated["median_error"] == 0.005 and any("sigma" in warning for warning in stated["warnings"])


def test_forward_repeats_the_fit_and_predicts_another_array(layers):
    again = forward(problem_of(LAYERS), theta=layers)
    np.testing.assert_allclose(again.arrays["data/predicted"], layers.arrays["data/predicted"], rtol=1e-8)
    other = grounds.line(["pole–dipole"])
    expected = apparent(other, grounds.two_layers(200.0, 40.0, 2.5))
    errors = forward(problem_of(other), theta=layers).arrays["data/predicted"] / expected - 1
    assert np.median(np.abs(errors)) < NOISE


def test_a_fit_serves_neither_design_nor_a_line_elsewhere(layers):
    with pytest.raises(InputError, match="this is a resistivity survey"):
        design(layers)
    with pytest.raises(InputError, match="theta covers"):
        forward(problem_of(LINE | {"z": 1234.0}), theta=layers)


@pytest.mark.parametrize("prior", [Prior(median=100.0), Prior(bounds=(10.0, 1000.0))])
def test_a_prior_in_ohm_metres_is_named(prior):
    assert "give conductivities" in next(about_the_problem(problem_of(LAYERS, prior=prior)))
    assert not list(about_the_problem(problem_of(LAYERS, prior=Prior(median=0.01, bounds=(0.001, 0.1)))))


@pytest.mark.slow
def test_total_variation_sharpens_a_contact(device):
    smooth, sharp = (fit(problem_of(CONTACT), prior=prior, quiet=True) for prior in ("matern", "tv"))
    truth = -np.log(np.where(sharp.arrays["x"] < 19, 200.0, 40.0))
    assert sharp.status == "converged" and np.abs(sharp.theta - truth).mean() < np.abs(smooth.theta - truth).mean()


@pytest.mark.slow
def test_zones_give_each_layer_one_resistivity():
    problem = problem_of(LINE)
    kappa, potential = grounds.layered(problem, 200.0, 40.0, 2.5)
    table = LINE | {"rhoa": apparent(LINE, potential) * ERRORS}
    result = fit(
        problem_of(table, grid=replace(problem.grid, cell=None), prior=Prior(zones=1 + (kappa > 0.01))), quiet=True
    )
    found = [1 / zone["value"] for zone in result.summary["zones"]["coefficient"].values()]
    np.testing.assert_allclose(found, [200, 40], rtol=0.03)


@pytest.mark.slow
def test_a_block_is_found_in_3d(device):
    table = grounds.area(["Wenner", "dipole–dipole"], 10, 5)
    z, y, x = np.meshgrid(*problem_of(table).grid.coordinates, indexing="ij")
    inside = (np.abs(x - 7) < 2) & (np.abs(y - 4) < 2) & (np.abs(z + 2) < 1)
    table["rhoa"] = np.asarray(predict(problem_of(table), coefficient=np.where(inside, 0.1, 0.01)))
    result = fit(problem_of(table), quiet=True)
    assert result.status == "converged" and inside.flat[result.theta.argmax()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rms", "median"),
    [
        ("gallery.dat", 0.033, 1),
        ("slagdump.ohm", 0.0957, 0.0259),
        ("bedrock.dat", 1, 0.0142),
        ("crosshole2d.dat", 1, 0.0511),
    ],
)
def test_measured_readings_left_out_are_predicted(cases, name, rms, median):
    summary = fit(cases / "resistivity" / name, holdout="5th", quiet=True).summary
    assert summary["status"] == "converged" and summary["uncertainty"] == "laplace"
    assert summary["holdout"]["relative_rms"] <= rms and summary["holdout"]["relative_median"] <= median
