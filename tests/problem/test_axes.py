"""What names and units say of a coordinate."""

import pytest

from invsolve.problem.axes import axis_called, says_degrees


def test_axes_are_known_in_any_letter_case():
    assert list(map(axis_called, ["Easting", "grid/LAT", "Depth", "time", 0])) == ["x", "y", "z", None, None]


@pytest.mark.parametrize(
    "said", [("Longitude",), ("dec_lat_va",), ("decimalLatitude",), ("x", "degrees_east"), ("y (°N)",), ("x_deg",)]
)
def test_degrees_are_told_by_name_or_by_unit(said):
    assert says_degrees(*said)


@pytest.mark.parametrize("said", [("x",), ("along",), ("lateral",), ("Longitude (m)",), ("lat", "metres")])
def test_lengths_are_not_taken_for_degrees(said):
    assert not says_degrees(*said)
