from contextlib import nullcontext

import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.fields import FieldFile, read_field_on, read_raster
from invsolve.problem.grid import Grid

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "1.5,2,1300.5,-4\n0.001,NaN,8.5,9\n11,12,13.25,14\n"
VALUES = [[1.5, 2, 1300.5, -4], [0.001, np.nan, 8.5, 9], [11, 12, 13.25, 14]]
GRID = Grid(nx=4, ny=3, x=(0, 40), y=(100, 106))
ESRI = "ncols 4\nnrows 3\nxllcorner 0\nyllcorner 100\ndx 10\ndy 2\nNODATA_value -1\n"
ESRI += "11 12 13.25 14\n0.001 -1 8.5 9\n1.5 2 1300.5 -4\n"
POINTS = "".join(f"{5 + 10 * i},{101 + 2 * j},{VALUES[j][i]}\n" for i in range(4) for j in (2, 1, 0))

SAME = {
    "clean": CLEAN,
    "spaces": CLEAN.replace(",", "  "),
    "tabs, grouped by spaces": CLEAN.replace(",", "\t").replace("1300", "1 300"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "title and header": "Heads by x and y\n# in metres\na,b,c,d\n" + CLEAN,
    "title set apart": "Heads,,,\n,,,\n" + CLEAN,
    "blank gap": CLEAN.replace("NaN", ""),
    "padding": CLEAN.replace("\n", ",\n") + ",,,,\n",
    "coordinates round it": "y\\x,5,15,25,35\n105,11,12,13.25,14\n103,0.001,,8.5,9\n101,1.5,2,1300.5,-4\n",
    "points": "x,y,head\n" + POINTS,
    "points under a rule": "x,y,head\n-,-,-\n" + POINTS,
    "points as xyz": "X (m),Y (m),Z\n" + POINTS,
    "ESRI": ESRI,
    "ESRI by centres": ESRI.upper().replace("XLLCORNER 0", "XLLCENTER 5").replace("YLLCORNER 100", "YLLCENTER 101"),
    "ESRI decimal commas": ESRI.replace(".", ",").replace("\n", "\r\n"),
    "ESRI wrapped": ESRI.replace("13.25 ", "13.25\n").replace("9\n", "9 "),
    "ESRI default no-data": ESRI.replace("NODATA_value -1\n", "").replace("-1", "-9999"),
    "ESRI rounded no-data": ESRI.replace("value -1", "value -3.4028234663853e+38").replace("-1", "-3.402823e+38"),
    "ESRI no-data to two digits": ESRI.replace("value -1", "value -3.4028234663853e+38").replace("-1", "-3.4e+38"),
    "ESRI no-data through float32": ESRI.replace("value -1", "value -9999.900390625").replace("-1", "-9999.9"),
}


def on_grid(path):
    return read_field_on(GRID, FieldFile.named(path))


@pytest.mark.parametrize("form", SAME)
def test_a_grid_reads_the_same_however_it_was_saved(write, form):
    np.testing.assert_array_equal(on_grid(write(SAME[form])).values, VALUES)


@pytest.mark.parametrize(
    ("projection", "in_degrees"),
    [
        ('GEOGCS["GCS_WGS_1984",UNIT["Degree",0.0174532925199433]]', True),
        ("Projection    GEOGRAPHIC\nUnits DD", True),
        ('PROJCS["WGS_1984_UTM_Zone_32N",GEOGCS["GCS_WGS_1984"],UNIT["Meter",1.0]]', False),
    ],
)
def test_a_projection_file_tells_degrees(write, projection, in_degrees):
    write(projection, "input.prj")
    with pytest.warns(InvsolveWarning, match="degrees") if in_degrees else nullcontext():
        on_grid(write(ESRI))


def test_a_list_of_points_in_degrees_gets_a_warning(write):
    with pytest.warns(InvsolveWarning, match="degrees"):
        read_raster(FieldFile.named(write("x (deg),y (deg),k\n8,50,1\n9,50,2\n8,51,3\n9,51,4\n")))


def test_the_index_and_header_of_pandas_are_dropped_with_a_warning(write):
    text = ",0,1,2,3\n" + "".join(f"{index},{line}\n" for index, line in enumerate(CLEAN.splitlines()))
    with pytest.warns(InvsolveWarning, match="first line and column for labels"):
        np.testing.assert_array_equal(on_grid(write(text)).values, VALUES)


def test_a_first_row_that_counts_is_data_if_the_grid_needs_it(write):
    assert on_grid(write("1,2,3,4\n" * 3)).values.tolist() == [[1, 2, 3, 4]] * 3


def test_an_empty_row_under_a_title_is_a_gap_only_if_the_grid_needs_it(write):
    path = write(SAME["title set apart"])
    np.testing.assert_array_equal(read_raster(FieldFile.named(path)).values, VALUES)
    np.testing.assert_array_equal(read_field_on(Grid(nx=4, ny=4), FieldFile.named(path)).values[1:], VALUES)


def test_without_a_grid_an_empty_column_is_in_doubt(write):
    with pytest.raises(InputError, match="column 5 is empty"):
        read_raster(FieldFile.named(write(CLEAN.replace("\n", ",\n"))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("8.5,", ""), "line 2: 3 values, where the other lines have 4"),
        (CLEAN.replace("8.5", "dry"), "line 2, value 3: 'dry' is not a number"),
        ("1,250;2;3;4\n" * 3, "line 1, value 1: '1,250' is ambiguous"),
        ("only words\n", "no grid of numbers"),
        ("x,y,head\n" + POINTS.partition("\n")[2], "11 points that do not fill a grid"),
        ("x,y\n1,2\n", "add a column of values"),
        ("x,y,a,b\n1,2,3,4\n", "columns 'a', 'b': name one"),
        (ESRI.removesuffix(" -4\n"), "declares 3 rows of 4 values, but holds 11"),
        (ESRI.replace("ncols 4\nnrows 3", "ncols 3\nnrows 4"), "transposed from its header"),
        (ESRI.replace("dy 2\n", ""), "one positive number for cellsize or dy"),
        (ESRI.replace("dy 2", "dy 2\nrotation 30"), "line 7: 'rotation 30' does not belong"),
        (ESRI.replace("8.5", "x"), "line 9: 'x' is not a number"),
        (ESRI.replace("ncols 4", "ncols 4000000000"), "the limit is"),
    ],
)
def test_bad_grids_are_refused_with_the_place(write, content, message):
    with pytest.raises(InputError, match=message):
        on_grid(write(content))


@pytest.mark.parametrize("form", ["title and header", "coordinates round it", "points", "padding", "ESRI"])
def test_damaged_grids_are_read_or_refused(fuzz, form):
    assert 0 < fuzz(SAME[form].encode(), on_grid, 100) < 100
