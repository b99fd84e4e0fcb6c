import numpy as np
import pytest

from invsolve.problem.resistivity.errors import errors_of
from invsolve.problem.resistivity.survey import checked, from_columns
from tests.survey_files import factor

NORMAL = np.array([(a, a + 1, a + 1 + n, a + 2 + n) for n in range(1, 13) for a in range(1, 79 - n)])
BOTH_WAYS = np.concatenate([NORMAL, NORMAL[:, [3, 2, 0, 1]]])  # the second half have the other sign
RESISTANCES = np.array([100 / factor(*poles) for poles in BOTH_WAYS])


def errors(poles, **columns):
    return errors_of(
        checked(from_columns({"x": np.arange(80.0), **dict(zip("abmn", poles.T, strict=True)), **columns}))
    )


def test_a_file_that_says_nothing():
    assert errors(NORMAL, rhoa=50).relative is None
    assert errors(BOTH_WAYS).relative is None
    assert errors(np.concatenate([NORMAL, NORMAL, NORMAL[:9, ::-1]]), rhoa=50).relative is None


def test_a_files_own_errors_are_kept():
    assert (errors(NORMAL, rhoa=50, err=0.002, deviation=0.05).relative == 0.002).all()


def test_the_scatter_of_stacks_has_a_floor():
    assert errors(NORMAL[:3], rhoa=50, deviation=[0, np.nan, 0.0075]).relative == pytest.approx([0.01, 0.01, 0.0125])


@pytest.mark.parametrize("column", ["r", "rhoa"])
def test_reciprocals_give_the_noise_despite_bad_readings(rng, column):
    noise = np.hypot(0.02, 0.002 / RESISTANCES)
    values = (RESISTANCES if column == "r" else 100) * (1 + noise * rng.normal(size=len(noise)))
    bad = rng.choice(len(NORMAL), 20, replace=False)
    values[bad] *= 4
    found = errors(BOTH_WAYS, **{column: values})
    ratios = found.relative / np.hypot(noise, 0.01)
    assert noise.max() > 5 * noise.min() and np.abs(np.quantile(ratios, [0.05, 0.9]) - 1).max() < 0.2
    assert found.relative[[bad, bad + len(NORMAL)]].min() > 0.6
    assert found.source.startswith(f"from {len(NORMAL)} reciprocal pairs")


def test_the_larger_of_stated_and_reciprocal_errors(rng):
    stated = np.resize([0.001, 0.3], len(BOTH_WAYS))
    found = errors(BOTH_WAYS, rhoa=100 + 5 * rng.normal(size=len(stated)), err=stated).relative
    assert (found[1::2] == 0.3).all() and np.median(found[::2]) == pytest.approx(0.051, 0.1)


def test_reciprocals_that_agree_exactly():
    assert errors(BOTH_WAYS, r=RESISTANCES).relative == pytest.approx(0.01)
