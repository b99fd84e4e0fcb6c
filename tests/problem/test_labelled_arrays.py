"""Problems built from xarray's and pandas' objects."""

import numpy as np
import pandas
import pytest
import xarray

from invsolve import Data, Equation, Grid, InputError, InvsolveWarning, Problem, forward, predict, solve, sweep
from invsolve.problem.mistakes import about_the_input

pytestmark = pytest.mark.filterwarnings("error")

GRID = Grid(nx=5, ny=5, x=(0, 50), y=(100, 150))
VALUES = 1 + np.random.default_rng(2).random(GRID.shape)
FIELD = xarray.DataArray(VALUES, coords=dict(zip("yx", GRID.coordinates, strict=True)))
FLIPPED = FIELD[::-1].T
ANONYMOUS = xarray.DataArray(FLIPPED.values, dims=("i", "j"))
MESHES = xarray.broadcast(FLIPPED.x, FLIPPED.y)
SAME = {
    "transposed": FIELD.T,
    "descending": FIELD[::-1],
    "shuffled": FIELD[:, [2, 0, 1, 4, 3]],
    "other names": FLIPPED.rename(x="Easting", y="NORTHING"),
    "names with units": FLIPPED.rename(x="x_m", y="y_m"),
    "frame": FLIPPED.to_pandas(),
    "frame without names": pandas.DataFrame(VALUES[::-1], index=GRID.coordinates[0][::-1]),
    "frame turned by its owner": pandas.DataFrame(VALUES[::-1]).iloc[::-1],
    "names alone": xarray.DataArray(VALUES.T, dims=("X", "other")),
    "z alone": xarray.DataArray(VALUES, dims=("r", "z")),
    "no names": xarray.DataArray(VALUES),
    "auxiliary": ANONYMOUS.assign_coords(xc=("i", FLIPPED.x.values), yc=("j", FLIPPED.y.values), j=range(5)),
    "meshes": ANONYMOUS.assign_coords(x=(("i", "j"), MESHES[0].values), y=(("i", "j"), MESHES[1].values)),
    "attributes": ANONYMOUS.assign_coords(i=("i", FLIPPED.x.values, {"axis": "X"}), j=FLIPPED.y.values),
}


@pytest.mark.parametrize("field", SAME.values(), ids=SAME)
def test_a_problem_takes_a_field_by_its_labels(field):
    np.testing.assert_array_equal(Data(field=field).field, VALUES)
    np.testing.assert_array_equal(Equation(coefficient=field).coefficient, VALUES)
    np.testing.assert_array_equal(Grid(nx=5, ny=5, active=field > 1.3).active, VALUES > 1.3)


def test_every_function_takes_a_field_by_its_labels():
    problem = Problem(grid=GRID, equation=Equation(source="unknown"))
    for run in (
        lambda field: solve(field, field, grid=GRID, backend="jax").u,
        lambda field: sweep(field, sweeps=2, backend="jax"),
        lambda field: predict(problem, source=field, backend="jax"),
        lambda field: forward(problem, theta=field, backend="jax").arrays["u"],
    ):
        np.testing.assert_array_equal(run(FLIPPED), run(VALUES))


def test_a_volume_and_a_vertical_section_are_put_in_order(rng):
    cube = xarray.DataArray(rng.random((3, 3, 3)), coords={"Depth": [1, 2, 3], "y": [1, 2, 3], "x": [1, 2, 3]})
    np.testing.assert_array_equal(Equation(source=cube[::-1].transpose("y", "x", "Depth")).source, cube.values)
    np.testing.assert_array_equal(Equation(source=cube[:, 0].T).source, cube.values[:, 0])


@pytest.mark.parametrize("dims", [("time", "x"), ("easting", "x"), ("depth", "height")])
def test_axes_that_fit_no_grid_are_named_and_keep_their_order(dims):
    with pytest.warns(InvsolveWarning, match=f"axes {', '.join(dims)}, which are taken as y, x"):
        u = solve(xarray.DataArray(VALUES, dims=dims), backend="jax").u
    np.testing.assert_array_equal(u, solve(VALUES, backend="jax").u)


def test_unknown_axes_are_named_if_nothing_tells_them_apart():
    with pytest.warns(InvsolveWarning, match="axes along and across tell which"):
        solve(xarray.DataArray(VALUES, dims=("along", "across")), backend="jax")
    for field in (xarray.DataArray(VALUES), FIELD.rename(x="along", y="across"), FLIPPED.to_pandas()):
        solve(field, grid=GRID, backend="jax")


def test_depths_become_heights_if_that_fits_the_grid(rng):
    depth = ("k", [0.5, 1.5, 2.5], {"positive": "down"})
    cube = xarray.DataArray(rng.random((3, 2, 2)), dims=("k", "y", "x"), coords={"k": depth})
    grid, equation = Grid(nx=2, ny=2, nz=3, z=(-3, 0)), Equation(source=cube)
    problem = Problem(grid=grid, equation=equation)
    np.testing.assert_array_equal(Problem(grid=grid, equation=problem.equation).equation.source, cube.values[::-1])
    unknown, u = Problem(grid=grid, equation=Equation(source="unknown")), predict(problem, backend="jax")
    np.testing.assert_allclose(predict(unknown, source=cube, backend="jax"), u)
    np.testing.assert_array_equal(forward(unknown, theta=cube, backend="jax").theta, cube.values[::-1])
    problem = Problem(grid=Grid(nx=2, ny=2, nz=3, z=(0, 3)), equation=equation)
    np.testing.assert_array_equal(problem.equation.source, cube.values)
    assert "zmin is the top" in about_the_input(problem)[0]


def test_coordinates_may_repeat_only_if_they_are_in_order():
    np.testing.assert_array_equal(Data(field=FIELD.assign_coords(x=[1, 1, 2, 3, 4])).field, VALUES)
    with pytest.raises(InputError, match="x coordinates of source repeat"):
        solve(FIELD.assign_coords(x=[1, 2, 1, 3, 4]))


def test_degrees_and_another_extent_are_warned_of_and_kept():
    grid = Grid(nx=5, ny=5, x=(10, 10.5), y=(60, 60.5))
    field = xarray.DataArray(VALUES, coords=dict(zip(("lat", "lon"), grid.coordinates, strict=True)))
    for given, message in ((field, "source: the coordinates seem to be in degrees"), (FIELD, "source has y from 105")):
        with pytest.warns(InvsolveWarning, match=message):
            result = forward(Problem(grid=grid, equation=Equation(source=given)), backend="jax")
        assert len(result.summary["warnings"]) == 1 and message in result.summary["warnings"][0]
        with pytest.warns(InvsolveWarning, match=message):
            solve(given, grid=grid, backend="jax")


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_numbered_experiments_keep_their_names_beside_a_blank(dtype):
    wells = pandas.DataFrame({"x": 0.5, "y": 0.5, "rate": 1.0, "experiment": pandas.Series([1, None, 2], dtype=dtype)})
    assert Equation(wells=wells).wells["experiment"].tolist() == ["1", "", "2"]
