"""The CRS from the inputs to the exports, and GeoTIFF as GDAL and tifffile read it."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from rasterio.crs import CRS
from rasterio.warp import transform

from invsolve import Grid, forward, load_problem, load_result
from invsolve.cli import main
from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.export import export_result
from invsolve.problem.crs import require_same_crs
from tests.io.test_export import EDGES, FLAT, LABELS, NODES, SOLID, result_on
from tests.io.test_fields_polygons import LAKE, SHORE, box, enclosed, feature, layer
from tests.plots.electrodes import line, result_of

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

UTM = "EPSG:25832"
STATED = "[grid]\nnx = 6\nny = 3\nx = [500000.1, 500002.1]\ny = [5400000.7, 5400001.7]\n"


def placed(grid=FLAT, crs=UTM):
    return result_on(replace(grid, crs=crs))


def spellings(code):
    system = CRS.from_epsg(code)
    texts = [system.to_wkt(version=version) for version in ("WKT1_GDAL", "WKT1_ESRI", "WKT2_2019")]
    return [code, system, f"epsg:{code}", f"urn:ogc:def:crs:EPSG::{code}", *texts]


@pytest.mark.parametrize("code", [25832, 31467, 2263, 4326])  # the second has its northing first
def test_every_spelling_is_one_crs(code):
    assert {Grid(crs=each).crs for each in spellings(code)} == {f"EPSG:{code}"}


@pytest.mark.parametrize("other", ["EPSG:25832+7837", "+proj=utm +zone=32 +ellps=GRS80", None])
def test_heights_and_an_unnamed_datum_do_not_count(other):
    require_same_crs("a", UTM, "b", Grid(crs=other).crs)
    if other:
        with pytest.raises(InputError, match=r"a is in EPSG:25833 .* but b is in .*32"):
            require_same_crs("a", "EPSG:25833", "b", Grid(crs=other).crs)


@pytest.mark.parametrize("given", ["UTM 32", "EPSG:1", "EPSG:5703", "", True, ["EPSG", 25832]])
def test_what_is_no_crs_is_refused_quietly(given, capfd):
    with pytest.raises(InputError, match="crs must be the reference system of a map"):
        Grid(crs=given)
    assert not capfd.readouterr().err


def test_a_crs_is_never_the_name_of_a_file(write):
    with pytest.raises(InputError, match="crs must be"):
        Grid(crs=str(write(CRS.from_epsg(25832).to_wkt(), "site.prj")))


@pytest.fixture
def source(tmp_path, write):
    """The key that names a field file in this CRS."""

    def source(suffix, crs):
        path = tmp_path / f"f{suffix}"
        if suffix == ".geojson":
            write(json.dumps(layer(feature(box(5e5, 5400000.5, 500002.2, 5400002), theta=1), crs=crs)), path.name)
        else:
            result = placed(crs=crs)
            result.theta.flat[1] = 0
            result.save(path) if suffix == ".h5" else export_result(result, path, "theta")
        return f'[equation]\nsource = "{path.name}{":theta" * (suffix == ".h5")}"\n'

    return source


@pytest.mark.parametrize("suffix", [".tif", ".nc", ".asc", ".h5", ".geojson"])
def test_the_crs_of_a_file_is_taken_or_must_agree(write, source, suffix):
    key = source(suffix, "EPSG:31467")
    for stated in ("", "crs = 31467\n"):
        assert load_problem(write(STATED + stated + key, "site.toml")).grid.crs == "EPSG:31467"
    elsewhere = STATED.replace("50000", "40000")  # which is not the cause to name
    with pytest.raises(InputError, match=rf"f\{suffix} is in EPSG:31467 .* but the grid of .*site.toml is in {UTM}"):
        load_problem(write(f'{elsewhere}crs = "{UTM}"\n{key}', "site.toml"))


def test_two_files_that_disagree_are_both_named(write, source):
    source(".geojson", "urn:ogc:def:crs:EPSG::32632")
    with pytest.raises(InputError, match=rf"f\.tif is in {UTM} .* but .*f\.geojson is in EPSG:32632"):
        load_problem(write(f'{STATED}active = "f.geojson"\n{source(".tif", UTM)}', "site.toml"))


def test_metres_that_are_labelled_as_degrees_lose_the_label(write, source):
    with pytest.warns(InvsolveWarning, match="too large"):
        problem = load_problem(write(STATED + source(".geojson", "urn:ogc:def:crs:OGC:1.3:CRS84"), "site.toml"))
    assert problem.grid.crs is None


@pytest.mark.parametrize("cell", ["", "cell = 2\n"])
def test_a_chosen_grid_keeps_its_crs(write, cell):
    write("x,y,value\n0,0,1\n30,10,2\n", "heads.csv")
    text = f'[grid]\n{cell}crs = "{UTM}"\n[data]\npoints = "heads.csv"'
    assert load_problem(write(text, "site.toml")).grid.crs == UTM
    with pytest.warns(InvsolveWarning, match="degrees"):
        load_problem(write(text.replace(UTM, "EPSG:4326"), "site.toml"))


def test_a_polygon_with_a_hole_in_and_a_geotiff_out(tmp_path, write):
    rings = [np.add(ring, [5e5, 54e5]).tolist() for ring in (SHORE, LAKE)]
    outline = layer(feature({"type": "Polygon", "coordinates": rings}), crs="urn:ogc:def:crs:EPSG::25832")
    write(json.dumps(outline), "outline.geojson")
    write("x,y,value\n500100,5400100,3\n", "fixed.csv")
    text = '[grid]\ncell = 50\nactive = "outline.geojson"\n[equation]\nsource = 1e-4\nfixed = "fixed.csv"'
    site, saved, out = write(text, "site.toml"), tmp_path / "site.h5", tmp_path / "u.TIFF"
    forward(site, backend="jax").save(saved)
    assert main(["inspect", str(saved), "--export", str(out), "--field", "u"]) == 0
    with rasterio.open(out) as file:
        assert (file.crs.to_epsg(), tuple(file.bounds)) == (25832, (499997.5, 5400003, 500997.5, 5400803))
        np.testing.assert_array_equal(file.read(1)[::-1], load_result(saved).arrays["u"])
        np.testing.assert_array_equal(file.read_masks(1)[::-1] > 0, enclosed(load_problem(site).grid, *rings))
    with tifffile.TiffFile(out) as file:
        assert file.geotiff_metadata["ProjectedCSTypeGeoKey"] == 25832
        assert file.geotiff_metadata["ModelTiepoint"][3:5] == [499997.5, 5400803]


@pytest.mark.parametrize("grid", [FLAT, NODES, SOLID, replace(SOLID, z_edges=[-7, -1, 0])])
def test_each_band_has_its_value_at_each_centre(tmp_path, grid):
    result = placed(grid)
    export_result(result, tmp_path / "out.tif")
    expected = np.concatenate([result.theta[None], result.arrays["u"]]).reshape(-1, grid.ny * grid.nx)
    with rasterio.open(tmp_path / "out.tif") as file:
        points = [(x, y) for y in result.arrays["y"] for x in result.arrays["x"]]
        np.testing.assert_array_equal(np.transpose(list(file.sample(points))), expected)
        assert file.shape == (grid.ny, grid.nx) and file.transform.e < 0
        names = ["theta", *(f"u_{label}".replace("\n", " ") for label in LABELS)]
        heights = [f" z={z:g}" for z in result.arrays["z"]] if grid.nz else [""]
        assert list(file.descriptions) == [name + height for name in names for height in heights]


def test_samples_come_when_asked_for_and_within_a_limit(tmp_path):
    result = placed()
    export_result(result, tmp_path / "out.tif", "theta_samples")
    with rasterio.open(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.read()[:, ::-1], result.arrays["theta_samples"])
    result = placed(Grid(x_edges=[0, 1, 9000], y_edges=[0, 1, 9000]))
    result.arrays.update(theta_samples=np.zeros((40, 2, 2)), sample=np.arange(40))
    with pytest.warns(InvsolveWarning, match="miss some"), pytest.raises(InputError, match="40 bands of 2,000 × 2,000"):
        export_result(result, tmp_path / "out.tif", "theta_samples")


def test_a_graded_grid_keeps_its_extent_and_every_cell(tmp_path):
    grid = Grid(x_edges=[*EDGES["x"], 500014.3], y_edges=[0, 1.1, 4.2])
    with pytest.warns(InvsolveWarning, match="resampled"):
        export_result(result := placed(grid), tmp_path / "out.tif", "theta")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert file.bounds == pytest.approx((5e5, 0, 500014.3, 4.2), abs=1e-9)
        points = [(x, y) for y in result.arrays["y"] for x in result.arrays["x"]]
        np.testing.assert_array_equal(np.ravel(list(file.sample(points))), result.theta.ravel())


def test_what_has_no_place_on_the_map_says_so(tmp_path):
    section = result_of(line(), Grid(nx=38, ny=10, x=(-4, 34), y=(85, 105)))
    section.settings["crs"] = UTM
    for result, message in ((section, "a section is no map"), (result_on(FLAT), "has no CRS")):
        with pytest.warns(InvsolveWarning, match=message):
            export_result(result, tmp_path / "out.tif")
        with rasterio.open(tmp_path / "out.tif") as file:
            assert file.crs is None


@pytest.mark.parametrize(("code", "unit"), [(25832, "m"), (31467, "m"), (2056, "m"), (2263, "US_survey_foot")])
def test_gdal_and_xarray_find_the_crs_of_the_other_formats(tmp_path, code, unit):
    result = placed(crs=code)
    export_result(result, tmp_path / "out.nc")
    export_result(result, tmp_path / "out.asc")
    for name in (f"netcdf:{tmp_path}/out.nc:theta", tmp_path / "out.asc"):
        with rasterio.Env(AAIGRID_DATATYPE="Float64"), rasterio.open(name) as file:
            assert file.crs.to_wkt(version="WKT1_ESRI") == CRS.from_epsg(code).to_wkt(version="WKT1_ESRI")
            assert file.bounds == pytest.approx((FLAT.x[0], FLAT.y[0], FLAT.x[1], FLAT.y[1]), abs=1e-6)
            np.testing.assert_array_equal(file.read(1, masked=True).filled(np.nan)[::-1], result.theta)
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy", decode_coords="all") as found:
        assert (CRS.from_wkt(found.u.crs.crs_wkt).to_epsg(), found.x.units) == (code, unit)


@pytest.mark.parametrize("code", [27700, 2154, 5070, 3035])
def test_the_cf_parameters_alone_give_gdal_the_projection(tmp_path, code):
    export_result(placed(crs=code), tmp_path / "out.nc", "theta")
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy") as found:
        del found.crs.attrs["crs_wkt"], found.crs.attrs["spatial_ref"]
        found.to_netcdf(tmp_path / "bare.nc", engine="scipy")
    with rasterio.open(tmp_path / "bare.nc") as file:
        ours, theirs = (transform("EPSG:4326", crs, [3], [50]) for crs in (file.crs, f"EPSG:{code}"))
    np.testing.assert_allclose(ours, theirs, atol=200)  # they name no datum


def test_files_beside_an_export_are_never_replaced(tmp_path, write):
    export_result(placed(), tmp_path / "out.asc")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"out\.prj is there already, and is not EPSG:25833"):
        export_result(placed(crs=25833), tmp_path / "out.asc", "u:W 3")
    export_result(placed(), tmp_path / "out.asc")
    with pytest.warns(InvsolveWarning, match="a GIS will give"):
        export_result(result_on(FLAT), tmp_path / "out.asc")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    write("old overviews", "out.tif.ovr")
    with pytest.warns(InvsolveWarning, match=r"out\.tif\.ovr is left from an earlier file"):
        export_result(placed(), tmp_path / "out.tif")


def test_measured_flows_are_a_table(tmp_path, write):
    write("name,value\nxmin,-1\nxmax,-2\n", "gauges.csv")
    text = f'{STATED}[equation]\ncoefficient = 5\nsource = 1\n[data]\nflows = "gauges.csv"'
    result = forward(write(text, "site.toml"), backend="jax")
    export_result(result, tmp_path / "out.csv", "flows")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["name"], float(row["observed"])) for row in rows] == [("xmin", -1), ("xmax", -2)]
    export_result(result, tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy") as found:
        np.testing.assert_array_equal(found.flows_predicted, result.arrays["flows/predicted"])


def test_a_forecast_keeps_its_error_bars(tmp_path):
    result = placed()
    result.arrays["data/predicted_std"], result.dimensions["data/predicted_std"] = np.arange(3.0), ("data/reading",)
    export_result(result, tmp_path / "out.csv", "readings")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[0] == "experiment,x,y,observed,predicted_std"
