"""What files of named arrays say about their axes and their gaps."""

from contextlib import nullcontext

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.problem.grid import Grid

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

# Square, so that only the coordinates can tell the axes apart.
PLANE = Grid(nx=3, ny=3, x=(0, 30), y=(0, 6))
X, Y, DEPTH = np.array([5.0, 15, 25]), np.array([1.0, 3, 5]), np.array([0.5, 1.5, 2.5])
CUBE = np.arange(27.0).reshape(3, 3, 3)
FIELD = CUBE[0]
EAST, NORTH = np.meshgrid(X, Y[::-1], indexing="ij")


def box(z):
    return Grid(nx=3, ny=3, nz=3, x=PLANE.x, y=PLANE.y, z=z)


def read(path, grid=PLANE):
    return read_field_on(grid, FieldFile.named(path)).values


def warns_if(condition, message):
    return pytest.warns(InvsolveWarning, match=message) if condition else nullcontext()


@pytest.fixture(params=["scipy", "h5netcdf"])
def netcdf(tmp_path, request):
    def netcdf(dimensions, values, coordinates):
        xr.Dataset({"k": (dimensions, values)}, coordinates).to_netcdf(tmp_path / "field.nc", engine=request.param)
        return tmp_path / "field.nc"

    return netcdf


@pytest.fixture(params=["v5", "v7.3"])
def matlab(tmp_path, request):
    def matlab(**arrays):
        path = tmp_path / "field.mat"
        if request.param == "v5":
            scipy.io.savemat(path, arrays)
            return path
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=np.atleast_2d(values).T).attrs["MATLAB_class"] = np.bytes_("double")
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
        return path

    return matlab


@pytest.mark.parametrize("names", [("x_m", "y_m"), ("west_east", "south_north"), ("along", "across")])
def test_axes_are_told_by_their_names_or_warned_of(netcdf, names):
    with warns_if(is_unknown := "along" in names, "axes along and across tell which"):
        np.testing.assert_array_equal(read(netcdf(names, FIELD.T, {})), FIELD.T if is_unknown else FIELD)


AUXILIARY = {
    "named": {"xc": ("i", X), "yc": ("j", Y[::-1])},
    "marked": {"a": ("i", X, {"axis": "X"}), "b": ("j", Y[::-1], {"standard_name": "projection_y_coordinate"})},
    "meshes": {"a": (("i", "j"), EAST, {"axis": "X"}), "b": (("j", "i"), NORTH.T, {"axis": "Y"})},
    "one of each kind": {"i": X, "yc": ("j", Y[::-1])},
    "beside indices": {"i": [1, 2, 3], "j": [0, 1, 2], "xc": ("i", X), "yc": ("j", Y[::-1])},
    "beside degrees": {"lat": ("j", 50 + Y), "lon": (("i", "j"), EAST + NORTH), "xc": ("i", X), "yc": ("j", Y[::-1])},
}


@pytest.mark.parametrize("form", AUXILIARY)
def test_auxiliary_coordinates_order_and_place_a_field(netcdf, form):
    path = netcdf(("i", "j"), FIELD[::-1].T, AUXILIARY[form])
    np.testing.assert_array_equal(read(path), FIELD)
    with pytest.raises(InputError, match="same origin"):
        read(path, Grid(nx=3, ny=3, x=PLANE.x, y=(10, 16)))


@pytest.mark.parametrize("coordinates", [{"q": ("j", Y[::-1])}, {"yc": (("j", "i"), EAST + NORTH)}])
def test_coordinates_that_cannot_be_used_are_named(netcdf, coordinates):
    with pytest.warns(InvsolveWarning, match=f"ignored the coordinates '{next(iter(coordinates))}'"):
        np.testing.assert_array_equal(read(netcdf(("j", "i"), FIELD, coordinates)), FIELD)


