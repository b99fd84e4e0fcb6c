"""Tables with a code for no data in them, or pasted twice."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import Data, InputError, InvsolveWarning, Prior, fit
from invsolve.problem.warnings import about_the_problem
from tests.surveys import SIGMA, drawn, problem, rms


def with_one(value):
    return np.where(np.arange(144) == 9, value, drawn(0)[1])


@pytest.mark.parametrize("given", [{}, {"prior": Prior(), "sigma": None}], ids=["given", "chosen"])
@pytest.mark.parametrize("code", [-9999, 999999])
def test_a_code_for_no_data_is_named_and_does_huber_no_harm(code, given):
    clean = fit(problem(drawn(0)[1], **given), loss="huber", quiet=True)
    with pytest.warns(InvsolveWarning) as caught:
        result = fit(problem(with_one(code), **given), loss="huber", quiet=True)
    assert f"row 9: the value {code} lies far from the others" in str(caught[0].message)
    assert result.status == "converged"
    assert result.summary["sigma"] == pytest.approx(SIGMA, rel=0.25)
    assert rms(result.theta - drawn(0)[0]) < 1.15 * rms(clean.theta - drawn(0)[0])


def test_a_code_that_drowns_the_other_readings_is_refused():
    with pytest.raises(InputError, match="row 9: the value is so huge"):
        problem(with_one(1e30))


def test_a_few_heads_among_differences_are_not_suspected():
    survey, is_head = problem(drawn(0)[1]), np.arange(144) < 3
    references = dict.fromkeys(("x_ref", "y_ref"), np.where(is_head, np.nan, 0.4))
    points = {**survey.data.points, **references, "value": drawn(0)[1] + 1e5 * is_head}
    assert not list(about_the_problem(replace(survey, data=Data(points=points))))


def test_a_table_pasted_twice_is_named_and_leaves_the_noise_as_it_is():
    once = problem(drawn(0)[1], Prior(), None)
    twice = replace(once, data=Data(points={name: np.tile(values, 2) for name, values in once.data.points.items()}))
    with pytest.warns(InvsolveWarning, match="rows 144, .* repeats an earlier reading"):
        result = fit(twice, steps=40, quiet=True)
    assert result.status == "converged"
    assert result.summary["sigma"] == pytest.approx(SIGMA, rel=0.25)
