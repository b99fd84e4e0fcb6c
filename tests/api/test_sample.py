"""`sample` on two blocks, whose posterior quadrature gives."""

import functools
import itertools
import json
import os
import signal
from dataclasses import replace
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import invsolve
from invsolve import Data, Equation, Grid, InputError, InvsolveWarning, Prior, Problem
from invsolve.cli import main
from invsolve.workflow import checkpoints, signals
from tests.reference import matrix

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")

GRID, CELLS, SIGMA, STD = Grid(nx=6, ny=4), ([1, 2, 1], [1, 2, 4]), 0.01, 2.0
TRUTH = -1.0, 3.0
SHORT = {"draws": 11, "chains": 4, "warmup": 20, "quiet": True}


def readings(left, right):
    kappa = np.exp(np.repeat([left, right], 3) * np.ones(GRID.shape))
    return np.linalg.solve(matrix(kappa, centering="cell").toarray(), np.ones(24)).reshape(GRID.shape)[CELLS]


@functools.cache
def fitted(bounds=None):
    """The right block conducts so well that the readings hardly limit it from above."""
    y, x = (line[cells] for line, cells in zip(GRID.coordinates, CELLS, strict=True))
    data = Data(points={"x": x, "y": y, "value": readings(*TRUTH)}, sigma=SIGMA)
    prior = Prior(kind="independent", blocks_x=2, blocks_y=1, median=1.0, std=STD, bounds=bounds)
    equation = Equation(coefficient="unknown", source=1.0)
    return invsolve.fit(Problem(grid=GRID, equation=equation, data=data, prior=prior), quiet=True)


@functools.cache
def quadrature(low=-1.6, high=8.0, count=80):
    """The mean and the std of each block, by the midpoint rule."""
    line = low + (high - low) * (np.arange(count) + 0.5) / count
    nodes = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    misses = (np.array([readings(*node) for node in nodes]) - readings(*TRUTH)) / SIGMA
    weights = np.exp(-np.sum(misses**2, axis=1) / 2 - np.sum(nodes**2, axis=1) / (2 * STD**2))
    mean = np.average(nodes, 0, weights)
    return mean, np.sqrt(np.average((nodes - mean) ** 2, 0, weights))


def errors(mean, std, exact):
    """The larger of the two blocks': of the mean in stds, and of the std as a share."""
    return np.abs((mean[0, [0, -1]] - exact[0]) / exact[1]).max(), np.abs(std[0, [0, -1]] / exact[1] - 1).max()


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_laplace_approximation_misses_the_skewed_posterior():
    assert errors(fitted().theta, fitted().arrays["theta_std"], quadrature())[0] > 0.4


@pytest.mark.parametrize("seed", range(3))
def test_the_draws_match_the_skewed_posterior(seed, device):
    result = invsolve.sample(fitted(), seed=seed, quiet=True)
    assert max(errors(result.arrays["theta_mean"], result.arrays["theta_std"], quadrature())) < 0.15
    assert result.status == "converged" and result.summary["rhat"] <= 1.05 and result.summary["device"] == device


@pytest.mark.slow
def test_bounds_truncate_the_posterior_when_the_estimate_lies_on_one():
    fit = fitted(bounds=(0.5, 3.0))
    result, (low, high) = invsolve.sample(fit, quiet=True), np.log([0.5, 3.0])
    assert fit.summary["on_bounds"] and result.status == "converged"
    assert low < result.arrays["theta_samples"].min() and result.arrays["theta_samples"].max() < high
    assert max(errors(result.arrays["theta_mean"], result.arrays["theta_std"], quadrature(low, high, 40))) < 0.15


def test_arviz_reads_the_chains_and_agrees_on_their_mixing():
    result = invsolve.sample(fitted(), draws=402, warmup=50, quiet=True, out="draws.h5")
    arviz = import_module("arviz")  # slow to import
    chains, draws = arviz.from_netcdf("draws.h5"), invsolve.load_result("draws.h5").arrays["theta_samples"]
    theta = chains.posterior["theta"]
    assert theta.dims == ("chain", "draw", "y", "x") and theta.shape == (4, 101, 4, 6) and draws.shape == (402, 4, 6)
    assert np.array_equal(theta["x"], result.arrays["x"]) and np.array_equal(theta[0], draws[:101])
    assert float(arviz.rhat(chains)["theta"].max()) == pytest.approx(result.summary["rhat"], abs=0.01)
    assert float(arviz.ess(chains)["theta"].min()) == pytest.approx(result.summary["ess"], rel=0.1)
    assert int(chains.sample_stats["diverging"].sum()) <= result.summary["divergences"]
    assert np.allclose(result.arrays["theta_std"], draws.std(axis=0))


