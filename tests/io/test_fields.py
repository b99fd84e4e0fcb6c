import io
import pickle
import subprocess
import sys
import zipfile

import h5netcdf
import h5py
import numpy as np
import pytest
import scipy.io

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.fields import FieldFile, read_field, read_field_on, read_raster
from invsolve.problem.grid import Grid

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

GRID = Grid(nx=5, ny=4, x=(500000, 500050), y=(5400000, 5400008))
X, Y = 500005 + 10.0 * np.arange(5), 5400001 + 2.0 * np.arange(4)
VALUES = np.arange(20.0).reshape(4, 5) ** 2
VALUES[1, 3] = np.nan
PACKED = np.where(np.isnan(VALUES), -1, 2 * (VALUES + 10)).astype("i2")
PACKING = {"scale_factor": 0.5, "add_offset": -10.0, "_FillValue": np.int16(-1)}


def npy(path, values=VALUES):
    with path.open("wb") as file:
        np.save(file, values)


def npz(path, **arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **(arrays or {"k": VALUES[::-1], "x": X, "y": Y[::-1]}))


def npz_of_meshes(path):
    east, north = np.meshgrid(X, Y, indexing="ij")
    npz(path, k=VALUES.T, X=east, Y=north)


def npz_of_edges(path):
    npz(path, k=VALUES, x=np.linspace(*GRID.x, 6), y=np.linspace(*GRID.y, 5))


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/k"], file["run/x"], file["run/y"], file["note"] = VALUES, X, Y, "text"


def matlab(path, compressed=False):
    scipy.io.savemat(path, {"k": VALUES, "x": X, "y": Y, "note": "text"}, appendmat=False, do_compression=compressed)


def matlab_compressed(path):
    matlab(path, compressed=True)


def matlab_hdf5(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values, kind in (("k", VALUES.T, b"double"), ("note", np.ones((3, 2), "u2"), b"char")):
            file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def netcdf(path, values=None, attributes=PACKING):
    """Packed, with a time axis, x first and north first."""
    values = PACKED[::-1].T[np.newaxis] if values is None else values
    with scipy.io.netcdf_file(path, "w") as file:
        for name, centres in (("time", np.arange(len(values))), ("easting", X), ("northing", Y[::-1])):
            file.createDimension(name, len(centres))
            file.createVariable(name, "d", (name,))[:] = centres
        variable = file.createVariable("k", values.dtype, ("time", "easting", "northing"))
        variable[:] = values
        for name, value in attributes.items():
            setattr(variable, name, value)


def netcdf4(path):
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"a": 5, "b": 4}
        file.create_variable("a", ("a",), data=X).attrs["axis"] = "X"
        file.create_variable("b", ("b",), data=Y[::-1])
        variable = file.create_variable("k", ("a", "b"), data=PACKED[::-1].T, fillvalue=-1, compression="gzip")
        variable.attrs.update(scale_factor=0.5, add_offset=-10.0)


WRITERS = [npy, npz, npz_of_meshes, npz_of_edges, hdf5, matlab, matlab_compressed, matlab_hdf5, netcdf, netcdf4]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "field"


def read(path, usual_names=()):
    return read_raster(FieldFile.named(path), usual_names)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_field(path, writer):
    writer(path)
    raster = read_field_on(GRID, FieldFile.named(path))
    np.testing.assert_array_equal(raster.values, VALUES, strict=True)
    expected = [None, None] if writer in (npy, matlab_hdf5) else [Y.tolist(), X.tolist()]
    assert [None if centres is None else centres.tolist() for centres in raster.coordinates] == expected
    assert "4 × 5 values, 1 of them no-data" in raster.description


@pytest.mark.parametrize("writer", WRITERS)
def test_damaged_files_are_read_or_refused(path, fuzz, writer):
    writer(path)
    assert fuzz(path.read_bytes(), read, 60) > 0


def test_three_dimensions_are_put_in_order(path, rng):
    values = rng.normal(size=(3, 4, 5))
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"x": 5, "z": 3, "y": 4}
        file.create_variable("z", ("z",), data=[-1.0, -3, -5])
        file.create_variable("k", ("x", "z", "y"), data=values[::-1].transpose(2, 0, 1))
    raster = read_field_on(Grid(nx=5, ny=4, nz=3, z=(-6, 0)), FieldFile.named(path))
    np.testing.assert_array_equal(raster.values, values)
    assert raster.coordinates[0].tolist() == [-5, -3, -1]


@pytest.mark.parametrize(("stored", "nz"), [((1, 4, 5), None), ((4, 5), 1)])
def test_a_single_layer_of_booleans_fits_2d_and_3d(path, stored, nz):
    npy(path, (VALUES > 50).reshape(stored))
    grid = Grid(nx=5, ny=4, nz=nz)
    expected = (VALUES > 50).astype(float).reshape(grid.shape)
    np.testing.assert_array_equal(read_field_on(grid, FieldFile.named(path)).values, expected, strict=True)


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.float32(9.96921e36), {}, np.nan),
        (np.float32(0.1), {"missing_value": np.float64(0.1)}, np.nan),
        (np.float32(7), {"valid_range": np.array([0, 5], "f4")}, np.nan),
        (np.int8(-2), {"_Unsigned": "true"}, 254),
    ],
)
def test_netcdf_conventions_are_honoured(path, stored, attributes, expected):
    values = np.ones((1, 5, 4), stored.dtype)
    values[0, 0, -1] = stored
    netcdf(path, values, attributes)
    np.testing.assert_array_equal(read(path).values.ravel(), [expected] + [1] * 19)


