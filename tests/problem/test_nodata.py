"""Codes for no data are named wherever they are, and sound extremes are not."""

import numpy as np
import pytest

from invsolve import Boundary, Data, Equation, Grid, InputError, InvsolveWarning, Problem, forward, predict, solve
from invsolve.problem.mistakes import about_the_input
from invsolve.workflow.inputs import check_for_fitting

GRID = Grid(nx=12, ny=10, x=(0, 120), y=(0, 100))
CODES = [-999, -999.99, float(np.float32(-999.99)), -999.25, -888, -99, 999, 9999, -32768, 65535]
RANDOM = np.random.default_rng(4)
PLACES = {"x": RANDOM.uniform(0, 120, 30), "y": RANDOM.uniform(0, 100, 30)}
HEADS, BUMPS = RANDOM.normal(310, 2, 30).round(2), RANDOM.normal(size=GRID.shape)
CELLS = np.isin(np.arange(120), [14, 15, 40]).reshape(GRID.shape)


def said(data=None, **equation):
    return list(about_the_input(Problem(grid=GRID, equation=Equation(**equation), data=data)))


@pytest.mark.parametrize("count", [1, 6, 27])
@pytest.mark.parametrize("code", [*CODES, 0, -1000, -12345])
@pytest.mark.parametrize("column", ["value", "baseline"])
def test_a_code_among_readings_is_named_however_many_rows_hold_it(column, code, count):
    columns = {"value": HEADS, column: np.where(np.arange(30) < count, code, HEADS)}
    (message,) = said(Data(points=PLACES | columns))
    rows = "row 0" if count == 1 else f"rows 0, 1, 2, 3, 4 and {count - 5} more"
    assert message.startswith(f"points, {rows}: the {column} {code:.7g} lies far")


@pytest.mark.parametrize("code", [99, 255, -127, -128, -273.15, -9.99, -6999, 7999])
def test_an_instruments_code_is_named_only_among_readings(code):
    for values in (HEADS - 260, HEADS + 310):
        (message,) = said(Data(points=PLACES | {"value": np.r_[code, values[1:]]}))
        assert f"row 0: the value {code} lies far" in message
    assert said(Data(field=np.where(CELLS, code, 40 + BUMPS)))
    assert not said(wells={"x": [5, 15, 25, 35], "y": 5, "rate": [code, 1, 2, 3]})


def test_several_codes_are_each_named():
    found = said(Data(points=PLACES | {"value": np.r_[-999, -888, -888, 9999, HEADS[4:]]}))
    starts = ["points, row 0: the value -999", "points, row 3: the value 9999", "points, rows 1, 2: the value -888"]
    assert sorted(message.partition(" lies")[0] for message in found) == starts


@pytest.mark.parametrize("code", [-999, -888, 1e20])
def test_a_code_in_another_table_is_named(code):
    places = {"x": [5, 25, 45], "y": 5}
    for key, column, others in (("wells", "rate", {}), ("fixed", "value", {}), ("leaks", "level", {"conductance": 1})):
        (message,) = said(**{key: places | others | {column: [-30, code, -30]}})
        assert message.startswith(f"{key}, row 1: the {column} {code:g} lies far")


@pytest.mark.parametrize("code", [code for code in CODES if code > -9999])
def test_a_code_in_a_field_is_named_with_its_cells(code):
    found = said(Data(field=np.where(CELLS, code, 310 + BUMPS)), source=np.where(CELLS, code, 1e-3))
    found += said(coefficient=np.where(CELLS, code, np.exp(BUMPS))) if code > 0 else []
    where = f"3 cells at index [1, 2], [1, 3], [3, 4]: the value {code:.7g} lies far"
    assert len(found) == 2 + (code > 0) and all(where in message for message in found)


@pytest.mark.parametrize("code", [-9999, -99999.9, 1e30, -3.4028235e38])
def test_the_plainest_codes_in_a_field_are_refused(code):
    with pytest.raises(InputError, match=r"field, 3 cells .* is a code for no data"):
        said(Data(field=np.where(CELLS, code, 310 + BUMPS)))
    with pytest.raises(InputError, match=r"source, 3 cells .* is a code for no data"):
        said(source=np.where(CELLS, code, 1e-3))


@pytest.mark.parametrize("strength", [-(32.0**3), 2e31])
def test_a_point_source_that_looks_like_a_code_is_not_refused(strength):
    (message,) = said(source=CELLS * strength)
    assert "lies far" in message


