"""Exports of a resistivity survey's result."""

import base64
import csv
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray

from invsolve.errors import InvsolveWarning
from invsolve.io.export import export_result
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.problem.grid import Grid
from tests.plots.electrodes import HILL, SECTION, WENNER, X, area, line, result_of

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")
OBLIQUE = line(x=500000 + 0.6 * X, y=5400000 - 0.8 * X)


def sloping(x, depth):
    return 100 + x + 10 * depth


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("table", [line(), OBLIQUE])
@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_a_section_comes_back(tmp_path, table, name):
    result = result_of(table, resistivity=sloping)
    export_result(result, tmp_path / name)
    np.testing.assert_array_equal(
        read_field_on(SECTION, FieldFile.named(tmp_path / name), ["theta"]).values, result.theta
    )


def test_netcdf_has_elevations_readings_and_electrodes(tmp_path):
    export_result(result_of(line(), resistivity=sloping), tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc") as file:
        assert file.resistivity.dims == file.variance_reduction.dims == ("y", "x")
        assert (file.y.long_name, file.y.units, file.resistivity.units) == ("elevation", "m", "ohm m")
        cell = file.resistivity.sel(x=28.5, y=97, method="nearest")
        assert cell == pytest.approx(sloping(28.5, 100 - cell.y.item()), abs=0.1)
        np.testing.assert_array_equal(file.electrode_z, HILL)
        np.testing.assert_array_equal(np.transpose([file[f"data_{pole}"] for pole in "abmn"]), WENNER)


def test_csv_has_elevations_and_places_on_the_map(tmp_path):
    for field in ("resistivity", "electrodes", "readings"):
        export_result(result_of(OBLIQUE), tmp_path / f"{field}.csv", field)
    cell = {name: float(text) for name, text in rows(tmp_path / "resistivity.csv")[0].items()}
    place = {"x": -3.5, "y": SECTION.coordinates[0][0], "map_x": 499997.9, "map_y": 5400002.8}
    assert cell == pytest.approx(place | {"resistivity": 100}, abs=1e-6)
    last = {name: float(text) for name, text in rows(tmp_path / "electrodes.csv")[-1].items()}
    assert last == pytest.approx({"number": 16, "x": 500018, "y": 5399976, "z": HILL[-1], "along": 30}, abs=1e-6)
    assert list(rows(tmp_path / "readings.csv")[0])[:6] == ["a", "b", "m", "n", "observed", "predicted"]


def test_a_volume_keeps_the_coordinates_of_its_survey(tmp_path):
    grid = Grid(nx=3, ny=2, nz=2, x=(499998, 500016), y=(5399998, 5400010), z=(44, 53))
    export_result(result_of(area(), grid), tmp_path / "out.csv")
    assert list(rows(tmp_path / "out.csv")[0].items())[:3] == [
        ("x", "500001.0"),
        ("y", "5400001.0"),
        ("z", "46.25"),
    ]


def test_a_section_stands_upright_in_vtk(tmp_path):
    export_result(result_of(line()), tmp_path / "out.vtr")
    piece = ElementTree.parse(tmp_path / "out.vtr").find("*/Piece")
    assert (piece.get("Extent"), piece.find("CellData").get("Scalars")) == ("0 38 0 0 0 24", "resistivity")
    np.testing.assert_array_equal(
        np.frombuffer(base64.b64decode(piece.find("Coordinates")[2].text)[8:]), SECTION.y_edges
    )
    export_result(result_of(line(), Grid(nx=38, ny=10, x=(-4, 34), y=(85, 105))), tmp_path / "out.vti")
    image = ElementTree.parse(tmp_path / "out.vti").find("ImageData")
    assert (image.get("Origin"), image.get("Spacing")) == ("-4.0 0.0 85.0", "1.0 1.0 2.0")


def test_only_legacy_vtk_puts_an_oblique_section_on_the_map(tmp_path):
    export_result(result_of(OBLIQUE), tmp_path / "out.vtk")
    _, rest = (tmp_path / "out.vtk").read_bytes().split(b"STRUCTURED_GRID\nDIMENSIONS 39 1 25\nPOINTS 975 double\n")
    points = np.frombuffer(rest, ">f8", 3 * 975).reshape(25, 39, 3)
    np.testing.assert_allclose(points[-1, [4, 34]], [[500000, 5400000, 105], [500018, 5399976, 105]], atol=1e-6, rtol=0)
    with pytest.warns(InvsolveWarning, match="x along the line"):
        export_result(result_of(OBLIQUE), tmp_path / "out.vtr")


def test_esri_takes_the_resistivity(tmp_path):
    with pytest.warns(InvsolveWarning, match="resampled"):
        export_result(result_of(line()), tmp_path / "out.asc")
    assert set(np.loadtxt(tmp_path / "out.asc", skiprows=6).ravel()) == {100, -9999}
