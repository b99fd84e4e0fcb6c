"""A field on a graded grid lies on its own cells, or is refused."""

import numpy as np
import pytest
import xarray

from invsolve import Equation, Grid, InputError, Prior, Problem
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.problem.mistakes import about_the_input

EDGES = {"x": np.array([0.0, 40, 42, 43, 60]), "y": np.array([10.0, 11, 14, 40])}
X, Y = np.array([20, 41, 42.5, 51.5]), np.array([10.5, 12.5, 27])
GRID = Grid(x_edges=EDGES["x"], y_edges=EDGES["y"])
FIELD = X + 100 * Y[:, None]


def read(path):
    return read_field_on(GRID, FieldFile.named(path)).values


@pytest.mark.parametrize(
    "arrays",
    [{"k": FIELD}, {"k": FIELD, **EDGES}, {"k": FIELD, "x": X, "y": Y}, {"k": FIELD[::-1].T, "x": X, "y": Y[::-1]}],
    ids=["bare", "edges", "centres", "turned"],
)
def test_a_field_is_placed_by_its_edges_or_centres(tmp_path, arrays):
    np.savez(tmp_path / "k.npz", **arrays)
    np.testing.assert_array_equal(read(tmp_path / "k.npz"), FIELD)


def test_a_list_of_centres_is_placed_in_any_order(tmp_path, rng):
    rows = rng.permutation([f"{x},{y},{x + 100 * y}" for x in X for y in Y])
    (tmp_path / "k.csv").write_text("\n".join(["x,y,k", *rows]))
    np.testing.assert_array_equal(read(tmp_path / "k.csv"), FIELD)


def test_an_even_raster_of_the_same_shape_and_extent_is_refused(tmp_path):
    header = "ncols 4\nnrows 3\nxllcorner 0\nyllcorner 10\ndx 15\ndy 10\n"
    (tmp_path / "k.asc").write_text(header + "1 2 3 4\n" * 3)
    with pytest.raises(InputError, match=r"its y = 15 would fall on 10\.5; resample it onto the graded cells"):
        read(tmp_path / "k.asc")


def test_each_cell_is_judged_by_its_own_width(tmp_path):
    np.savez(tmp_path / "wide.npz", k=FIELD, x=[20.5, 41, 42.5, 51.5], y=Y)
    np.savez(tmp_path / "narrow.npz", k=FIELD, x=[20, 41, 43, 51.5], y=Y)
    np.testing.assert_array_equal(read(tmp_path / "wide.npz"), FIELD)
    with pytest.raises(InputError, match=r"its x = 43 would fall on 42\.5"):
        read(tmp_path / "narrow.npz")


def test_a_labelled_array_with_even_coordinates_is_named():
    def told(x):
        field = xarray.DataArray(FIELD, {"y": Y, "x": x})
        return about_the_input(Problem(grid=GRID, equation=Equation(leakance=field)))

    assert not told(X) and "so that 30.5 falls on 41" in told(np.linspace(20, 51.5, 4))[0]


def test_zones_by_depth_are_turned_upright():
    grid = Grid(x_edges=EDGES["x"], y_edges=EDGES["y"], z_edges=[-9, -1, 0])
    zones = xarray.DataArray(np.ones((2, 3, 4)).cumsum(axis=0), {"depth": [0.5, 5], "y": Y, "x": X})
    equation = Equation(coefficient="unknown", source="unknown")
    problem = Problem(grid=grid, equation=equation, prior=Prior(zones=zones, source={"zones": zones}))
    assert problem.prior.zones[:, 0, 0].tolist() == problem.prior.source.zones[:, 0, 0].tolist() == [2, 1]
    assert not about_the_input(problem)
