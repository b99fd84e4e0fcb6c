"""Outlines, zones and known fields from GeoJSON, against a plain loop."""

import json
from itertools import pairwise, product

import numpy as np
import pytest

from invsolve import load_problem
from invsolve.errors import InputError, InvsolveWarning
from invsolve.problem.boundary import Side
from invsolve.problem.problem import warnings_on_reading

pytestmark = pytest.mark.filterwarnings("error::invsolve.errors.InvsolveWarning")

EVEN = "nx = 20\nny = 16\nx = [0, 1000]\ny = [0, 800]\n"
SHORE = [[31, 42], [962, 13], [983, 611], [507, 402], [421, 793], [12, 688], [31, 42]]
LAKE = [[203, 211], [187, 477], [402, 303], [203, 211]]
ISLAND = [[702, 651], [903, 702], [721, 788], [702, 651]]
OUTLINE = {"type": "Polygon", "coordinates": [SHORE, LAKE]}


def box(west, south, east, north):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [ring]}


def feature(geometry, **properties):
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def layer(*features, crs=None):
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    return {"type": "FeatureCollection", "features": list(features)} | named


def enclosed(grid, *rings):
    """Whether a ray from each centre crosses the rings an odd number of times."""
    y, x = grid.coordinates[-2:]
    inside = np.zeros((len(y), len(x)), bool)
    for j, i, ring in product(range(len(y)), range(len(x)), rings):
        for (x0, y0), (x1, y1) in pairwise(ring):
            if (y0 > y[j]) != (y1 > y[j]) and x[i] < x0 + (y[j] - y0) * (x1 - x0) / (y1 - y0):
                inside[j, i] ^= True
    return np.broadcast_to(inside, grid.shape)


@pytest.fixture
def load(write):
    def load(content, text='active = "map.geojson"', grid=EVEN):
        write(json.dumps(content) if isinstance(content, dict) else content, "map.geojson")
        return load_problem(write(f"[grid]\n{grid}{text}", "site.toml"))

    return load


@pytest.fixture
def zones(load):
    def zones(*features, name="", grid=EVEN):
        text = f'[equation]\nsource = "unknown"\n[prior]\nzones = "map.geojson{name}"'
        return load(layer(*features), text, grid).prior.zones

    return zones


@pytest.mark.parametrize(
    "grid",
    [
        EVEN,
        EVEN + 'centering = "node"\n',
        EVEN + "nz = 2\nz = [0, 9]\n",
        f"x_edges = {(1000 * np.linspace(0, 1, 31) ** 1.5).tolist()}\nny = 16\ny = [0, 800]\n",
    ],
    ids=["cells", "nodes", "3D", "graded"],
)
def test_the_mask_is_that_of_a_plain_loop(load, grid):
    found = load({"type": "MultiPolygon", "coordinates": [[SHORE, LAKE], [ISLAND]]}, grid=grid).grid
    assert enclosed(found, LAKE).any() and enclosed(found, ISLAND).any()
    np.testing.assert_array_equal(found.active, enclosed(found, SHORE, LAKE, ISLAND))


SAME = {
    "feature": feature(OUTLINE) | {"properties": None},
    "collection": layer(feature(OUTLINE, id=None, name="Süd")) | {"name": "outline", "bbox": [0, 0, 1, 1]},
    "geometries": {"type": "GeometryCollection", "geometries": [OUTLINE]},
    "heights": {"type": "Polygon", "coordinates": [[[*point, 7.5] for point in ring] for ring in (SHORE, LAKE)]},
    "clockwise and open": {"type": "Polygon", "coordinates": [SHORE[:0:-1], LAKE[:-1]]},
    "closed lines": {"type": "MultiLineString", "coordinates": [LAKE, SHORE[:3], SHORE[2:]]},
    "a mark and returns": "\ufeff" + json.dumps(OUTLINE, indent=2).replace("\n", "\r\n"),
    "UTF-16": json.dumps(OUTLINE).encode("utf-16"),
    "a property": layer(feature(OUTLINE, Active=True), feature({"type": "Polygon", "coordinates": [ISLAND]}, Active=0)),
}


@pytest.mark.parametrize("form", SAME)
def test_other_ways_to_save_an_outline(load, form):
    grid = load(SAME[form]).grid
    np.testing.assert_array_equal(grid.active, enclosed(grid, SHORE, LAKE))


BOW = [[11, 13], [990, 790], [990, 13], [11, 790], [11, 13]]
WIDE = [[-300, 13], [990, 13], [990, 990], [-300, 13]]
LINE = {"type": "LineString", "coordinates": SHORE[:-1]}


