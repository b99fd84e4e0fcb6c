"""A forward model that inference has never seen gets all of it. The answers come from dense algebra and SciPy."""

import copy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shutil import copytree, which

import jax
import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import least_squares

import invsolve
from invsolve import Prior, Status
from invsolve.inference import linearise
from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.inference.journal import Journal
from invsolve.inference.methods import descent
from invsolve.inference.recovery import Recovery
from invsolve.priors.family import Family
from invsolve.problem.options import Options
from tests.inference.plans import planned
from tests.inference.toy import GRID, rays
from tests.surveys import matern

READINGS, SIGMA, DARK = 150, 0.004, 0.07
FIELD, NUMBER = Prior(median=1.0, std=0.5, length=0.3, smoothness=1.5), Prior(median=0.0, std=0.2)
POINTS = np.stack(np.meshgrid(*GRID.coordinates, indexing="ij"), -1).reshape(-1, 2)
COVARIANCE = block_diag(FIELD.std**2 * matern(POINTS, FIELD.length, FIELD.smoothness), NUMBER.std**2)

_rng = np.random.default_rng(4)
MODEL = rays(READINGS, _rng)
TRUTH = np.append((np.linalg.cholesky(COVARIANCE) @ _rng.normal(size=len(COVARIANCE)))[:-1], DARK)


def unknowns(vector):
    return {"absorption": vector[:-1].reshape(GRID.shape), "dark": vector[-1]}


def flat(named):
    return np.append(named["absorption"], named["dark"])


def jacobian(model, vector):
    light = np.exp(-model.lengths @ np.exp(vector[:-1]))
    return np.column_stack([-light[:, None] * model.lengths * np.exp(vector[:-1]), np.ones(len(light))])


OBSERVED = np.exp(-MODEL.lengths @ np.exp(TRUTH[:-1])) + DARK + SIGMA * _rng.normal(size=READINGS)


def families(field=FIELD, number=NUMBER):
    return {"absorption": Family(field, GRID, logarithmic=True), "dark": Family(number)}


def fit(field=FIELD, number=NUMBER, sigma=SIGMA, journal=None, **options):
    data = Observations(OBSERVED, sigma and np.full(READINGS, sigma), np.ones(READINGS, bool))
    return Recovery(InverseProblem(MODEL, data, families(field, number)), Options(**options), journal).run()


def posterior(vector, model=MODEL):
    scaled = jacobian(model, vector) / SIGMA
    return np.linalg.inv(np.linalg.inv(COVARIANCE) + scaled.T @ scaled)


@pytest.fixture(scope="module")
def direct():
    root = np.linalg.cholesky(COVARIANCE)

    def residuals(z):
        vector = root @ z
        return np.append((np.exp(-MODEL.lengths @ np.exp(vector[:-1])) + vector[-1] - OBSERVED) / SIGMA, z)

    found = least_squares(residuals, np.zeros(len(root)), xtol=1e-12)
    return root @ found.x, found.cost


@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs", "adam", "sgd"])
def test_every_optimiser_finds_the_minimiser_and_its_error_bars(optimizer, direct):
    estimate, (expected, cost) = fit(optimizer=optimizer), direct
    std = np.sqrt(np.diag(posterior(expected)))
    assert estimate.status is Status.CONVERGED and estimate.cost == pytest.approx(cost, abs=0.01)
    assert np.abs((flat(estimate.unknowns) - expected) / std).max() < 0.07
    np.testing.assert_allclose(flat(estimate.uncertainty.std), std, rtol=0.01)


def test_samples_of_both_unknowns_have_the_posterior_spread(direct):
    samples = fit(samples=1500).uncertainty.samples
    std = np.sqrt(np.diag(posterior(direct[0])))
    np.testing.assert_allclose(flat({name: draws.std(axis=0) for name, draws in samples.items()}), std, rtol=0.08)


def test_the_priors_and_the_noise_are_chosen_from_the_data(direct):
    estimate = fit(Prior(), Prior(), sigma=None)
    chosen, found, std = estimate.priors["absorption"], flat(estimate.unknowns), flat(estimate.uncertainty.std)
    assert estimate.status is Status.CONVERGED and estimate.settled
    assert estimate.sigma[0] == pytest.approx(SIGMA, rel=0.2)
    assert 0.5 < chosen.std / FIELD.std < 2 and 0.5 < chosen.length / FIELD.length < 2
    assert np.linalg.norm(found - TRUTH) < 1.2 * np.linalg.norm(direct[0] - TRUTH)
    assert abs(found[-1] - DARK) < 3 * std[-1] and std[-1] == pytest.approx(posterior(found)[-1, -1] ** 0.5, rel=0.2)
    again = fit(chosen, estimate.priors["dark"], estimate.sigma[0])
    assert np.abs((flat(again.unknowns) - found) / std).max() < 0.1