@pytest.mark.parametrize(
    ("dimensions", "coordinates"),
    [
        (("lat", "lon"), {"lat": Y, "lon": X}),
        (("y", "x"), {"y": Y, "x": ("x", X, {"units": "degrees_east"})}),
        (("j", "i"), {"a": ("i", X, {"units": "degree_east"}), "b": ("j", Y, {"units": "degree_north"})}),
    ],
)
def test_degrees_get_a_warning(netcdf, dimensions, coordinates):
    with pytest.warns(InvsolveWarning, match="degrees.*projected"):
        np.testing.assert_array_equal(read(netcdf(dimensions, FIELD, coordinates)), FIELD)


@pytest.mark.parametrize(
    ("name", "depth"),
    [
        ("z", {"z": ("z", DEPTH, {"positive": "Down"})}),
        ("depth", {"depth": DEPTH}),
        ("layer", {"d": ("layer", DEPTH, {"positive": "down"})}),
    ],
)
def test_depth_is_turned_upward_or_reported(netcdf, name, depth):
    path = netcdf((name, "y", "x"), CUBE, {"x": X, "y": Y} | depth)
    np.testing.assert_array_equal(read(path, box((-3, 0))), CUBE[::-1])
    with pytest.warns(InvsolveWarning, match="took z for depth"):
        np.testing.assert_array_equal(read(path, box((0, 3))), CUBE)


def test_negative_depths_are_heights_already(netcdf):
    path = netcdf(("depth", "y", "x"), CUBE, {"x": X, "y": Y, "depth": -DEPTH})
    np.testing.assert_array_equal(read(path, box((-3, 0))), CUBE[::-1])


@pytest.mark.parametrize(
    ("dtype", "fill"), [("u2", 65535), ("u4", 4294967295), ("i8", -9223372036854775806), ("u8", 18446744073709551614)]
)
def test_cells_never_written_are_gaps(tmp_path, dtype, fill):
    values = FIELD.astype(dtype)
    values[1, 1] = fill
    xr.Dataset({"k": (("y", "x"), values)}).to_netcdf(tmp_path / "field.nc", engine="h5netcdf")
    np.testing.assert_array_equal(read(tmp_path / "field.nc"), np.where(FIELD == 4, np.nan, FIELD))


@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 3, 2), (3, 2, 3), (2, 3, 3)])
def test_matlab_counts_rows_columns_and_layers(matlab, shape):
    grid = Grid(nz=shape[0], ny=shape[1], nx=shape[2])
    values, vectors = (
        np.arange(np.prod(shape), dtype=float).reshape(shape),
        dict(zip("zyx", grid.coordinates, strict=True)),
    )
    with warns_if(shape == (3, 3, 3), r"took \[y, x, z\]"):
        np.testing.assert_array_equal(read(matlab(k=values.transpose(1, 2, 0), **vectors), grid), values)
    if shape != (3, 3, 3):
        np.testing.assert_array_equal(read(matlab(k=values, **vectors), grid), values)


def test_meshes_settle_the_order_of_a_cube(matlab):
    x, y, z = np.meshgrid(X, Y, DEPTH, indexing="ij")
    np.testing.assert_array_equal(read(matlab(k=CUBE.T, x=x, y=y, z=z), box((0, 3))), CUBE)


def test_a_matlab_cube_without_coordinates_is_in_doubt(matlab):
    with pytest.warns(InvsolveWarning, match=r"took \[z, y, x\]"):
        np.testing.assert_array_equal(read(matlab(k=CUBE), box((0, 3))), CUBE)


def test_an_unusual_order_with_equal_sides_is_in_doubt(tmp_path):
    grid = Grid(nx=3, ny=3, nz=2, x=PLANE.x, y=PLANE.y, z=(0, 2))
    np.savez(tmp_path / "field.npz", k=CUBE[:2].transpose(1, 2, 0), x=X, y=Y, z=DEPTH[:2])
    with pytest.warns(InvsolveWarning, match=r"took \[y, x, z\]"):
        np.testing.assert_array_equal(read(tmp_path / "field.npz", grid), CUBE[:2])
