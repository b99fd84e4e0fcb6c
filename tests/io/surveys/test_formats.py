"""What holds for all four formats."""

import re

import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.surveys import is_survey_file, read_survey
from invsolve.problem.resistivity.errors import errors_of
from tests.survey_files import WRITERS, agi, random_survey, syscal

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "form", "electrodes", "readings", "column", "first", "line"),
    [
        ("gallery.dat", "unified format", 21, 116, "rhoa", 107.57, 26),
        ("slagdump.ohm", "unified format", 38, 222, "r", 1.18411, 47),
        ("bedrock.dat", "unified format", 64, 1223, "rhoa", 23.21, 69),
        ("gallery3d.dat", "unified format", 126, 753, "rhoa", 181.2, 131),
        ("crosshole2d.dat", "unified format", 144, 1256, "r", 65.31, 149),
        ("formats/res2dinv-wenner32.dat", "Res2DInv, Wenner", 101, 1648, "rhoa", 9.80, 7),
        ("formats/res2dinv-ga.dat", "Res2DInv, general array", 47, 540, "rhoa", 7366.8, 10),
        ("formats/res2dinv-dd.dat", "Res2DInv, dipole–dipole", 61, 591, "rhoa", 1264.93, 7),
        ("formats/syscal.csv", "Syscal CSV", 24, 344, "rhoa", 45.68, 2),
        ("formats/sting_2D_first500.stg", "AGI .stg", 32, 500, "rhoa", 111.083, 4),
    ],
)
def test_reference_files(cases, name, form, electrodes, readings, column, first, line):
    survey, description = read_survey(cases / "resistivity" / name)
    assert (description, len(survey.electrodes), len(survey.rows.lines)) == (form, electrodes, readings)
    assert survey.rows[column][0] == pytest.approx(first, 1e-5) and survey.rows.lines[0] == line
    assert not survey.left_out


def test_reference_signs_tapes_and_reciprocals(cases):
    def read(name):
        return read_survey(cases / "resistivity" / name)[0]

    assert (read("crosshole2d.dat").rows["r"] < 0).sum() == 608
    assert (read("formats/sting_2D_first500.stg").rows["rhoa"] < 0).sum() == 4
    for name, spacing in (("dd", 3), ("ga", 10)):
        steps = np.diff(read(f"formats/res2dinv-{name}.dat").electrodes, axis=0)
        np.testing.assert_allclose(np.linalg.norm(steps, axis=1), spacing)
    assert "reciprocal pairs" in errors_of(read("formats/syscal.csv")).source


def assert_same(found, survey):
    np.testing.assert_allclose(found.electrodes, survey.electrodes, atol=1e-9)
    np.testing.assert_array_equal(found.poles.T + 1, survey.poles)
    np.testing.assert_allclose(found.rows["rhoa"], survey.rhoa)
    np.testing.assert_allclose(found.factors(None), survey.factors, 1e-6)
    np.testing.assert_allclose(found.rows.get("err", found.rows.get("deviation")), survey.errors)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("form", WRITERS)
def test_random_surveys_come_back(read, form, seed):
    lines = 1 if form == "res2dinv" or seed % 3 else 3
    survey = random_survey(np.random.default_rng(seed), hills=lines == 1 and seed % 2, lines=lines)
    assert_same(read(WRITERS[form](survey)), survey)


def decimal_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize(
    "saved",
    [
        lambda writer, survey: writer(survey, "\t").replace("\n", "\t\t\r\n").encode("utf-16"),
        lambda writer, survey: writer(survey, ", ").replace("\n", "\n\n").upper(),
        lambda writer, survey: decimal_commas(writer(survey, ";")),
        lambda writer, survey: ("Messung am Hügel, Mai\n\n" + writer(survey, ",").lower()).encode("cp1252"),
    ],
)
def test_as_people_save_them(write, rng, form, saved):
    survey = random_survey(rng)
    assert_same(read_survey(write(saved(WRITERS[form], survey)))[0], survey)


@pytest.mark.parametrize("form", WRITERS)
def test_damaged_files_are_read_or_refused(fuzz, rng, form):
    def read(path):
        survey, _ = read_survey(path)
        errors = errors_of(survey).relative
        assert np.isfinite(survey.flat_factors).all() and (errors is None or (errors > 0).all())

    assert 30 < fuzz(WRITERS[form](random_survey(rng)).encode(), read, 250) < 240


