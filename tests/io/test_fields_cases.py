"""Public files, against what their formats' own libraries read."""

import numpy as np
import pytest
import scipy.io

from invsolve.errors import InputError
from invsolve.io.fields import FieldFile, read_field_on, read_raster
from invsolve.problem.grid import Grid

# From Rasterio and netCDF4: the shape, the count of gaps, the sum of the southern row, the south-west centre.
PLACED = {
    "byte.tif": ((20, 20), 0, 2698, [440750, 3750150]),
    "float.tif": ((2, 3), 0, 3.419999957, [50, 50]),
    "float_nan.tif": ((2, 3), 1, 2.639999986, [50, 50]),
    "float_raster_with_nodata.tif": ((12, 13), 58, 0, [6301862.204, 3308362.231]),
    "fine_topo.asc": ((100, 180), 5470, 0, [500, 500]),
    "example_1.nc:rh": ((5, 10), 0, 4.000000045, [-160, 20]),
}


@pytest.fixture
def read(cases):
    pytest.importorskip("rasterio")
    return lambda name: read_raster(FieldFile.named(cases / "formats" / name))


@pytest.mark.filterwarnings("ignore:.*in degrees")
@pytest.mark.parametrize("name", PLACED)
def test_rasters_with_coordinates(read, name):
    shape, gaps, south, corner = PLACED[name]
    raster = read(name)
    assert (raster.values.shape, np.isnan(raster.values).sum()) == (shape, gaps)
    assert np.nansum(raster.values[0]) == pytest.approx(south, rel=1e-8)
    assert [centres[0] for centres in raster.coordinates[::-1]] == pytest.approx(corner, abs=1e-3)


@pytest.mark.parametrize("name", ["testmatrix", "test3dmatrix"])
def test_matlab_arrays_keep_their_indices(cases, read, name):
    file = f"{name}_7.4_GLNX86.mat"
    np.testing.assert_array_equal(read(file).values, scipy.io.loadmat(cases / "formats" / file)[name])


def test_a_row_vector_of_matlab_v73_stays_a_row(read):
    np.testing.assert_allclose(read("testhdf5_7.4_GLNX86.mat").values, [np.pi / 4 * np.arange(9)])


def test_masked_netcdf_values(cases, read):
    with scipy.io.netcdf_file(cases / "formats/example_3_maskedvals.nc", mmap=False, maskandscale=True) as file:
        expected = file.variables["var7_2d"][:].astype(float).filled(np.nan)
    np.testing.assert_array_equal(read("example_3_maskedvals.nc").values, expected)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("rotated.tif", "is a rotated"), ("example_1.nc", "several fields"), ("example_1.nc:temp", "is no-data")],
)
def test_refusals_give_the_reason(read, name, reason):
    with pytest.raises(InputError, match=reason):
        read(name)


def test_an_aquifers_heads_are_missing_where_it_is_inactive(cases):
    grid = Grid(nx=20, ny=40, x=(0, 5000), y=(0, 10000))
    heads, active = (
        read_field_on(grid, FieldFile.named(cases / f"freyberg/{n}.asc")) for n in ("modflow_heads", "active")
    )
    np.testing.assert_array_equal(np.isnan(heads.values), active.values == 0)
    assert heads.values[0, 5] == 16.9  # the fixed head at (1375, 125)
