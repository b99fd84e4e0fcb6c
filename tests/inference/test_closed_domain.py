"""An unknown source where nothing fixes the level of u, so that it must make up for what flows out."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import Boundary, Data, Equation, Grid, InputError, InvsolveWarning, Prior, Problem, Side, fit, forward

MEAN = 1.5 * 8 / 80  # the outflow through one side, over the area
GRID = Grid(nx=20, ny=16, x=(0, 10), y=(0, 8))
Y, X = np.meshgrid(*GRID.coordinates, indexing="ij")
BUMP = np.exp(-((X - 3) ** 2 + (Y - 5) ** 2))
SOURCE = MEAN * BUMP / BUMP.mean()


@pytest.fixture(scope="module")
def plate():
    random = np.random.default_rng(0)
    points = {"x": random.uniform(0, 10, 30), "y": random.uniform(0, 8, 30), "x_ref": 9.0, "y_ref": 1.0}
    boundary = Boundary(default=Side(flux=0.0), xmax=Side(flux=-1.5))
    unread = Problem(grid=GRID, equation=Equation(source="unknown"), boundary=boundary, data=Data(points=points))
    values = forward(unread, theta=SOURCE).arrays["data/predicted"] + 0.02 * random.standard_normal(30)
    return replace(unread, data=Data(points=points | {"value": values}, sigma=0.02))


def test_a_theta_that_does_not_balance_is_refused(plate):
    with pytest.raises(InputError, match="must balance, but the domain gains 12"):
        forward(plate, theta=2 * SOURCE)


def test_an_estimate_on_its_bounds_still_balances(plate):
    result = fit(replace(plate, prior=Prior(std=0.5, length=2.0, bounds=(0, np.inf))), quiet=True)
    assert result.summary["on_bounds"] > 0 and result.theta.min() >= 0
    assert result.theta.mean() == pytest.approx(MEAN, rel=1e-12)


def test_bounds_that_cannot_balance_are_refused(plate):
    with pytest.raises(InputError, match=r"must average 0\.15: widen the bounds"):
        replace(plate, prior=Prior(bounds=(0.2, 9)))


def test_a_median_that_is_overruled_is_not_reported_as_used(plate):
    with pytest.warns(InvsolveWarning, match="median is not used"):
        result = fit(replace(plate, prior=Prior(median=3.0, std=0.5, length=2.0)), quiet=True)
    assert result.summary["prior"]["median"] == pytest.approx(MEAN)