def test_an_undeclared_code_is_left_for_the_problem_to_judge(path):
    npy(path, np.nan_to_num(VALUES, nan=1e30))
    assert read(path).values[1, 3] == 1e30


def test_a_variable_is_chosen_by_name(path):
    npz(path, head=VALUES, source=2 * VALUES)
    assert read(f"{path}:head", ["source"]).values[0, 1] == 1
    assert read(path, ["f", "source"]).values[0, 1] == 2
    with pytest.raises(InputError, match=r"several fields \('head', 'source'\): name one as .*:NAME"):
        read(path)
    with pytest.raises(InputError, match=r"no variable 'heads'.*did you mean 'head'"):
        read(f"{path}:heads")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"k": VALUES[:3]}, r"3 × 5 values, but the grid is 4 × 5 \(y, x\).*resample"),
        ({"k": VALUES.T}, "5 × 4 values, but the grid is 4 × 5.*transposed"),
        ({"k": np.ones((2, 4, 5))}, "give a 2D field"),
        ({"k": VALUES, "x": X + 30, "y": Y}, "x 500035 to 500075.*x 500005 to 500045.*same origin"),
        ({"k": VALUES, "x": X - 5, "y": Y - 1}, "half a cell apart"),
        ({"k": VALUES, "x": X + np.array([0, 3, 0, 0, 0]), "y": Y}, "unevenly spaced"),
        ({"k": VALUES, "x": X[:3], "y": Y}, "x has 3 and y has 4"),
        ({"k": VALUES, "x": 0 * X, "y": Y}, "x coordinates repeat"),
        ({"k": VALUES, "x": X + Y[:, None], "y": Y[:, None] - X}, "rotated"),
        ({"k": VALUES * 1j}, "complex numbers"),
        ({"k": np.ones(20)}, "holds 20 values, but a field is a 2D or 3D array"),
        ({"k": VALUES * np.nan}, "every value .* is no-data"),
    ],
)
def test_a_field_that_does_not_fit_is_refused(path, arrays, message):
    npz(path, **arrays)
    with pytest.raises(InputError, match=message):
        read_field_on(GRID, FieldFile.named(path))


def test_swapped_extents_on_a_square_grid_are_called_transposed(path):
    npz(path, k=VALUES[:, :4], x=Y, y=X[:4])
    with pytest.raises(InputError, match="transposed"):
        read_field_on(Grid(nx=4, ny=4, x=(500000, 500040), y=GRID.y), FieldFile.named(path))


def test_rounded_coordinates_at_a_map_origin_are_accepted(path, write):
    grid = Grid(nx=30, ny=30, x=(500000, 500050), y=(5400000, 5400050))
    y, x = grid.coordinates
    npz(path, k=np.ones(grid.shape), x=x.astype("f4"), y=y.astype("f4"))
    rounded = write("ncols 30\nnrows 30\nxllcorner 500000\nyllcorner 5400000\ncellsize 1.667\n" + "1 " * 900)
    for file in (path, rounded):
        assert read_field_on(grid, FieldFile.named(file)).values.shape == grid.shape


def test_a_time_series_is_no_3d_field(path):
    netcdf(path, np.ones((3, 5, 4)))
    with pytest.raises(InputError, match="runs along 'time'"):
        read(path)


def test_nothing_is_unpickled(path, monkeypatch):
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    npy(path, np.array([[{}, {}], [{}, {}]]))
    with pytest.raises(InputError, match="Python objects"):
        read(path)
    path.write_bytes(pickle.dumps(VALUES, protocol=4))
    with pytest.raises(InputError, match="pickle"):
        read(path)


def test_a_small_file_cannot_declare_a_huge_array(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("k.npy", header.getvalue())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("k", (10**6, 10**6), "f8", chunks=(10, 10))
    matlab(tmp_path / "a.mat")
    content = (tmp_path / "a.mat").read_bytes()
    (tmp_path / "a.mat").write_bytes(content.replace(np.int32([4, 5]).tobytes(), np.int32([10**6] * 2).tobytes(), 1))
    for suffix in ("npy", "npz", "h5", "mat"):
        with pytest.raises(InputError, match="declares 1000000 × 1000000 values, and the limit is"):
            read(tmp_path / f"a.{suffix}")


def test_values_kept_in_another_file_are_not_fetched(path, write):
    with h5py.File(path, "w") as file:
        file.create_dataset("k", (4, 5), "u1", external=[(str(write(bytes(20), "other")), 0, 20)])
    with pytest.raises(InputError, match="in other files"):
        read(path)


def test_the_unit_square_takes_2d_fields_and_warns_of_lost_coordinates(path):
    npz(path, k=VALUES, x=np.arange(1, 6) / 6, y=np.arange(1, 5) / 5)
    np.testing.assert_array_equal(read_field(FieldFile.named(path), ()), VALUES)
    netcdf(path)
    with pytest.warns(InvsolveWarning, match="unit square"):
        np.testing.assert_array_equal(read_field(FieldFile.named(path), ()), VALUES)
    npy(path, np.ones((4, 4, 4)))
    with pytest.raises(InputError, match="needs a 2D grid"):
        read_field(FieldFile.named(path), ())


def test_reading_and_exporting_import_no_heavy_library():
    code = "import sys, invsolve.io.fields, invsolve.io.table, invsolve.io.export; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jax", "scipy", "openpyxl", "rasterio", "charset_normalizer"} & set(modules)
