import base64
import csv
import hashlib
import itertools
from dataclasses import asdict, replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray

from invsolve.cli import main
from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.export import export_result
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.io.result import Result
from invsolve.io.table import read_table
from invsolve.problem.grid import Grid

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

FLAT = Grid(nx=6, ny=3, x=(500000.1, 500002.1), y=(5400000.7, 5400001.7))
SOLID = Grid(nx=4, ny=3, nz=2, x=(500000, 500040), y=(5400000, 5400001), z=(-7, 0))
NODES = Grid(nx=4, ny=4, centering="node")
LABELS = ["=1+1", 'Süd, "a"/<b>\n50%', "W 3"]


def result_on(grid):
    rng = np.random.default_rng(3)
    theta = rng.normal(size=grid.shape)
    theta.flat[1] = np.nan
    readings = {"data/x": rng.random(3), "data/y": rng.random(3), "data/observed": -rng.random(3)}
    readings["data/experiment"] = np.char.encode(LABELS)  # as HDF5 gives text back
    arrays = {"u": rng.normal(size=(3, *grid.shape)), "theta": theta, "experiment": np.char.encode(LABELS)}
    arrays |= {"theta_samples": rng.normal(size=(2, *grid.shape)), "sample": np.arange(2), "data/reading": np.arange(3)}
    dimensions = {"u": ("experiment", *grid.axes), "theta": grid.axes, "theta_samples": ("sample", *grid.axes)}
    return Result(
        arrays=arrays | readings | dict(zip(grid.axes, grid.coordinates, strict=True)),
        dimensions=dimensions | dict.fromkeys(readings, ("data/reading",)),
        summary={"status": "converged", "model": "poisson"},
        settings={"grid": asdict(grid), "crs": grid.crs, "title": "Brunnen\nSüd", "seed": 0},
        versions={},
        input_hashes={"points": hashlib.sha256(b"the readings").hexdigest()},
    )


@pytest.mark.parametrize(
    ("grid", "name"),
    [(grid, name) for grid in (FLAT, SOLID, NODES) for name in ("out.csv", "out.nc")]
    + [(FLAT, "out.asc"), (NODES, "OUT.ASC")],
)
def test_theta_and_its_coordinates_come_back(tmp_path, grid, name):
    result = result_on(grid)
    export_result(result, tmp_path / name)
    raster = read_field_on(grid, FieldFile.named(tmp_path / name), ["theta"])
    np.testing.assert_array_equal(raster.values, result.theta)
    for found, expected in zip(raster.coordinates, grid.coordinates, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-15)


def test_xarray_reads_the_netcdf_file(tmp_path):
    result = result_on(SOLID)
    export_result(result, tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy") as found:
        assert (found.u.dims, found.title) == (("experiment", "z", "y", "x"), "Brunnen\nSüd")
        np.testing.assert_array_equal(found.u.sel(experiment=LABELS[1]), result.arrays["u"][1])
        np.testing.assert_array_equal(found.theta_samples.sel(sample=1), result.arrays["theta_samples"][1])
        np.testing.assert_array_equal(found.data_observed, result.arrays["data/observed"])
        assert found.data_experiment.values.tolist() == LABELS


def test_readings_go_to_csv_with_no_formula(tmp_path):
    result = result_on(FLAT)
    export_result(result, tmp_path / "out.csv", "readings")
    table = read_table(tmp_path / "out.csv", ("experiment", "x", "y", "observed"))
    assert table.columns["experiment"].tolist() == ["'=1+1", *LABELS[1:]]
    np.testing.assert_array_equal(table.columns["observed"], result.arrays["data/observed"])


def test_labels_that_become_alike_keep_their_own_columns(tmp_path):
    result = result_on(FLAT)
    result = replace(result, arrays={**result.arrays, "experiment": np.array(["a\tb", "a\nb", "c;=1"])})
    export_result(result, tmp_path / "out.csv", "u")
    header, first, *_ = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["x", "y", "u_a b", "u_a b_2", "u_c;'=1"]
    assert [float(cell) for cell in first[2:]] == result.arrays["u"][:, 0, 0].tolist()


def test_esri_takes_unequal_cells_and_keeps_a_value_of_minus_9999(tmp_path):
    grid = replace(FLAT, y=(0, 30))
    result = result_on(grid)
    result.theta[2, 2] = -9999
    result.theta[0, 0] = 9000
    with pytest.warns(InvsolveWarning, match="dx and dy"):
        export_result(result, tmp_path / "out.asc")
    np.testing.assert_array_equal(read_field_on(grid, FieldFile.named(tmp_path / "out.asc")).values, result.theta)


def test_without_theta_esri_takes_u_of_a_named_experiment(tmp_path):
    result = result_on(FLAT)
    result = replace(result, dimensions={"u": result.dimensions["u"]})
    with pytest.raises(InputError, match="--field u:LABEL"):
        export_result(result, tmp_path / "out.asc")
    export_result(result, tmp_path / "out.asc", "u:W 3")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "out.asc", skiprows=6)[::-1], result.arrays["u"][2])


