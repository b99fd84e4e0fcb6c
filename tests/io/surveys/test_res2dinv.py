import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning
from tests.survey_files import factor

pytestmark = pytest.mark.filterwarnings("error")

WENNER = "Line|5|1|2|0|0|0 5 50|5 5 60|"  # five electrodes, 5 m apart
GENERAL = "Line|5|11|0|Type of measurement (0=app. resistivity,1=resistance)|"
ERRORS = "Error estimate for data present|Type of error estimate (0=same unit as data)|0|"
POLARISATION = "1|Chargeability|mV/V|0.1,1.0|"


def laid_out(array, a, n):
    """A, B, M and N from the leftmost."""
    return {
        1: (0, 3 * a, a, 2 * a),
        2: (0, None, a, None),
        3: (a, 0, a + n * a, 2 * a + n * a),
        4: (a, 0, 2 * a, 3 * a),
        5: (0, 2 * a, a, 3 * a),
        6: (0, None, n * a, n * a + a) if n > 0 else (a - n * a, None, a, 0),
        7: (0, 2 * n * a + a, n * a, n * a + a),
    }[array]


@pytest.mark.parametrize("by_midpoint", [0, 1])
@pytest.mark.parametrize("array", range(1, 8))
def test_random_index_based_surveys(read, rng, array, by_midpoint):
    rows, expected = [], []
    for _ in range(30):
        left, a = 0.75 * rng.integers(-5, 20), 0.75 * 3
        n = rng.integers(1, 9) / 3 * (rng.choice([-1, 1]) if array == 6 else 1)
        expected.append([np.nan if x is None else left + x for x in laid_out(array, a, n)])
        x = (left + np.nanmax(expected[-1])) / 2 if by_midpoint else left
        rows.append(f"{x:.2f},{a},{f'{n:.3f},' * (array in (3, 6, 7))}50|")
    survey = read(f"12|0.75|{array}|30|{by_midpoint}|0|{''.join(rows)}0,0,0,0,0")
    x = survey.electrodes[:, 0]
    np.testing.assert_allclose(np.append(x, np.nan)[survey.poles.T], expected, atol=0.01)
    assert np.diff(x).min() > 0.7 and (survey.flat_factors > 0).all()


@pytest.mark.parametrize(
    "text",
    [
        f"Line|5|1|Type of measurement (0=app. resistivity,1=resistance)|1|1|0|{POLARISATION}{ERRORS}0 5 4 17 0.2 3",
        f"{GENERAL}1|1|1|{POLARISATION}{ERRORS}4 0,0 15,0 5,0 10,0 4.0 0.2 17 3",
        f"{GENERAL}1|1|2|11|Chargeability|mV/V|2 0.01 0.02 0.04|{ERRORS}4 0 0 15 0 5 0 10 0 4 0.2 17 3 9 2",
        f"|5 spacing|11 general|0|1|1|1|0|{ERRORS}4 0 0 15 0 5 0 10 0 4 0.2",
    ],
)
def test_resistances_with_errors_and_polarisation(read, text):
    survey = read(text)
    assert (survey.rows["r"], survey.rows["err"]) == (4, 0.05) and survey.poles.T.tolist() == [[0, 3, 1, 2]]


def test_remote_electrodes_with_positions(read):
    remote = "Remote electrodes included|C2 remote electrode X, Y and Z location|-90,9,0|Exact Geometric factor used|"
    with pytest.warns(InvsolveWarning, match="line 6: took this remote electrode for infinitely far"):
        assert read(f"Line|1|6|{remote}1|0|0|0 1 2 50").electrodes[:, 0].tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("topography", "x"),
    [
        ("2|3|0 100|10 106|20 106|1|0|0", [0, 4, 8, 13, 18]),
        ("Topography in separate list|1|3|0,100|8,106|30,106|1|0,0,0", [0, 4, 8, 13, 18]),
        ("2|4|-5 97|0 100|10 106|20 106|2", [0, 4, 8, 13, 18]),
        ("1|3|0 100|10 106|20 106", [0, 5, 10, 15, 20]),
    ],
)
def test_sparse_heights_by_either_distance(read, topography, x):
    survey = read(WENNER + topography)
    np.testing.assert_allclose(survey.electrodes.T, [x, [0] * 5, [100, 103, 106, 106, 106]])
    np.testing.assert_allclose(survey.factors(None), 10 * np.pi)
    assert [x[2], 0, 106] in survey.topography.tolist()


def test_topography_with_its_own_origin(read):
    with pytest.warns(InvsolveWarning, match="moved the topography by -500 m"):
        assert read(WENNER + "2|2|500 100|520 112|1").electrodes[-1].tolist() == [16, 0, 112]


@pytest.mark.parametrize(
    ("header", "x", "k"),
    [
        ("1|2", [0, 4, 8, 13], 10 * np.pi),
        ("1|1", [0, 5, 10, 15], factor((0, 0), (15, 6), (5, 3), (10, 6))),
        ("Type of geometric factor (0=Horizontal distance,1=Linear distance)|0|1|1", [0, 5, 10, 15], 10 * np.pi),
    ],
)
def test_heights_in_the_rows(read, header, x, k):
    survey = read(f"{GENERAL}0|{header}|0|4 0 0 15 6 5 3 10 6 50")
    np.testing.assert_allclose(survey.electrodes.T, [x, [0] * 4, [0, 3, 6, 6]])
    assert survey.factors(None) == pytest.approx(k)


def test_horizontal_readings_under_taped_topography(read):
    survey = read(f"{GENERAL}0|1|1|0|4 0 0 12 0 4 0 8 0 50|2|2|0 0|15 9|1")
    np.testing.assert_allclose(survey.electrodes.T, [[0, 4, 8, 12], [0] * 4, [0, 3, 6, 9]])


def test_what_follows_the_topography_is_named(read):
    with pytest.warns(InvsolveWarning, match="line 10: '1' and all that follows it is not read"):
        read(WENNER + "0|1|R|24,0.7|28,2.3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WENNER.replace("5|1|", "5|12|"), "line 3: Res2DInv's type 12, cross-borehole, is not read"),
        (WENNER.replace("5|1|", "5|99|"), "line 3: 99 is none of Res2DInv's arrays"),
        (WENNER.replace("5|1|", "5|3|"), "line 7: 3 values, where .* dipole–dipole file make 4"),
        (WENNER.replace("2|0|", "2|2|"), "line 5: the type of x-location is 2; write 0 or 1"),
        (WENNER.replace("5 5", "5 -5"), "line 8: a must be positive"),
        (WENNER + "2|2|0 0|20 30|1", "line 12: the height changes by more than"),
        (WENNER + "2|2|20 0|0 3|1", "line 12: x is less than in the row above"),
        (WENNER + "2|3|0 0|20 3|1|0", "line 12: the rows end after 2 of the 3 points"),
        (WENNER + "2|2|0 0|20 3|3", "line 13: the first electrode is at point 3"),
        (GENERAL + "0|1|1|0|5 0 0 15 0 5 0 10 0 50", "line 10: .* write 2, 3 or 4"),
        (GENERAL + "0|1|2|0|4 0 0 15 0 5 9 10 0 50", "near x = 0: the height changes"),
        (GENERAL + "0|1|1|0|4 0 inf 15 0 5 0 10 0 50", "row 10: an electrode's height is absurd"),
        (GENERAL + "0|1", "line 7: the file ends before the type of x-location"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
