import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning

pytestmark = pytest.mark.filterwarnings("error")

LINE = "5|# x z|0 0|2 0|4 0|6 0|8 0|"
WENNER = "2|# a b m n rhoa|1 4 2 3 50|2 5 3 4 60|"


def test_a_file_without_headers(read):
    survey = read("4|0 7|2 7|4 7|6 7 # loose|1 # reading|# 1 2 3 4 9|1 4 2 3 50 0.02")
    assert survey.electrodes[-1].tolist() == [6, 0, 7]
    assert (survey.rows["rhoa"], survey.rows["err"], survey.rows.lines) == (50, 0.02, 8)


def test_other_names_units_and_orders(read):
    survey = read("4|#Z[cm] X[cm] of each|0 0|0 200|0 400|0 600|1|# P1 P2 C1 C2 U/mV I/mA err/% ip|2 3 1 4 -30 60 2 7")
    assert survey.electrodes[:, 0].tolist() == [0, 2, 4, 6] and survey.poles.T.tolist() == [[0, 3, 1, 2]]
    assert (survey.rows["r"], survey.rows["err"]) == (-0.5, 0.02)


def test_text_in_other_columns_and_an_error_with_a_sign(read):
    rows = read(LINE + "1|# a b m n time r err|2 5 3 4 2024-05-01T10:00 -4 -0.03").rows
    assert (rows["r"], rows["err"]) == (-4, 0.03)


def test_an_error_in_ohms(read):
    assert read(LINE + "1|# a b m n R err/Ohm|2 5 3 4 -4 0.2").rows["err"] == 0.05


def test_an_error_in_percent_is_named(read):
    with pytest.warns(InvsolveWarning, match="took err for percent"):
        assert read(LINE + "1|# a b m n r err|2 5 3 4 4 3").rows["err"] == 0.03


def test_errors_that_include_zero_are_the_scatter_of_stacks(read):
    rows = read(LINE + "2|# a b m n r err|1 4 2 3 4 0|2 5 3 4 4 0.001").rows
    assert "err" not in rows and rows["deviation"].tolist() == [0, 0.001]


def test_as_pygimli_saves_it(read):
    header = "2|# a b m n err i ip iperr k r rhoa u valid |"
    survey = read(LINE + header + "1 4 2 3 0 0 0 0 0 4 0 0 0|2 5 3 4 0 0 0 0 0 5 0 0 1|0")
    assert set(survey.rows) == {*"abmnr"} and survey.rows["r"] == 5
    assert survey.left_out == {"the file marks it as not valid": (10,)}
    scheme = read(LINE + header + "1 4 2 3 0 0 0 0 12.566 0 0 0 0|2 5 3 4 0 0 0 0 12.566 0 0 0 0|0")
    assert not scheme.has_values and len(scheme.rows.lines) == 2


@pytest.mark.parametrize(("names", "values"), [("k", "14"), ("r", "5"), ("u i", "10 2"), ("k r", "12.566 5")])
def test_the_factor_that_made_the_values_is_kept(read, names, values):
    assert read(LINE + f"1|# a b m n rhoa {names}|2 5 3 4 70 {values}").factors(None) == pytest.approx(14)


def test_sparse_heights_are_interpolated_and_the_flat_factors_kept(read):
    survey = read(LINE + WENNER + "3|# x h|-2 100|3 105|8 100")
    assert survey.electrodes[:, 2].tolist() == [102, 104, 104, 102, 100] and len(survey.topography) == 3
    np.testing.assert_allclose(survey.factors(None), 4 * np.pi)


@pytest.mark.parametrize("blank", ["0", "NA"])
def test_electrodes_without_a_height(read, blank):
    with pytest.warns(InvsolveWarning, match="3 electrodes have no height"):
        survey = read(f"5|# x z|0 100|2 {blank}|4 {blank}|6 {blank}|8 104|" + WENNER)
    assert survey.electrodes[:, 2].tolist() == [100, 101, 102, 103, 104]


def test_topography_that_stops_short_is_named(read):
    with pytest.warns(InvsolveWarning, match="only from x = 0 to 4"):
        assert read(LINE + WENNER + "2|0 1|4 3").electrodes[:, 2].tolist() == [1, 2, 3, 3, 3]


def test_topography_under_a_grid(read):
    survey = read("4|# x y|0 0|0 2|2 0|2 2|1|1 2 3 4 50|3|# x y z|-1 -1 7|9 -1 17|-1 9 12")
    np.testing.assert_allclose(survey.electrodes[:, 2], [8.5, 9.5, 10.5, 11.5])


def test_y_as_the_height(read):
    reading = "|1|1 2 3 4 50"
    assert read("4|# x y|0 9|2 8|4 9|6 7" + reading).electrodes[-1].tolist() == [6, 0, 7]
    assert read("4|# x y|0 50000|2 50001|4 50002|6 50003" + reading).electrodes[-1].tolist() == [6, 50003, 0]
    with pytest.warns(InvsolveWarning, match="took y for the height"):
        assert read("4|# x y z|0 -1 0|0 -2 0|2 -1 0|2 -2 0" + reading).electrodes[-1].tolist() == [2, 0, -2]


def test_zero_is_a_remote_electrode(read):
    assert read(LINE + "2|1 0 2 3 50|2 0 3 4 60").factors(None) == pytest.approx([8 * np.pi] * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINE + "2|0 3 1 2 50|1 4 2 3 60", "row 9: the electrodes seem to count from 0"),
        (LINE + "2|1 4 2 3 50|3 6 4 5 60", "row 10: b must be an electrode's number, from 1 to 5"),
        (LINE + "1|1.5 5 2 3 50", "row 9: a must be an electrode's number"),
        (LINE.replace("5", "6") + WENNER, "line 7: the rows end after 5 of the 6 electrodes that line 1"),
        (LINE.replace("5", "4") + WENNER, "line 7: this row is beyond the 4 electrodes"),
        (LINE + WENNER + "2|0 1", "line 13: the rows end after 1 of the 2 points"),
        (LINE + WENNER + "added later|1 2 3 4 5", "line 13: '1 2 3 4 5' stands in place of the count"),
        (LINE + WENNER.replace("50|", "50|rain|"), "line 11: 'rain' is among the 2 readings"),
        (LINE + WENNER.replace(" 60", ""), "line 11: 4 values, where the columns a b m n rhoa make 5"),
        (LINE + WENNER.replace("60", "6O"), "line 11: '6O' is not a number"),
        (LINE + WENNER.replace("rhoa", "res"), "none of 'res' is a value"),
        (LINE + WENNER.replace("rhoa", "u"), "u has no current"),
        (LINE + WENNER.replace("rhoa", "b"), "line 9: two columns are both b"),
        (LINE.replace("4 0", "4e9 0") + WENNER, "line 5: x is missing or is no position"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