@pytest.mark.parametrize(
    ("grid", "geometry"),
    [
        (SOLID, f"DIMENSIONS 5 4 3\nORIGIN 500000.0 5400000.0 -7.0\nSPACING 10.0 {1 / 3} 3.5\nCELL_DATA 24\n"),
        (NODES, "DIMENSIONS 4 4 1\nORIGIN 0.2 0.2 0.0\nSPACING 0.2 0.2 1.0\nPOINT_DATA 16\n"),
    ],
)
def test_legacy_vtk(tmp_path, grid, geometry):
    result = result_on(grid)
    export_result(result, tmp_path / "out.vtk")
    header, rest = (tmp_path / "out.vtk").read_bytes().split(b"SCALARS theta double 1\nLOOKUP_TABLE default\n")
    assert header.decode() == f"# vtk DataFile Version 3.0\nBrunnen Süd\nBINARY\nDATASET STRUCTURED_POINTS\n{geometry}"
    size = result.theta.size
    np.testing.assert_array_equal(np.frombuffer(rest, ">f8", size), result.theta.ravel())
    rest = rest[8 * size :].removeprefix(b"\nFIELD fields 5\n")
    for label, values in zip(LABELS, result.arrays["u"], strict=True):
        line, rest = rest.split(b"\n", 1)
        assert [unquote(word) for word in line.split()] == ["u_" + label.replace("\n", " "), "1", str(size), "double"]
        np.testing.assert_array_equal(np.frombuffer(rest, ">f8", size), values.ravel())
        rest = rest[8 * size + 1 :]


def test_xml_vtk(tmp_path):
    result = result_on(SOLID)
    export_result(result, tmp_path / "out.vti")
    image = ElementTree.parse(tmp_path / "out.vti").find("ImageData")
    assert (image.get("WholeExtent"), image.get("Origin")) == ("0 4 0 3 0 2", "500000.0 5400000.0 -7.0")
    arrays = {item.get("Name"): base64.b64decode(item.text) for item in image.find("Piece/CellData")}
    np.testing.assert_array_equal(np.frombuffer(arrays['u_Süd, "a"/<b> 50%'][8:], "<f8"), result.arrays["u"][1].ravel())


@pytest.mark.parametrize(
    ("name", "field", "message"),
    [
        ("out.xlsx", None, "end its name with one of"),
        ("out.asc", None, "this result is 3D"),
        ("out.csv", "kappa", "no field 'kappa': choose one of 'theta', 'u', 'theta_samples', 'readings'"),
        ("out.csv", "u:W4", "no experiment 'W4'"),
        ("out.vtk", "readings", "not point readings"),
    ],
)
def test_what_cannot_be_exported_writes_nothing(tmp_path, name, field, message):
    with pytest.raises(InputError, match=message):
        export_result(result_on(SOLID), tmp_path / name, field)
    assert not list(tmp_path.iterdir())


def test_an_auxiliary_model_has_nothing_to_export(tmp_path):
    result = replace(result_on(FLAT), dimensions={}, settings={}, summary={"model": "cubic"})
    with pytest.raises(InputError, match="cubic model has no fields on a grid"):
        export_result(result, tmp_path / "out.csv")


