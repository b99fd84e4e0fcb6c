"""Fits to samples of the field and to flows, against dense algebra and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import exp1

from invsolve import Boundary, Data, Equation, Grid, InputError, Prior, Problem, fit, load_problem, load_result
from invsolve.cli import main
from invsolve.io.stored_problem import stored_problem
from invsolve.problem.options import Options
from invsolve.problem.warnings import about_the_problem
from invsolve.workflow.fingerprint import fingerprint
from tests.problem.looped import Looped, rows
from tests.problem.surveys import everything, inverse, with_groups, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
GRID = Grid(nx=8, ny=6, x=(0, 80), y=(0, 60))
SIDES = Boundary(default={"flux": 0.0}, xmin={"value": 20.0}, xmax={"value": 16.0})
SAMPLES = {"x": [5.0, 35.0, 75.0], "y": [15.0, 55.0, 25.0], "value": [200.0, 450.0, 300.0], "sigma": [0.1, 0.3, 0.2]}
HEADS = {"x": [15.0, 45.0, 65.0, 25.0], "y": [5.0, 35.0, 45.0, 55.0], "value": [19.26, 17.74, 16.76, 18.74]}
GAUGE = {"name": "xmax", "value": -900.0, "sigma": 45.0}  # Darcy's law gives 3κ
UNIFORM = Prior(kind="uniform")


def strip(prior=UNIFORM, source=0.0, **data):
    equation = Equation(coefficient="unknown", source=source)
    return Problem(grid=GRID, equation=equation, boundary=SIDES, data=Data(**data), prior=prior)


def test_samples_alone_give_simple_kriging(tmp_path):
    prior = Prior(median=250.0, std=0.8, length=30.0, smoothness=0.5)
    fit(replace(strip(prior, samples=SAMPLES), boundary=Boundary()), quiet=True).save(tmp_path / "kriged.h5")
    result = load_result(tmp_path / "kriged.h5")
    y, x = (line.ravel()[:, None] for line in np.meshgrid(*GRID.coordinates, indexing="ij"))
    cross = 0.64 * np.exp(-np.hypot(x - SAMPLES["x"], y - SAMPLES["y"]) / 30)
    gain = cross @ np.linalg.inv(cross[[8, 43, 23]] + np.diag(np.square(SAMPLES["sigma"])))
    theta = np.log(250) + gain @ np.log(np.divide(SAMPLES["value"], 250))
    np.testing.assert_allclose(result.arrays["theta"].ravel(), theta, atol=2e-3)
    np.testing.assert_allclose(result.arrays["theta_std"].ravel() ** 2, 0.64 - np.sum(gain * cross, 1), atol=2e-3)
    np.testing.assert_allclose(result.arrays["samples/predicted"], np.exp(theta[[8, 43, 23]]), 2e-3)
    assert result.summary["readings"] == 3 and not result.summary["warnings"] and "data/observed" not in result.arrays
    assert stored_problem(result).data.samples["value"].tolist() == SAMPLES["value"]


def test_a_gauge_and_samples_fix_the_level_with_their_own_sigmas_while_that_of_heads_is_estimated():
    result = fit(strip(points=HEADS, samples=SAMPLES, flows=GAUGE), quiet=True)
    precisions = np.append(SAMPLES["sigma"], 0.05) ** -2
    estimate, mean = result.summary["estimates"]["coefficient"], np.log([200, 450, 300, 300]) @ precisions
    assert np.log(estimate["value"]) == pytest.approx(mean / precisions.sum(), abs=0.01)
    assert result.arrays["theta_std"][0, 0] == pytest.approx(precisions.sum() ** -0.5, 0.1)
    assert result.arrays["samples/sigma"].tolist() == SAMPLES["sigma"] and result.arrays["flows/sigma"] == 45
    assert result.summary["sigma"] == pytest.approx(0.01, 0.2) and len(result.arrays["data/sigma"]) == 4
    assert result.arrays["flows/predicted"] == pytest.approx(result.summary["budget"]["xmax"])
    assert not any("multiple of κ" in message for message in result.summary["warnings"])


def test_a_flow_of_the_wrong_sign_is_named():
    result = fit(strip(points=HEADS, samples=SAMPLES, flows=GAUGE | {"value": 900.0}), quiet=True)
    assert result.summary["warnings"][0].startswith("flows, row 0: the flow has the opposite sign")


@pytest.mark.slow
def test_zones_and_a_side_match_dense_algebra_with_an_experiment_held_out(tmp_path):
    truth = with_groups(everything())
    zones = np.add.outer(np.arange(10) // 5 * 2, np.arange(13) // 7)
    flows = {"name": ["river", "ymin", "lake"], "experiment": ["north", "007", "=south"], "sigma": [0.05, 0.1, 0.05]}
    samples = {"x": [41.0, -22.0], "y": [70.0, 12.0], "sigma": [0.02, 0.01]}

    def readings(numbers):
        plain = Looped(truth | {"boundary": truth["boundary"] | {"xmin": {"value": numbers[4]}}})
        kappa = np.exp(numbers[zones])
        inflows = [plain.budget(row["experiment"], coefficient=kappa)[row["name"]] for row in rows(flows)]
        sampled = [np.log(kappa[plain.cell(row)]) for row in rows(samples)]
        return np.concatenate([plain.read(truth["data"]["points"], coefficient=kappa), sampled, inflows])

    problem, true = inverse(truth, sigma=0.1, zones=zones), np.array([1.0, 1.5, 2.0, 1.2, 12.0])
    sigma = np.concatenate([np.full(42, 0.1), samples["sigma"], flows["sigma"]])
    observed = readings(true) + sigma * np.random.default_rng(3).normal(size=47)
    problem["data"]["points"]["value"], problem["boundary"]["xmin"] = observed[:42], {"value": "unknown"}
    problem["data"] |= {
        "samples": samples | {"value": np.exp(observed[42:44])},
        "flows": flows | {"value": observed[44:]},
    }
    result = fit(write(problem, tmp_path), holdout="=south", quiet=True)

    cells, side = ([0, 0, 9, 9], [0, 12, 5, 12]), result.summary["estimates"]["xmin"]["value"]
    found, used = np.append(result.arrays["theta"][cells], side), ~np.isin(np.arange(47), [*range(28, 42), 46])
    jacobian = np.transpose([(readings(found + h) - readings(found - h)) / 2e-5 / sigma for h in 1e-5 * np.eye(5)])[
        used
    ]
    covariance = np.linalg.inv(jacobian.T @ jacobian)
    step, std = covariance @ jacobian.T @ ((observed - readings(found)) / sigma)[used], np.sqrt(np.diag(covariance))
    assert np.abs(step / std).max() < 0.1 and result.arrays["flows/held_out"].tolist() == [0, 0, 1]
    np.testing.assert_allclose(result.arrays["theta_std"][cells], std[:4], 0.01)
    assert stored_problem(result).equation.leaks["name"].tolist() == ["river", "", "river"]


@pytest.mark.slow
def test_samples_join_a_pumping_test_and_logarithms_among_them_are_named():
    time, distance = np.tile(np.geomspace(0.01, 1, 8), 2), np.repeat([20.0, 50.0], 8)
    drawdown = 800 / (4 * np.pi * 300) * exp1(distance**2 * 1e-3 / (4 * 300 * time))
    points = {"x": distance, "y": 0.0, "time": time, "drawdown": np.random.default_rng(0).normal(drawdown, 0.003)}
    equation = Equation(coefficient="unknown", storage="unknown", wells={"x": 0.0, "y": 0.0, "rate": -800.0})

    def fitted(value, sigma):
        samples = {"x": 20.0, "y": 0.0, "value": value, "sigma": sigma}
        return fit(Problem(equation=equation, data=Data(points=points, samples=samples), prior=UNIFORM), quiet=True)

    pinned, logged = fitted(306.0, 1e-4), fitted(np.log10(300), 0.5)
    assert pinned.summary["estimates"]["coefficient"]["value"] == pytest.approx(306, 1e-3)
    assert len(pinned.arrays["data/series_error"]) == 16 and "samples/series_error" not in pinned.arrays
    assert "if they are logarithms, give the coefficient itself" in logged.summary["warnings"][0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"samples": SAMPLES | {"value": [-3.1, -2.5, 0.2]}}, "rows 0, 1: .* not its logarithm"),
        ({"samples": SAMPLES | {"x": [5.0, 350.0, 75.0]}}, "row 1: the point .* lies outside"),
        ({"samples": SAMPLES | {"sigma": [0.1, np.nan, 0.2]}}, "row 1: sigma is blank: fill it in$"),
        ({"samples": SAMPLES | {"sigma": np.nan}, "points": HEADS, "sigma": 0.1}, "samples has no column 'sigma'"),
        ({"samples": SAMPLES, "sigma": 0.1}, "the key sigma is that of readings of u"),
        ({"flows": {"name": "xmax", "sigma": 1.0}}, "flows has no values to fit"),
        ({"flows": GAUGE | {"name": "xmx"}}, "is named 'xmx'; did you mean 'xmax'"),
        ({"flows": GAUGE | {"name": ["xmax", "ymin"]}}, "row 1: .* gives this side's flux"),
        ({"flows": GAUGE | {"sigma": -45.0}}, "sigma must be positive"),
        ({"flows": GAUGE, "survey": "line.dat"}, "cannot go with a resistivity survey"),
    ],
)
def test_what_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        fit(strip(**data), quiet=True)


def test_flows_need_a_steady_problem_and_an_experiment_of_its_wells():
    wells = {"x": 15.0, "y": 25.0, "rate": [-1.0, -2.0], "experiment": ["a", "b"]}
    for storage, flows, message in (
        (0.1, GAUGE, "flows are steady"),
        (0, GAUGE, "no experiment is named"),
        (0, GAUGE | {"experiment": "c"}, "experiment 'c' is not in wells"),
    ):
        with pytest.raises(InputError, match=message):
            Problem(grid=GRID, equation=Equation(wells=wells, storage=storage), data=Data(flows=flows))


@pytest.mark.parametrize("value", [3e-4, 300.0])
def test_a_sigma_in_the_units_of_the_sample_is_named(value):
    (message,) = about_the_problem(strip(samples=SAMPLES | {"value": value, "sigma": value / 5}))
    assert "sigma seems to be in the units of the value" in message


def test_a_group_that_a_gauge_would_see_only_in_part_is_named():
    fixed = {"x": [15.0, 16.0, 35.0], "y": 5.0, "value": 18.0, "name": ["Mill\xa0Brook", "weir", "mill brook"]}
    data = Data(flows=GAUGE | {"name": "Mill Brook"})
    twins, shared = about_the_problem(Problem(grid=GRID, equation=Equation(fixed=fixed), data=data))
    assert twins.startswith("'Mill Brook' and 'mill brook'") and shared.startswith("fixed, row 1: an earlier row")


def test_a_checkpoint_depends_on_them():
    changes = ({}, {"flows": GAUGE | {"sigma": 40.0}}, {"samples": SAMPLES | {"y": 5.0}})
    problems = [strip(**{"samples": SAMPLES, "flows": GAUGE} | change) for change in changes]
    assert len({str(fingerprint(Options(), **vars(problem))) for problem in problems}) == 3


def test_check_describes_them_and_compares_their_units(tmp_path, capsys):
    tables = {
        "slugs.csv": "Well;x;y;T (m2/d);sigma (ln)\nA;5;15;200,5;0,3\nB;35;55;;0,3\n",
        "gauges.csv": "name,value (m3/s),sigma (m3/s)\nMill Brook,-0.01,0.001\n",
        "river.csv": "x,y,conductance (m2/d),level,name\n45,35,900,17,Mill Brook\n",
        "site.toml": '[columns]\nsamples = { name = "Well", value = "T" }\n[grid]\nnx = 8\nny = 6\nx = [0, 80]\n'
        'y = [0, 60]\n[equation]\ncoefficient = "unknown"\nleaks = "river.csv"\n'
        '[data]\nsamples = "slugs.csv"\nflows = "gauges.csv"\n',
    }
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    units, gap = about_the_problem(load_problem(tmp_path / "site.toml"))
    assert "units of time differ" in units and "a flow in" in units and "skipped 1 row" in gap
    assert not main(["check", str(tmp_path / "site.toml"), "--out", str(tmp_path / "site.png")])
    printed = capsys.readouterr().out
    assert "1 of the coefficient; values 200.5; sigma 0.3" in printed and "through Mill Brook; values -0.01" in printed