@pytest.mark.parametrize(
    ("content", "rings", "message"),
    [
        (layer(feature(None), feature(OUTLINE), feature(LINE)), [SHORE, LAKE], "features 1, 3: left out what has no"),
        (layer(feature(OUTLINE), crs="EPSG:258320"), [SHORE, LAKE], "'EPSG:258320', is no known system"),
        ({"type": "Polygon", "coordinates": [BOW]}, [BOW], "feature 1: the rings cross"),
        ({"type": "LineString", "coordinates": WIDE}, [WIDE], "beyond the grid at xmin, ymax"),
        (layer(feature(OUTLINE), feature(box(1, 1, 5, 5))), [SHORE, LAKE], "feature 2: a polygon covers no cell"),
        ({"type": "MultiPolygon", "coordinates": [[LAKE], [SHORE]]}, [SHORE], "lies within another"),
        (OUTLINE | {"coordinates": [SHORE, *box(80, 80, 90, 600)["coordinates"]]}, [SHORE], "a hole covers no cell"),
    ],
)
def test_a_doubtful_outline_is_used_with_one_warning(load, content, rings, message):
    with pytest.warns(InvsolveWarning, match=message):
        problem = load(content)
    assert len(warnings_on_reading(problem)) == 1
    np.testing.assert_array_equal(problem.grid.active, enclosed(problem.grid, *rings))


IN_DEGREES = box(9.05, 48.5, 9.07, 48.52)


@pytest.mark.parametrize(
    ("content", "grid", "message"),
    [
        (box(2000, 0, 3000, 800), EVEN, r"spans x = \[2000, 3000\].*covers no cell's centre.*same origin"),
        (IN_DEGREES, EVEN, "longitude and latitude.*reproject"),
        (IN_DEGREES, EVEN + 'crs = "EPSG:25832"\n', "EPSG:4326.*EPSG:25832"),
        (IN_DEGREES, "cell = 50\n", "cell is 50.*longitude and latitude"),
        (OUTLINE, "cell = 5000\n", "cell is 5000: give it in the same units"),
        (OUTLINE, "cell = 0.0001\n", "use a coarser grid"),
        (OUTLINE, "", "with an outline of polygons, cell"),
        (LINE, EVEN, "no polygon and no closed line"),
        (layer(), EVEN, "no polygon"),
        ({"geometryType": "esriGeometryPolygon", "features": []}, EVEN, "JSON but not GeoJSON"),
        (json.dumps(OUTLINE)[:-9], EVEN, "not valid JSON"),
        (layer(feature(OUTLINE), feature(box(0, 0, float("nan"), 5))), EVEN, "feature 2: .* malformed"),
        ("1,1\n1,0\n", "cell = 50\n", "cell takes the extent from polygons"),
    ],
)
def test_an_outline_that_cannot_serve_is_refused(load, content, grid, message):
    with pytest.raises(InputError, match=message):
        load(content, grid=grid)


def test_small_coordinates_are_degrees_only_if_they_look_it(load):
    assert load(box(0.1, 0.1, 0.9, 0.6), grid="nx = 10\nny = 10\n").grid.active.sum() == 40
    for content, grid in ((IN_DEGREES, "cell = 0.005\n"), (box(20, 20, 30, 30), EVEN)):
        with pytest.warns(InvsolveWarning, match="seem to be in degrees"):
            assert load(content, grid=grid).grid.crs is None


@pytest.mark.parametrize("layers", ["", "z_edges = [0, 1, 5]\n"])
def test_a_cell_and_an_outline_make_a_grid_with_closed_sides(load, layers):
    problem = load(OUTLINE, 'active = "map.geojson"\n[boundary]\nxmin = { value = 3 }', f"cell = 50\n{layers}")
    grid = problem.grid
    assert (grid.shape[-2:], grid.x, grid.y, grid.nz) == ((16, 20), (-2.5, 997.5), (3, 803), 2 if layers else None)
    np.testing.assert_array_equal(grid.active, enclosed(grid, SHORE, LAKE))
    assert (problem.boundary.default, problem.boundary.xmin) == (Side(flux=0), Side(value=3))


WEST, MIDDLE, EAST = box(0, 0, 300, 800), box(300, 0, 500, 800), box(500, 0, 1000, 800)


def strips(*values):
    return np.tile(np.repeat(values, [6, 4, 10]), (16, 1))


def three(**columns):
    rows = [{name: column[row] for name, column in columns.items()} for row in range(3)]
    return [feature(geometry, **row) for geometry, row in zip((WEST, MIDDLE, EAST), rows, strict=True)]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"fid": [1, 2, 3], "ZONE": [7, 3, 7]}, ""),
        ({"Id": [0, 0, 0], "area": [2.4, 1.6, 4.0], "note": [None, "x", None], "class": [7.0, 3.0, 7.0]}, ""),
        ({"zone": [1, 2, 3], "unit": ["7", " 3", "7"]}, ":unit"),
    ],
)
def test_zones_keep_their_numbers(zones, columns, name):
    np.testing.assert_array_equal(zones(*three(**columns), name=name), strips(7, 3, 7))