def test_the_command_exits_with_3_on_short_chains_and_its_file_is_a_result(capsys):
    fitted().save("fit.h5")
    with mock.patch.dict(os.environ):
        assert main(["sample", "fit.h5", "--draws", "11", "--warmup", "20", "--out", "draws.h5"]) == 3
        assert "ask for more draws" in capsys.readouterr().err
        assert main(["inspect", "draws.h5", "--json", "--export", "draws.nc"]) == 0
    summary, result = json.loads(capsys.readouterr().out), invsolve.load_result("draws.h5")
    assert (summary["command"], summary["status"], len(result.arrays["theta_samples"])) == ("sample", "unmixed", 11)
    assert np.array_equal(result.theta, fitted().theta)
    assert result.arrays["sample_stats/acceptance_rate"].mean() > 0.6  # even the shortest warm-up tunes the step
    again = invsolve.sample(result, **SHORT)
    assert np.array_equal(again.arrays["theta_samples"], result.arrays["theta_samples"])
    assert not np.allclose(invsolve.sample(result, seed=1, **SHORT).arrays["theta_mean"], result.arrays["theta_mean"])


@pytest.mark.parametrize("pauses", [1, 22, 115], ids=["at once", "in a window", "among the draws"])
def test_resumed_chains_give_the_same_draws(pauses, monkeypatch, tmp_path):
    def write_and_signal(*arguments):
        write(*arguments)
        if next(count) == pauses:
            signal.raise_signal(signal.SIGINT)

    run = functools.partial(invsolve.sample, fitted(), **SHORT | {"draws": 31, "warmup": 65})
    unbroken, write, count = run(), checkpoints.write_checkpoint, itertools.count(1)
    with monkeypatch.context() as patch, pytest.warns(InvsolveWarning, match="add resume"):
        patch.setattr(checkpoints, "write_checkpoint", write_and_signal)
        with signals.handled_by(signal.default_int_handler, [signal.SIGINT]):  # a background job ignores it
            broken = run(checkpoint_every=0)
    assert broken.status == "interrupted" and broken.summary["draws"] == 24 * (pauses > 65)
    assert ("theta_std" in broken.arrays) == (pauses > 65)
    with pytest.raises(InputError, match=r"seed \(was 0, now 1\)"):
        run(resume=True, seed=1)
    resumed = run(resume=True)
    assert resumed.summary["resumed"] and resumed.summary["gradients"] == unbroken.summary["gradients"]
    assert np.array_equal(resumed.arrays["theta_samples"], unbroken.arrays["theta_samples"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 10**12}, "would not fit in this machine's memory"),
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"draws": 3}, "or fewer chains"),
        ({"warmup": 0}, "warmup must be a whole number, at least 20"),
        ({"out": "fit.h5"}, "fit.h5"),
    ],
)
def test_bad_requests_are_refused(options, message):
    fitted().save("fit.h5")
    with pytest.raises(InputError, match=message):
        invsolve.sample("fit.h5", **options)


def test_total_variation_is_refused():
    prior = fitted().settings["prior"] | {"kind": "tv", "weight": 1.0, "blocks_x": None, "blocks_y": None}
    with pytest.raises(InputError, match="total variation"):
        invsolve.sample(replace(fitted(), settings={**fitted().settings, "prior": prior}), quiet=True)


@pytest.mark.slow
def test_numbers_and_zones_get_the_quantiles_of_their_draws():
    """u is linear in the source and in a side's value, so their posterior is the fit's own Gaussian."""
    grid, rng = Grid(nx=6, ny=4, active=np.arange(24).reshape(4, 6) > 0), np.random.default_rng(0)
    points = {"x": rng.uniform(0.2, 1, 12), "y": rng.uniform(0, 1, 12), "value": rng.normal(0.1, 0.01, 12)}
    problem = Problem(
        grid=grid,
        equation=Equation(source="unknown"),
        boundary=invsolve.Boundary(xmax={"value": "unknown"}),
        data=Data(points=points, sigma=0.02),
        prior=Prior(zones=np.repeat([7, 3], 3) * np.ones((4, 1), int)),
    )
    fit = invsolve.fit(problem, quiet=True)
    result = invsolve.sample(fit, draws=2000, quiet=True, out="draws.h5")
    exact, found = (
        [each.summary["estimates"]["xmax"], *each.summary["zones"]["source"].values()] for each in (fit, result)
    )
    for old, new in zip(exact, found, strict=True):
        ends = pytest.approx([old["low"], old["value"], old["high"]], abs=0.05 * (old["high"] - old["low"]))
        assert [new["low"], new["median"], new["high"]] == ends and new["value"] == old["value"]
    posterior = import_module("arviz").from_netcdf("draws.h5").posterior
    assert float(posterior["source"].sel(source_zone=7).median()) == result.summary["zones"]["source"]["7"]["median"]
    assert posterior["xmax"].shape == (4, 500) and np.isnan(result.arrays["theta_samples"][:, 0, 0]).all()
