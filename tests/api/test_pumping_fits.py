"""Every command on a pumping test, and on steady problems with several unknowns."""

from dataclasses import replace
from functools import partial
from pathlib import Path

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
    load_problem,
    load_result,
    predict,
)
from tests.aquifers import hantush, lone_well, superposed, theis, with_recovery

T, S = 4e-3, 2e-4
PERIODS, TIMES = [(0, 4e3, -0.01)], np.sort([*np.geomspace(20, 4e3, 12), *(4e3 + np.geomspace(20, 4e3, 8))])
UNKNOWN = {"coefficient": "unknown", "storage": "unknown"}
EXAMPLES = Path(__file__).parents[2] / "problems"


def noisy(r, t, skin=0.0):
    exact = superposed(
        lambda r, t: theis(np.maximum(r, 0.1), t, T, S) + skin * (r == 0) / (2 * np.pi * T), r, t, PERIODS
    )
    return exact + 0.005 * np.random.default_rng(0).normal(size=len(r))


def holds(entry, truth, within):
    """Whether the interval is that narrow, and the truth within its width of the estimate."""
    return abs(entry["value"] - truth) < entry["high"] - entry["low"] < within * abs(truth)


@pytest.fixture(scope="module")
def test():
    return lone_well([15, 50], TIMES, PERIODS, noisy, 0.005, **UNKNOWN)[0]


@pytest.fixture(scope="module")
def fitted(test, tmp_path_factory):
    path = tmp_path_factory.mktemp("pumping") / "fit.h5"
    fit(test, quiet=True, samples=5).save(path)
    return load_result(path)


def test_two_tables_give_t_and_s_with_intervals(test, fitted):
    summary, arrays = fitted.summary, fitted.arrays
    assert (fitted.status, summary["warnings"]) == ("converged", [])
    assert holds(summary["estimates"]["coefficient"], T, 0.02) and holds(summary["estimates"]["storage"], S, 0.05)
    assert summary["grid"].startswith("chosen") and arrays["theta_samples"].shape == (5, *test.grid.shape)
    np.testing.assert_allclose(arrays["storage"], summary["estimates"]["storage"]["value"])
    width = np.log(summary["estimates"]["storage"]["high"] / summary["estimates"]["storage"]["low"])
    np.testing.assert_allclose(arrays["storage_std"], width / (2 * 1.96), rtol=1e-3)


def test_a_forecast_takes_every_unknown_and_the_grid_from_the_fit(fitted):
    ground = [entry["value"] for entry in fitted.summary["estimates"].values()]
    for distances, is_on_its_grid in (([9, 30], True), ([400], False)):
        problem, r, t = lone_well(distances, [1e3, 1e5], [(0, np.inf, -0.02)], **UNKNOWN)
        found = forward(problem, theta=fitted)
        np.testing.assert_allclose(found.arrays["data/predicted"], 0.02 * theis(r, t, *ground), rtol=5e-3)
        assert np.array_equal(found.arrays["x"], fitted.arrays["x"]) == is_on_its_grid
    with pytest.raises(InputError, match="the storage is unknown"):
        forward(problem, theta=np.zeros(problem.grid.shape))


@pytest.mark.slow
def test_a_design_takes_the_sensor_that_most_narrows_theis_intervals(fitted):
    def variances(distance):
        r, t = np.repeat([15, 50, distance], len(TIMES)), np.tile(TIMES, 3)
        base, *moved = (
            superposed(partial(theis, T=a * T, S=b * S), r, t, PERIODS) for a, b in 1 + 1e-6 * np.eye(3, 2, -1)
        )
        rows = (np.array(moved) - base) / (1e-6 * 0.005)
        return np.diag(np.linalg.inv(rows @ rows.T))

    x = np.array([-4.0, -25.0, 70.0])
    plan, best = design(fitted, count=1, candidates={"x": x, "y": 0}), min(x, key=lambda x: variances(abs(x)).sum())
    assert plan.sensors["x"] == pytest.approx([best])
    assert plan.theta_std.mean() == pytest.approx(np.sqrt(variances(abs(best))[0]), rel=0.1)


def test_a_forecast_that_differs_from_its_fit_in_kind_is_refused_or_warned(test, fitted):
    wells, points = {"x": 0, "y": 0, "z": 0, "rate": -1}, {"x": 9, "y": 0, "z": 2, "time": 60, "drawdown": np.nan}
    with pytest.raises(InputError, match="fitted in 2D, but this problem is 3D"):
        forward(Problem(equation=Equation(wells=wells, **UNKNOWN), data=Data(points=points)), theta=fitted)
    leaky = {"unknowns": [*UNKNOWN, "leakance"], "boundary": {"default": "far", "xmin": {"value": 0}}}
    with pytest.warns(InvsolveWarning, match="leaves out the fit's leakance, sides"):
        forward(test, theta=replace(fitted, settings=fitted.settings | leaky), error_bars=False)