@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs"])
def test_each_unknown_keeps_its_own_kind_of_prior_and_its_own_bounds(optimizer):
    number = Prior(median=0.0, std=0.2, bounds=(0.0, 0.06))
    estimate = fit(Prior(kind="tv", blocks_x=5, blocks_y=4), number, optimizer=optimizer)
    field = estimate.unknowns["absorption"]
    assert estimate.status is Status.CONVERGED and estimate.priors["absorption"].weight > 0
    assert estimate.unknowns["dark"] == pytest.approx(0.06, abs=1e-3) and estimate.on_bounds == 1
    np.testing.assert_array_equal(field[::2, ::2], field[1::2, 1::2])
    assert np.corrcoef(field.ravel(), TRUTH[:-1])[0, 1] > 0.7


def test_a_sample_of_the_readings_can_precondition(direct, monkeypatch):
    monkeypatch.setattr(linearise, "MOST_EXACT", 100)
    monkeypatch.setattr("invsolve.problem.footprint._SAMPLE_RANGE", (64, 90))
    estimate = fit()
    assert estimate.matrix_free and estimate.cost == pytest.approx(direct[1], abs=0.01)


def test_a_design_is_the_best_of_the_candidates_and_removes_what_it_promises(direct):
    trials, before = rays(30, np.random.default_rng(1)), posterior(direct[0])
    precision, scale = np.full(READINGS, 1 / SIGMA), np.full((30, 1), 1 / SIGMA)
    plan, std = planned(families(), unknowns(direct[0]), MODEL, precision, trials, scale, 2)

    def after(numbers):
        return posterior(direct[0], type(MODEL)(np.vstack([MODEL.lengths, trials.lengths[numbers]])))

    assert plan.chosen[0] == np.argmin([np.trace(after([number])) for number in range(30)])
    assert plan.reduction[-1] == pytest.approx(1 - np.trace(after(plan.chosen)) / np.trace(before), rel=1e-3)
    np.testing.assert_allclose(flat(std), np.sqrt(np.diag(after(plan.chosen))), rtol=1e-3)


@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs"])
def test_a_fit_that_is_broken_at_every_other_step_takes_the_same_path(optimizer, monkeypatch):
    monkeypatch.setattr(descent, "_SECONDS_BETWEEN_LOOKS", 0)
    saved, parts = {}, []

    def part():
        pauses = iter([False, True])

        def on_pause(journal):
            saved.clear()
            saved.update(copy.deepcopy(journal.arrays()))
            return next(pauses)

        return fit(Prior(length=0.3), Prior(), journal=Journal(dict(saved), on_pause), optimizer=optimizer)

    while not parts or (parts[-1].status is Status.INTERRUPTED and len(parts) < 60):
        parts.append(part())
    unbroken = fit(Prior(length=0.3), Prior(), optimizer=optimizer)
    assert len(parts) > 3 and parts[-1].status is unbroken.status is Status.CONVERGED
    np.testing.assert_allclose(parts[-1].history["loss"], unbroken.history["loss"], rtol=1e-8)
    np.testing.assert_allclose(flat(parts[-1].unknowns), flat(unbroken.unknowns), atol=1e-8)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TwoFields(Forward):
    first: np.ndarray
    second: np.ndarray
    linear = True

    def predict(self, unknowns):
        return self.first @ unknowns["small"].ravel() + self.second @ unknowns["large"].ravel()


def test_a_second_field_gets_a_scale_of_its_own_whatever_its_units(rng):
    model, stds = TwoFields(*rng.normal(size=(2, 400, 80))), {"small": 1e-3, "large": 2e3}
    model = TwoFields(model.first * 1e3, model.second * 1e-3)
    truth = {name: std * rng.normal(size=GRID.shape) for name, std in stds.items()}
    data = Observations(model.predict(truth) + 0.5 * rng.normal(size=400), None, np.ones(400, bool))
    priors = {name: Family(Prior(kind="independent"), GRID) for name in stds}
    estimate = Recovery(InverseProblem(model, data, priors), Options()).run()
    assert estimate.status is Status.CONVERGED and estimate.sigma[0] == pytest.approx(0.5, rel=0.15)
    for name, values in truth.items():
        assert estimate.priors[name].std == pytest.approx(values.std(), rel=0.1)
        assert np.std((estimate.unknowns[name] - values) / estimate.uncertainty.std[name]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("optimizer", ["gauss-newton", "lbfgs"])
def test_a_model_that_fails_ends_the_fit_with_a_status_that_names_a_remedy(optimizer):
    data = Observations(OBSERVED, np.full(READINGS, SIGMA), np.ones(READINGS, bool))
    problem = InverseProblem(type(MODEL)(MODEL.lengths * np.nan), data, families())
    status = Recovery(problem, Options(optimizer=optimizer)).run().status
    assert status == "solver-failed" and "give the prior bounds" in status.message


def test_the_check_of_imports_refuses_one_from_inference_to_an_equation(tmp_path):
    linter = which("lint-imports", path=str(Path(sys.executable).parent))
    if linter is None:
        pytest.skip("import-linter is not installed")
    package = Path(invsolve.__file__).parent
    copytree(package, tmp_path / "invsolve")
    (tmp_path / "invsolve/inference/leak.py").write_text("from invsolve.problem.layout import Layout\n")
    command = [linter, "--no-cache", "--config", str(Path(__file__).parents[2] / "pyproject.toml")]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert finished.returncode == 1 and "invsolve.inference.leak -> invsolve.problem.layout" in finished.stdout
