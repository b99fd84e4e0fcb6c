"""Points on a mask's rim, beside a wall of inactive cells, and beside cells of far lower κ."""

import itertools

import numpy as np
import pytest

from invsolve import Boundary, Data, Equation, Grid, InputError, InvsolveWarning, Problem, forward, predict
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.positions import corners, locate
from invsolve.problem.problem import setup
from invsolve.problem.rows import PLACES, as_rows

CLOSED = {"flux": 0.0}


def grid_of(active):
    """Cells of side 1, so that the cell [j, i] has its centre at x = i + 0.5, y = j + 0.5."""
    axes = dict(zip("xyz", np.shape(active)[::-1], strict=False))
    return Grid(**{f"n{a}": n for a, n in axes.items()}, **{a: (0, n) for a, n in axes.items()}, active=active)


def placed(grid, **point):
    return (locate(grid, as_rows("points", point, PLACES))[0] + 0.5)[::-1]


@pytest.mark.parametrize("layers", [(), (3,)], ids=["2D", "3D"])
def test_nothing_is_read_or_pumped_across_a_diagonal_wall(layers):
    j, i = np.indices((*layers, 8, 8))[-2:]
    grid, height = grid_of(i != j), {"z": 1.2} if layers else {}
    boundary = Boundary(default=CLOSED, xmin={"value": 3.0}, xmax={"value": 7.0})
    data = Data(points={"x": [4.1, 3.9], "y": [3.8, 4.2]} | height)
    wells = {"experiment": ["off", "on"], "x": 4.1, "y": 3.8, "rate": [0, -1]} | height
    still = forward(Problem(grid=grid, boundary=boundary, data=data), backend="jax")
    np.testing.assert_allclose(still.arrays["data/predicted"], [7, 3], atol=1e-6)
    inflow = setup(Problem(grid=grid, boundary=boundary, equation=Equation(wells=wells))).layout.inflow[1]
    assert not inflow[i < j].any() and inflow.sum() == pytest.approx(-1)


@pytest.mark.parametrize("ndim", [2, 3])
def test_weights_are_multilinear_over_the_cells_that_faces_join_to_the_own(ndim, rng):
    def is_joined(cell, own, active):
        nearer = ((*cell[:a], own[a], *cell[a + 1 :]) for a in range(ndim) if cell[a] != own[a])
        return active[cell] and (cell == own or any(is_joined(other, own, active) for other in nearer))

    cells = list(itertools.product((0, 1), repeat=ndim))
    for pattern in itertools.product((False, True), repeat=len(cells)):
        active, position = np.reshape(pattern, (2,) * ndim), rng.random(ndim)
        if active[own := tuple(position.round().astype(int))]:
            expected = [np.where(cell, position, 1 - position).prod() * is_joined(cell, own, active) for cell in cells]
            _, weights = corners(grid_of(active), position[None], np.pad(active, 1))
            np.testing.assert_allclose(weights[0], expected / np.sum(expected))


@pytest.mark.parametrize("n", [15, 22])
@pytest.mark.parametrize("ndim", [2, 3])
def test_points_on_the_surface_of_a_ball_are_taken_inside(ndim, n, rng):
    centres = np.indices((n,) * ndim) + 0.5
    grid, directions = grid_of(np.linalg.norm(centres - n / 2, axis=0) < n / 2), rng.normal(size=(ndim, 60))
    places = n / 2 * (1 + directions / np.linalg.norm(directions, axis=0))
    columns = dict(zip(grid.axes, places, strict=True))
    references = {f"{axis}_ref": np.roll(values, 1) for axis, values in columns.items()}
    tables = {"wells": {"rate": 1}, "fixed": {"value": 0}, "leaks": {"conductance": 1, "level": 0}}
    equation = Equation(**{key: columns | others for key, others in tables.items()})
    problem = Problem(grid=grid, equation=equation, data=Data(points=columns | references))
    outside, found = np.flatnonzero(~grid.active[*places.astype(int)]), list(about_the_input(problem))
    assert [message.partition(",")[0] for message in found] == [*tables, "points", "points"]
    assert all(f"rows {outside[0]}, {outside[1]}," in message for message in found[:4])
    readings = setup(problem).readings
    taken = readings.positions[readings.sensor] + 0.5
    gaps = np.maximum(np.abs(centres[:, grid.active, None] - places[:, None]) - 0.5, 0)
    np.testing.assert_allclose(np.linalg.norm(taken - places.T, axis=1), np.linalg.norm(gaps, axis=0).min(0), atol=1e-6)
    assert grid.active[*taken.astype(int).T].all()