@pytest.mark.parametrize(
    ("columns", "expected", "message"),
    [
        ({"rock": ["sand", "clay", "sand "]}, (1, 2, 1), "1 = 'sand', 2 = 'clay'"),
        ({}, (1, 2, 3), "each feature as a zone"),
        ({"fid": [4, 5, 6], "rock": ["sand", "clay", "sand"]}, (1, 2, 3), r"name a property \('fid', 'rock'\)"),
    ],
)
def test_zones_without_numbers_are_told_theirs(zones, columns, expected, message):
    with pytest.warns(InvsolveWarning, match=message):
        np.testing.assert_array_equal(zones(*three(**columns)), strips(*expected))


@pytest.mark.parametrize("order", [1, -1])
def test_a_lens_shows_on_its_background_in_either_order(zones, order):
    with pytest.warns(InvsolveWarning, match="features 1, 2: they overlap"):
        found = zones(*[feature(MIDDLE, zone=2), feature(box(-9, -9, 2000, 900), zone=1)][::order])
    np.testing.assert_array_equal(found, strips(1, 2, 1))


def test_nodes_on_a_shared_edge_are_neither_gaps_nor_overlaps(zones):
    found = zones(*three(zone=[1, 2, 3]), grid='nx = 9\nny = 3\nx = [0, 1000]\ny = [0, 800]\ncentering = "node"\n')
    assert found.tolist() == [[1, 1, 2, 2, 2, 3, 3, 3, 3]] * 3


@pytest.mark.parametrize(("lens", "rest"), [(5, 0), (0, -1)])
def test_cells_in_no_polygon_form_a_zone(zones, lens, rest):
    with pytest.warns(InvsolveWarning, match=f"256 active cell.* x = 25, y = 25.*number {rest};"):
        np.testing.assert_array_equal(zones(feature(MIDDLE, zone=lens)), strips(rest, lens, rest))


@pytest.mark.parametrize(
    ("columns", "name", "message"),
    [
        ({"zone": [1, None, 2]}, "", "feature 2: 'zone' is blank"),
        ({"zone": [1, 2, 2.5]}, "", "feature 3: 'zone' is '2.5'; make it a whole number"),
        ({"zone": [1, 2, 3]}, ":rock", "no property 'rock'.*'zone'"),
    ],
)
def test_unusable_labels_are_refused(zones, columns, name, message):
    with pytest.raises(InputError, match=message):
        zones(*three(**columns), name=name)


def test_one_layer_gives_an_outline_known_fields_and_a_further_prior(load, write):
    write("x,y,rate\n100,100,-1\n", "wells.csv")
    write("x,y,time,drawdown\n200,100,5,1\n", "heads.csv")
    text = """active = "map.geojson"
        [equation]
        coefficient = "map.geojson:T"
        storage = "unknown"
        wells = "wells.csv"
        [data]
        points = "heads.csv"
        [prior.storage]
        zones = "map.geojson"
    """
    content = layer(*three(T=[1e-3, "2.5e-4", 4], zone=[3, 1, 2])[:2])
    problem = load(content, text)
    np.testing.assert_array_equal(problem.grid.active, strips(True, True, False))
    np.testing.assert_array_equal(problem.equation.coefficient, strips(1e-3, 2.5e-4, np.nan))
    np.testing.assert_array_equal(problem.prior.storage.zones, strips(3, 1, np.nan))


def test_only_a_term_that_can_be_zero_may_leave_cells_out(load):
    content = layer(feature(MIDDLE, fid=1, rate=0.5))
    with pytest.warns(InvsolveWarning, match="the source is 0 there"):
        np.testing.assert_array_equal(
            load(content, '[equation]\nsource = "map.geojson"').equation.source, strips(0, 0.5, 0)
        )
    with pytest.raises(InputError, match=r"256 active cell.*each needs a coefficient"):
        load(content, '[equation]\ncoefficient = "map.geojson"')
    with pytest.raises(InputError, match="is JSON, which gives only"):
        load(content, '[data]\nfield = "map.geojson"')


def test_damaged_files_are_read_or_refused(write, fuzz):
    site = write(f'[grid]\n{EVEN}[equation]\nsource = "unknown"\n[prior]\nzones = "damaged"', "site.toml")
    content = json.dumps(layer(feature(OUTLINE, zone=1), feature(EAST, zone=2), crs="EPSG:25832")).encode()
    assert 0 < fuzz(content, lambda path: load_problem(site), 200) < 200
