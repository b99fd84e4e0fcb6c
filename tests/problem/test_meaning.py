"""A problem file means what the manual says: checked against plain loops, with every feature at once."""

import os
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import InputError, fit, forward, load_problem, load_result, predict
from invsolve.cli import main
from tests.problem.looped import Looped
from tests.problem.surveys import EXPERIMENTS, everything, in_other_units, inverse, write
from tests.reference import relative_error, slope

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
MAP = {"origin": (500000.0, 5400000.0), "datum": 350.0}


@pytest.mark.parametrize("kind", [(2, "cell"), (2, "node"), (3, "cell"), (3, "node"), (2, "cell", True)], ids=str)
def test_forward_matches_plain_loops(kind, tmp_path):
    problem = everything(*kind, large=True)
    result, looped = forward(write(problem, tmp_path)), Looped(problem)
    assert result.status == "converged" and result.arrays["experiment"].tolist() == EXPERIMENTS
    assert 1 < result.summary["iterations"] <= 20
    np.testing.assert_allclose(result.arrays["u"], [looped.solve(name) for name in EXPERIMENTS], atol=1e-7)
    np.testing.assert_allclose(result.arrays["data/predicted"], looped.read(problem["data"]["points"]), atol=1e-7)
    np.testing.assert_allclose(result.arrays["x"], looped.centres[-1])


@pytest.mark.parametrize("dimensions", [2, 3])
def test_units_and_origin_do_not_change_a_solve(dimensions, tmp_path):
    problem = everything(dimensions, large=True)
    other = in_other_units(problem, length=3.28, time=86400.0, head=0.01, **MAP)
    u, converted = (forward(write(each, tmp_path)).arrays["u"] for each in (problem, other))
    np.testing.assert_allclose((converted - MAP["datum"]) / 0.01, u, atol=1e-7)


@pytest.mark.parametrize(
    ("unknown", "kind"), [("coefficient", (2,)), ("source", (2, "node")), ("coefficient", (3,))], ids=str
)
def test_gradients_match_finite_differences_of_plain_loops(unknown, kind, tmp_path, rng):
    problem = everything(*kind)
    looped, points, known = (
        Looped(problem),
        problem["data"]["points"],
        np.nan_to_num(problem["equation"][unknown], nan=1),
    )
    to_field, theta = (jnp.exp, np.log(known)) if unknown == "coefficient" else (jnp.asarray, known)
    stated = load_problem(write(inverse(problem, unknown), tmp_path))
    mixture, direction = rng.normal(size=len(points["x"])), rng.normal(size=theta.shape)
    gradient = jax.jit(jax.grad(lambda theta: mixture @ predict(stated, **{unknown: to_field(theta)})))(theta)
    expected = slope(
        lambda theta: mixture @ looped.read(points, **{unknown: np.asarray(to_field(theta))}), theta, direction
    )
    assert np.sum(gradient * direction) == pytest.approx(expected, rel=1e-6)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """(the problem, its file, the fit's file)."""
    problem, folder = inverse(everything(), median=4.0, std=0.5, length=20.0), tmp_path_factory.mktemp("fitted")
    path = write(problem, folder)
    fit(path, quiet=True).save(folder / "fit.h5")
    return problem, path, folder / "fit.h5"


def test_units_and_origin_do_not_change_a_fit(fitted, tmp_path):
    other = in_other_units(fitted[0], length=3.28, time=86400.0, head=0.01, **MAP)
    first, second = load_result(fitted[2]), fit(write(other, tmp_path), quiet=True)
    assert first.status == second.status == "converged"
    np.testing.assert_allclose(second.theta + np.log(86400), first.theta, atol=1e-6)
    np.testing.assert_allclose(second.arrays["theta_std"], first.arrays["theta_std"], atol=1e-6)


def test_forward_takes_the_unknown_from_a_fit(fitted, tmp_path):
    problem, path, estimate = fitted
    result = forward(path, theta=estimate, out=tmp_path / "again.h5")
    expected = Looped(problem).read(problem["data"]["points"], coefficient=np.exp(result.theta))
    assert relative_error(result.arrays["data/predicted"], expected) < 1e-8 and result.summary["chi2"] < 2
    assert forward(path, theta=tmp_path / "again.h5").summary["chi2"] == pytest.approx(result.summary["chi2"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: everything(), "this problem has none"),
        (lambda: inverse(everything(), "source"), "not an estimate of the source"),
        (lambda: inverse(everything(3)), "10 × 13 but the grid is 5 × 6 × 7"),
        (lambda: in_other_units(inverse(everything()), length=2.0), r"x = \[-30, 100\].*x = \[-60, 200\]"),
    ],
)
def test_a_fit_of_another_problem_is_refused(other, message, fitted, tmp_path):
    with pytest.raises(InputError, match=message):
        forward(write(other(), tmp_path), theta=fitted[2])


def test_a_first_step_that_overflows_is_shortened(tmp_path):
    """From a κ far too large, u hardly responds, and a loose prior lets the linear model ask for exp(−thousands)."""
    problem = inverse(everything(), median=4e5, std=1e3, length=20.0)
    path = write(problem, tmp_path)
    start = forward(path, theta=np.full((10, 13), np.log(4e5))).summary["chi2"]
    result = fit(path, steps=5, quiet=True)
    assert result.status == "step-limit" and result.summary["steps"] == 5
    assert np.isfinite(result.theta[problem["grid"]["active"]]).all() and result.summary["chi2"] < start
    assert (np.diff(result.arrays["history/loss"]) < 0).all()


def test_a_solve_that_fails_is_written_and_exits_with_3(tmp_path):
    problem = everything()
    problem["equation"]["coefficient"] *= 1e60  # beyond float32
    with mock.patch.dict(os.environ):
        status = main(["forward", str(write(problem, tmp_path)), "--dtype", "float32", "--out", str(tmp_path / "u.h5")])
    assert status == 3 and load_result(tmp_path / "u.h5").status != "converged"