@pytest.mark.parametrize("form", ["unified", "res2dinv", "agi"])
def test_short_and_long_files_are_refused_by_line(read, rng, form):
    text = WRITERS[form](survey := random_survey(rng))
    lines, last, count = text.split("\n"), read(text).rows.lines[-1], len(survey.rhoa)
    for short in (lines[: last - 1], lines[: last - 1] + lines[last:]):
        with pytest.raises(InputError, match=f"line {last - 1}: the rows end after {count - 1} of the {count} "):
            read("\n".join(short))
    with pytest.raises(InputError, match=f"line {last + 1}: this row is beyond the {count} "):
        read("\n".join(lines[:last] + lines[last - 1 :]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" ||", "is blank"),
        ("x,y,value|1,2,3", "does not begin as a resistivity survey does"),
        ("999999999999|# x z|0 0", "line 1: 999,999,999,999 electrodes are declared, and 1 to 2,000"),
        ("2|# x z|0 0|1 0|0|# a b m n r|0", "line 5: 0 readings are declared"),
        ("Line|1|1|5000000000|0|0|0 1 5", "line 4: 5,000,000,000 readings are declared"),
        ("SuperSting|Firmware 1 Records: 0|Unit: meter", "line 2: 0 records are declared"),
        ("Spa.1,Spa.2,Spa.3,Spa.4,Rho", "line 1: no rows"),
    ],
)
def test_files_without_a_survey(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_too_many_electrodes(read):
    with pytest.raises(InputError, match="over 2,000 places"):
        read("Line|1|1|600|0|0|" + "".join(f"{4 * n} 1 50|" for n in range(600)))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("problem.dat", "[grid]\nnx = 4\n", True),
        ("problem.csv", "grid.nx = 4\n", True),
        ("broken.dat", "[grid]\nnx = \n", True),
        ("broken.toml", "4\n# x z\n", True),
        ("broken", "nx = \n", True),
        ("broken.DAT", "nothing\n", False),
        ("empty.stg", "", False),
        ("line.txt", "4\n# x z\n0 0\n", False),
    ],
)
def test_a_problem_file_is_told_from_a_survey(write, name, content, expected):
    assert is_survey_file(write(content, name)) is not expected


def test_new_syscal_headers(read, rng):
    survey = random_survey(rng)
    assert_same(read(syscal(survey, new=True)), survey)


SYSCAL = "Spa.1,Spa.2,Spa.3,Spa.4,Rho,Vp,In|"


def test_positions_that_differ_by_rounding_are_one_electrode(read):
    survey = read(SYSCAL + "1,0,0.67,0.33,9,,|0.333,1.333,0.667,1,9,,|0.667,1.667,1,1.333,9,,|0,1,0.333,0.667,9,,")
    np.testing.assert_allclose(survey.electrodes[:, 0], np.arange(6) / 3, atol=1e-3)
    assert (survey.poles.T + 1).tolist() == [[4, 1, 3, 2], [2, 5, 3, 4], [3, 6, 4, 5], [1, 4, 2, 3]]


def test_a_wrong_spacing_is_named_and_the_resistance_kept(read):
    with pytest.warns(InvsolveWarning, match="factors are 5 times"):
        survey = read(SYSCAL + "0,3,1,2,62.832,200,100")
    assert survey.rows["rhoa"] / survey.factors(None) == pytest.approx(2)


def test_global_positions_are_named_unless_only_shifted(read):
    text = "xA (m),xB (m),xM (m),xN (m),Global xA (m),Rho (Ohm.m)|0,3,1,2,100,50|1,4,2,3,101,60|"
    assert read(text).electrodes[:, 0].tolist() == [0, 1, 2, 3, 4]
    with pytest.warns(InvsolveWarning, match="Global xA differs"):
        read(text + "0,3,1,2,102,70")


def test_a_far_electrode_is_remote(read):
    with pytest.warns(InvsolveWarning, match=r"took \(-500, 0, 0\) for infinitely far"):
        survey = read(SYSCAL + "".join(f"{x},-500,{x + 1},{x + 2},50,400,100|" for x in range(6)))
    assert len(survey.electrodes) == 8 and not survey.rows["b"].any()


def test_unusable_readings_are_counted(read):
    survey = read(SYSCAL + "0,3,1,2,-5,,|0,3,1,2,0,0,0|0,3,1,2,,,|0,3,3,2,5,,|0,2,1,9999999,5,,")
    assert survey.rows["rhoa"].tolist() == [-5]
    assert list(survey.left_out.values()) == [(3, 4), (5,), (6,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Spa.1,Spa.2,Spa.3,Rho|0,3,1,5", "no column Spa.4 or xN"),
        ("xA,xB,xM,xN,Vp|0,3,1,2,5", "no column Rho, nor Vp and In"),
        ("xA,xB,xM,xN,Vp (dB),In|0,3,1,2,5,5", "'dB' is no unit"),
        (SYSCAL + "0,3,1,2,50,8,1|1,4,2,3,5", "line 3: the file ends within this row"),
        (SYSCAL + "0,3,1,2,50,8,1|1,4,2,3,50,5,8,1|", "line 3: 8 cells under 7 headers"),
        (SYSCAL + "0,3,1,2,5,,|0,3,,2,5,,", "row 3: an electrode's position is missing"),
    ],
)
def test_syscal_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_feet_become_metres_and_only_resistances_are_kept(read, rng):
    survey = random_survey(rng)
    found = read(agi(survey, unit="feet"))
    np.testing.assert_allclose(found.electrodes, 0.3048 * survey.electrodes)
    np.testing.assert_allclose(found.apparent(found.flat_factors), 0.3048 * survey.rhoa)


def test_a_record_that_is_cut_short(read, rng):
    with pytest.raises(InputError, match=r"line \d+: the record ends before"):
        read(agi(random_survey(rng))[:-30])