@pytest.mark.parametrize("code", [1e20, -3.4028235e38, np.inf])
def test_data_that_a_code_would_drown_is_refused(code):
    with pytest.raises(InputError, match="117 cells at index"):
        said(Data(field=np.where(CELLS, 310 + BUMPS, code)))
    with pytest.raises(InputError, match="and 20 more"):
        Data(points=PLACES | {"value": np.where(np.arange(30) < 25, code, HEADS)})


def test_a_code_in_a_mask_is_not_taken_for_active():
    with pytest.raises(InputError, match=r"3 cells .* -9999 looks like a code"):
        Grid(nx=12, ny=10, active=np.where(CELLS, -9999, 1))
    with pytest.warns(InvsolveWarning, match="3 cells .* 11111 .* counts as active"):
        assert Grid(nx=12, ny=10, active=np.where(CELLS, 11111, 1)).active.all()


@pytest.mark.parametrize("peak", [-20.0, -7.35])
@pytest.mark.parametrize("times", [1, 3])
def test_a_drawdown_beside_a_well_may_be_round_or_repeat(peak, times):
    values = np.tile([peak, -0.12, -0.07, -0.02, 0, 0], times)
    for scale in (1, 1234)[:times]:
        assert not said(Data(points={key: at[: len(values)] for key, at in PLACES.items()} | {"value": scale * values}))


@pytest.mark.filterwarnings("error")
def test_inactive_cells_may_hold_anything():
    def solved(filling):
        kappa, source, observed = (np.where(CELLS, filling, field) for field in (np.exp(BUMPS), BUMPS, 3 + BUMPS))
        equation, grid = Equation(coefficient=kappa, source=source), Grid(nx=12, ny=10, active=~CELLS)
        boundary = Boundary(default={"value": 3.0})
        result = forward(Problem(grid=grid, equation=equation, boundary=boundary, data=Data(field=observed)))
        return result.arrays["u"], result.summary["rms"]

    for filling in (-999, 1e30, -np.inf):
        np.testing.assert_equal(solved(filling), solved(1.0))


def test_a_fit_looks_only_at_active_cells():
    grid, data = Grid(nx=12, ny=10, active=~CELLS), Data(field=np.where(CELLS, 1e30, BUMPS))
    check_for_fitting(Problem(grid=grid, equation=Equation(source="unknown"), data=data), "float32")


def test_a_code_in_a_field_that_is_an_argument_is_named():
    problem, coded = Problem(grid=GRID, equation=Equation(source="unknown")), np.where(CELLS, -999, BUMPS)
    for run, given in ((forward, {"theta": coded}), (predict, {"source": coded}), (solve, {})):
        with pytest.warns(InvsolveWarning, match="3 cells .* -999 lies far"):
            run(problem if given else coded, **given, backend="jax")


@pytest.mark.parametrize(("side", "count"), [(9997, 0), (30, 1)])
def test_a_fixed_value_is_judged_beside_those_of_the_sides(side, count):
    equation, boundary = Equation(fixed={"x": 5, "y": 5, "value": 9999}), Boundary(default={"value": side})
    assert len(about_the_input(Problem(grid=GRID, equation=equation, boundary=boundary))) == count


def test_sound_extremes_are_not_suspected():
    for strength in (1, -1000, 1e4, 1 / 0.03**2, 1 / 0.1**3, 32768, 1e12):
        assert not said(source=CELLS * strength)
    assert not said(source=np.where(CELLS, -500, 1e-4))
    for contrast in (1e-12, 1e3, 1e12):
        assert not said(coefficient=np.where(CELLS, contrast, 1.0))
        assert not said(coefficient=np.where(CELLS, contrast, 1.0) * np.exp(BUMPS))
    assert not said(fixed={"x": [5, 15, 25, 35, 45, 55], "y": 5, "value": [80, 80, 80, 50, 50.1, 50.3]})
    assert not said(wells={"x": [5, 15, 25, 35], "y": 5, "rate": [-300, -301, -302, 903]})
    random = np.random.default_rng(1)
    for _ in range(100):
        decades = 10 ** random.uniform(-6, 1, 30)
        near_a_well = (100 - np.r_[9, random.uniform(0, 0.1, 29)] * random.uniform(0.5, 1)).round(3)
        leaky = np.r_[random.uniform(2, 9), 10 ** random.uniform(-6, -3, 29)]
        for values in (leaky, 50 - leaky, decades, decades.round(3), decades * random.choice([-1, 1], 30), near_a_well):
            assert not said(Data(points=PLACES | {"value": values}))