def test_the_command_exports_but_never_over_an_input(tmp_path, write, capsys):
    result, saved, heads = result_on(FLAT), tmp_path / "result.nc", write("the readings")
    result.save(saved)
    before, inspect = saved.read_bytes(), ["inspect", str(saved), "--json"]
    assert main([*inspect, "--export", str(tmp_path / "u.asc"), "--field", "u:=1+1"]) == 0
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "u.asc", skiprows=6)[::-1], result.arrays["u"][0])
    assert [main([*inspect, "--export", str(path)]) for path in (saved, heads)] == [2, 2]
    assert main([*inspect, "--plot", str(write("the readings", "heads.png"))]) == 2
    assert capsys.readouterr().err.count("would be lost") == 3
    assert (saved.read_bytes(), heads.read_text()) == (before, "the readings")
    assert main([*inspect, "--field", "u"]) == 2


EDGES = {"x": [5e5, 500008, 500012, 500013], "y": [0.0, 1, 4], "z": [-7.0, -1, 0]}


@pytest.fixture
def graded():
    return result_on(Grid(**{f"{axis}_edges": values for axis, values in EDGES.items()}))


def test_netcdf_bounds_each_graded_cell(tmp_path, graded):
    export_result(graded, tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy") as found:
        for axis, edges in EDGES.items():
            assert found[found[axis].bounds].values.tolist() == list(map(list, itertools.pairwise(edges)))
        assert found.x.values.tolist() == [500004, 500010, 500012.5]


def test_vtk_has_the_edges_of_a_graded_grid(tmp_path, graded):
    export_result(graded, tmp_path / "out.vtk")
    export_result(graded, tmp_path / "out.vtr")
    legacy, piece = (tmp_path / "out.vtk").read_bytes(), ElementTree.parse(tmp_path / "out.vtr").find("*/Piece")
    assert b"DATASET RECTILINEAR_GRID\nDIMENSIONS 4 3 3\n" in legacy and piece.get("Extent") == "0 3 0 2 0 2"
    for (axis, edges), item in zip(EDGES.items(), piece.find("Coordinates"), strict=True):
        _, rest = legacy.split(f"{axis.upper()}_COORDINATES {len(edges)} double\n".encode())
        assert np.frombuffer(rest, ">f8", len(edges)).tolist() == edges
        assert np.frombuffer(base64.b64decode(item.text)[8:], "<f8").tolist() == edges


def test_a_vtk_image_refuses_a_graded_grid(tmp_path, graded):
    with pytest.raises(InputError, match=r"graded: export it to \.vtr"):
        export_result(graded, tmp_path / "out.vti")


def test_a_graded_grid_is_resampled_for_a_gis(tmp_path):
    result = result_on(Grid(x_edges=EDGES["x"], y_edges=EDGES["y"]))
    with pytest.warns(InvsolveWarning, match="resampled to squares of 0.5"):
        export_result(result, tmp_path / "out.asc")
    pixels = Grid(nx=26, ny=8, x=(5e5, 500013), y=(0, 4))
    raster = read_field_on(pixels, FieldFile.named(tmp_path / "out.asc"), ["theta"])
    np.testing.assert_array_equal(raster.values, result.theta.repeat([2, 6], 0).repeat([16, 8, 2], 1))
    for found, expected in zip(raster.coordinates, pixels.coordinates, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-15)


def test_estimates_go_to_csv_and_netcdf(tmp_path):
    result = result_on(FLAT)
    result.summary["estimates"] = {"skin": {"value": 5.5, "low": None, "high": None}}
    result.summary["zones"] = {"storage": {"7": {"value": 0.25, "low": 0.125, "high": 0.5}}}
    export_result(result, tmp_path / "out.csv", "estimates")
    assert (tmp_path / "out.csv").read_text() == "name,zone,value,low,high\nskin,,5.5,,\nstorage,7,0.25,0.125,0.5\n"
    export_result(result, tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc", engine="scipy") as found:
        assert (found.estimate_name.values.tolist(), found.estimate_high[1]) == (["skin", "storage"], 0.5)