def test_a_point_in_a_wall_goes_to_the_nearer_side_and_one_far_outside_is_refused():
    grid = grid_of(np.tile([1, 1, 0, 1, 1, 0, 0, 0, 0], (3, 1)))
    np.testing.assert_allclose([placed(grid, x=x, y=1.2) for x in (2.4, 2.6, 6)], [[2, 1.2], [3, 1.2], [5, 1.2]])
    with pytest.raises(InputError, match="midway in a wall"):
        placed(grid, x=2.5, y=1.2)
    with pytest.raises(InputError, match=r"inactive cell, 2.25 from the nearest active one, at \(4.5, 1.5\)"):
        placed(grid, x=7.25, y=1.2)


def test_a_point_read_against_itself_predicts_zero_and_cannot_be_fitted():
    points = {"x": [0.2, 0.6], "y": 0.5, "x_ref": 0.6, "y_ref": 0.5}
    with pytest.warns(InvsolveWarning, match="row 1: the point and its reference are the same"):
        result = forward(Problem(grid=Grid(nx=4, ny=4), equation=Equation(source=1.0), data=Data(points=points)))
    assert (result.arrays["data/predicted"] == 0).tolist() == [False, True]
    with pytest.raises(InputError, match="reads nothing"):
        Problem(grid=Grid(nx=4, ny=4), data=Data(points=points | {"value": 1.0}))


def beside_clay(columns, low, x, key):
    kappa, places = np.tile(np.where(np.isin(np.arange(9), columns), low, 1), (5, 1)), {"x": [1.2, x], "y": 2.3}
    equation = Equation(coefficient=kappa, wells=places | {"rate": -1} if key == "wells" else None)
    data = Data(points=places) if key == "points" else None
    return list(about_the_input(Problem(grid=grid_of(kappa), equation=equation, data=data)))


def test_a_well_that_shares_its_rate_with_clay_is_named():
    (message,) = beside_clay([4, 5, 6], 1e-5, 3.75, "wells")
    assert message.startswith("wells, row 1: the well gives 25% of its rate") and "1e+05 times" in message
    for low, x in ((1e-5, 3.5), (1e-5, 3.3), (1e-5, 5.2), (0.05, 3.75)):
        assert not beside_clay([4, 5, 6], low, x, "wells")


def test_a_well_beside_clay_is_named_when_the_coefficient_is_an_argument():
    kappa, wells = np.tile(np.where(np.arange(9) > 3, 1e-5, 1), (5, 1)), {"x": 3.75, "y": 2.3, "rate": -1}
    problem = Problem(grid=grid_of(kappa), equation=Equation(coefficient="unknown", wells=wells))
    for run, given in ((predict, {"coefficient": kappa}), (forward, {"theta": np.log(kappa)})):
        with pytest.warns(InvsolveWarning, match="gives 25% of its rate"):
            run(problem, **given, backend="jax")
    assert not forward(problem, theta=np.indices((5, 9))[1] * -1.0, backend="jax").summary["warnings"]


@pytest.mark.parametrize(("columns", "low"), [([4], 1e-5), ([4, 5], 1e-5), ([4], 2e-3)])
def test_a_sensor_is_named_only_beside_a_thin_wall_of_clay(columns, low):
    (message,) = beside_clay(columns, low, 3.75, "points")
    assert not beside_clay(columns, 0.01, 3.75, "points")
    assert message.startswith("points, row 1: the point is read partly from a thin wall")
    assert not beside_clay([4], 1e-5, 3.5, "points") and not beside_clay([4, 5, 6], 1e-5, 3.75, "points")