def test_a_wrong_sign_is_refused_by_row(test):
    wells = dict(test.equation.wells) | {"rate": 0.01}
    with pytest.raises(InputError, match=r"rows 0, 1.*check the sign of the rate"):
        fit(replace(test, equation=replace(test.equation, wells=wells)))


def test_a_median_that_is_far_off_is_named(test):
    with pytest.warns(InvsolveWarning) as caught:
        fit(replace(test, prior=Prior(kind="uniform", median=1e-7)), steps=1, quiet=True)
    assert "coefficient is 1e-07, but the readings suggest about 0.004" in str(caught[0].message)


def test_a_number_that_ends_on_its_bound_is_named(test):
    with pytest.warns(InvsolveWarning) as told:
        fit(
            replace(test, prior=Prior(kind="uniform", bounds=(T / 9, 9 * T), storage=Prior(bounds=(S / 9, S / 2)))),
            quiet=True,
        )
    assert any("the readings push the storage onto a bound" in str(each.message) for each in told)


@pytest.mark.slow
def test_two_readings_are_too_few_to_estimate_the_noise():
    with pytest.warns(InvsolveWarning, match="too many to tell noise from signal"):
        fit(lone_well([15], TIMES[[3, 9]], PERIODS, noisy, **UNKNOWN)[0], quiet=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(outliers|at rest)")
@pytest.mark.parametrize("fault", [{"drift": 0.003}, {"slip": 15}])
def test_a_loggers_recovery_bears_a_drift_or_a_stop_that_was_logged_early(fault, rng):
    found = fit(with_recovery(np.arange(-60, 14400, 5.0), T, S, rng, **fault), quiet=True).summary["estimates"]
    assert holds(found["coefficient"], T, 0.1) and holds(found["storage"], S, 0.4)


@pytest.mark.slow
def test_curves_that_the_model_misses_as_a_whole_are_named():
    problem, *_ = lone_well([15, 50], TIMES, PERIODS, lambda r, t: noisy(r, t) + 0.04 * (r - 35), **UNKNOWN)
    with pytest.warns(InvsolveWarning, match="misses whole curves"):
        summary = fit(problem, quiet=True).summary
    assert holds(summary["estimates"]["coefficient"], T, 0.5) and not any("over-fit" in w for w in summary["warnings"])


def test_the_level_of_a_far_side_cannot_be_sought():
    with pytest.raises(InputError, match='xmin: the level of a far side cannot be "unknown"'):
        Boundary(xmin={"far": "unknown"})


def test_heads_without_their_level_at_rest_are_refused(test):
    points = dict(test.data.points)
    heads = Data(points=points | {"value": 31 - points.pop("drawdown"), "drawdown": np.nan})
    with pytest.raises(InputError, match=r"wrong side of 0, which is u at rest.*far = "):
        fit(replace(test, data=heads))


@pytest.mark.slow
def test_storage_and_skin_that_one_well_cannot_part_are_named():
    well = {"radius": 0.1}
    problem, *_ = lone_well([0], TIMES, PERIODS, partial(noisy, skin=3), 0.005, well=well, skin="unknown", **UNKNOWN)
    with pytest.warns(InvsolveWarning, match="cannot tell them apart: storage(,| and) skin"):
        estimates = fit(problem, quiet=True).summary["estimates"]
    assert holds(estimates["coefficient"], T, 0.03) and estimates["storage"]["high"] > 100 * estimates["storage"]["low"]


@pytest.mark.slow
def test_leakance_is_found_on_either_device(device):
    def leaky(r, t):
        return superposed(partial(hantush, T=T, S=S, c=1e-7), r, t, PERIODS)

    problem, *_ = lone_well([15, 50], TIMES, PERIODS, leaky, 0.005, leakance="unknown", **UNKNOWN)
    with pytest.warns(InvsolveWarning, match="sigma is too large"):
        result = fit(problem, device=device, quiet=True)
    found = [entry["value"] for entry in result.summary["estimates"].values()]
    np.testing.assert_allclose(found, [T, S, 1e-7], rtol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("site", "answers"),
    [
        ("oude_korendijk", {"coefficient": 5.354e-3, "storage": 1.779e-4}),
        ("dalem", {"coefficient": 0.01941, "storage": 1.762e-3, "leakance": 1 / 2.861e7}),
        ("hardinxveld", {"coefficient": 0.01520, "skin": 5.42}),
        ("schroth", {"coefficient": 6.763e-5, "storage": 7.14e-5, "leakance": 1 / 2.69e7}),
    ],
)
def test_measured_sites_give_the_closed_forms_answers(cases, site, answers):
    estimates = fit(cases / "pumping" / site / "problem.toml", quiet=True).summary["estimates"]
    assert {name: entry["value"] for name, entry in estimates.items()} == pytest.approx(answers, rel=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
def test_maps_predict_a_test_that_was_left_out_better_than_theis(device):
    problem = load_problem(EXAMPLES / "lauswiesen.toml")
    result = fit(problem, holdout="B4", device=device, quiet=True)
    assert result.status == "converged" and result.summary["holdout"]["rms"] < 0.012  # that of Theis
    assert result.summary["series_sigma"] > 2 * result.summary["sigma"]
    assert result.arrays["storage_std"].shape == problem.grid.shape < result.arrays["far/storage"].shape
    again = forward(problem, theta=result, device=device).arrays["data/predicted"]
    np.testing.assert_allclose(again, result.arrays["data/predicted"], atol=1e-7)


STRIP = Grid(x_edges=np.cumsum([0, 30, 20, 10, 10, 5, 5, 5, 5, 10, 10, 20, 30]), ny=6, y=(0, 60))


def strip(xmin, **equation):
    """A well between a river and a wall."""
    x, y = np.random.default_rng(1).uniform((5, 5), (155, 55), (30, 2)).T
    boundary = Boundary(default={"flux": 0.0}, xmin={"value": xmin})
    equation = Equation(wells={"x": 82.5, "y": 35.0, "rate": -4e-3}, **equation)
    return Problem(grid=STRIP, equation=equation, boundary=boundary, data=Data(points={"x": x, "y": y}, sigma=0.002))


def read(problem, values):
    noise = 0.002 * np.random.default_rng(2).normal(size=len(values))
    return replace(problem, data=replace(problem.data, points=dict(problem.data.points) | {"value": values + noise}))


@pytest.mark.filterwarnings("ignore:.*own cell")
def test_zones_a_source_and_a_side_are_fitted_together():
    zones = np.broadcast_to(np.where(STRIP.coordinates[1] < 70, 3, 7), STRIP.shape)
    problem = strip("unknown", coefficient="unknown", source="unknown")
    exact = predict(problem, coefficient=np.where(zones == 3, 2e-3, 9e-3), source=2e-7, xmin=118.0)
    summary = fit(replace(read(problem, exact), prior=Prior(zones=zones)), quiet=True).summary
    found = summary["zones"]["coefficient"] | summary["estimates"]
    for name, truth in {"3": 2e-3, "7": 9e-3, "source": 2e-7, "xmin": 118.0}.items():
        assert holds(found[name], truth, 0.3)


def test_steady_leakance_follows_its_closed_form():
    grid, boundary = Grid(nx=200, ny=1, x=(0, 100)), Boundary(default={"flux": 0.0}, xmin={"value": 5.0}, xmax="far")
    found = forward(
        Problem(grid=grid, equation=Equation(coefficient=2.0, leakance=0.005, source=0.01), boundary=boundary)
    )
    np.testing.assert_allclose(found.arrays["u"][0], 2 + 3 * np.exp(-grid.coordinates[1] / 20), rtol=2e-4)


@pytest.mark.parametrize(
    ("equation", "boundary", "message"),
    [
        ({"wells": {"x": 0.5, "y": 0.5, "rate": -1.0}}, {}, "not finite under a net source, and the domain gains -1"),
        ({"source": "unknown"}, {}, "not finite under a net source"),
        ({"source": 1.0}, {"xmin": {"value": 0.0}}, "the source goes on without end"),
        ({}, {"ymin": {"flux": 1.0}}, "the flux through ymin goes on without end"),
    ],
)
def test_a_steady_state_that_far_sides_leave_infinite_is_refused(equation, boundary, message):
    with pytest.raises(InputError, match=message):
        Problem(grid=Grid(nx=5, ny=5), equation=Equation(**equation), boundary=Boundary(default="far", **boundary))


def test_a_well_beside_a_river_in_ground_with_no_other_edge_follows_its_image():
    grid, r = Grid(nx=41, ny=41, x=(0, 41), y=(-20.5, 20.5)), np.array([6.0, 15, 25])
    equation, data = Equation(wells={"x": 10.5, "y": 0, "rate": 1.0}), Data(points={"x": 10.5 + r, "y": 0})
    found = predict(
        Problem(grid=grid, equation=equation, boundary=Boundary(default="far", xmin={"value": 0}), data=data)
    )
    np.testing.assert_allclose(found, np.log((21 + r) / r) / (2 * np.pi), rtol=0.01)
