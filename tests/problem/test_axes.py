"""What names and units say of a coordinate."""

import pytest

from invsolve.problem.axes import axis_called, says_degrees


def test_axes_are_known_in_any_letter_case():
    assert list(map(axis_called, ["Easting", "grid/LAT", "Depth", "time", 0])) == ["x", "y", "z", None, None]


def test_a_name_may_have_a_unit_a_suffix_or_a_plural():
    for pair in (
        "x_m y_m",
        "xt yt",
        "west_east_stag south_north",
        "cols rows",
        "Easting(km) utm_northing",
        "rlon rlat",
    ):
        assert list(map(axis_called, pair.split())) == ["x", "y"]
    assert not any(map(axis_called, ["flux_x", "xy", "x1", "year", "zone", "dim_0", "t"]))


@pytest.mark.parametrize(
    "said", [("Longitude",), ("dec_lat_va",), ("decimalLatitude",), ("x", "degrees_east"), ("y (°N)",), ("x_deg",)]
)
def test_degrees_are_told_by_name_or_by_unit(said):
    assert says_degrees(*said)


@pytest.mark.parametrize("header", ["x_wgs84", "LongDD", "longitud"])
def test_degrees_are_told_by_other_spellings(header):
    assert says_degrees(header)


@pytest.mark.parametrize("said", [("x",), ("along",), ("lateral",), ("Longitude (m)",), ("lat", "metres")])
def test_lengths_are_not_taken_for_degrees(said):
    assert not says_degrees(*said)
