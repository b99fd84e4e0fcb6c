"""Fits to a whole field on domains with a mask, sides, wells, fixed cells and leaks."""

import numpy as np
import pytest

from invsolve import fit
from tests.problem.looped import Looped
from tests.problem.surveys import everything, in_other_units, write
from tests.reference import relative_error

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")


def imaged(unknown, *kind, sigma=1e-3):
    """(a problem whose data is u with a gap in it, the smooth θ that made it)."""
    problem = everything(*kind)
    del problem["equation"]["wells"]["experiment"]
    looped = Looped(problem)
    *_, y, x = np.meshgrid(*looped.centres, indexing="ij")
    wave = np.where(looped.active, np.sin(x / 25) * np.cos(y / 30), np.nan)
    theta = 1.4 + 0.5 * wave if unknown == "coefficient" else 0.01 * wave
    u = looped.solve(**{unknown: np.exp(theta) if unknown == "coefficient" else theta})
    u += sigma * np.random.default_rng(0).normal(size=u.shape)
    u[..., 4, 1:3] = np.nan
    problem["equation"][unknown], problem["data"] = "unknown", {"field": u, "sigma": sigma}
    return problem, theta


@pytest.mark.parametrize("kind", [("source", 2, "node"), ("coefficient", 2), ("source", 3)], ids=str)
@pytest.mark.slow
def test_the_estimate_is_near_the_truth_and_solves_the_equation(kind, tmp_path):
    problem, theta = imaged(*kind)
    result, active = fit(write(problem, tmp_path), quiet=True), problem["grid"]["active"]
    assert result.status == "converged" and np.array_equal(np.isfinite(result.theta), active)
    assert relative_error(result.theta[active], theta[active]) < 0.1 and result.summary["chi2"] < 1.5
    np.testing.assert_allclose(
        result.arrays["u"], Looped(problem).solve(**{kind[0]: result.arrays[kind[0]]}), atol=1e-7
    )


def test_units_and_origin_do_not_change_the_estimate(tmp_path):
    problem, _ = imaged("coefficient", 2)
    other = in_other_units(problem, length=3.28, time=86400.0, head=0.01, origin=(500000.0, 5400000.0), datum=350.0)
    first, second = (fit(write(each, tmp_path), quiet=True).theta for each in (problem, other))
    np.testing.assert_allclose(second + np.log(86400), first, atol=1e-6)
