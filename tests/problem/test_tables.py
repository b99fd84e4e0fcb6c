"""Units that disagree between tables, degrees, and columns that are not used."""

import numpy as np
import pandas
import pytest

from invsolve import Data, Equation, Grid, InputError, InvsolveWarning, Problem, forward, load_problem, predict
from invsolve.cli.summary import describe
from invsolve.problem.mistakes import about_the_input
from invsolve.report.description import describe_problem

PROBLEM = """\
[grid]
nx = 6
ny = 4
x = [0, 60]
y = [0, 40]
[equation]
wells = "wells.csv"
fixed = "fixed.csv"
leaks = "leaks.csv"
[data]
points = "points.csv"
"""
TABLES = {
    "wells": {"x": 25, "y": 15, "rate": -2},
    "fixed": {"x": 55, "y": 5, "value": 4},
    "leaks": {"x": 35, "y": 5, "conductance": 2, "level": 4},
    "points": {"x": 12, "y": 8, "value": 4.5, "sigma": 0.1},
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`units` is such as "wells.rate L/s; leaks.level m", and `extra` has more columns for a table."""
    monkeypatch.chdir(tmp_path)

    def loaded(units="", **extra):
        unit = dict(each.split(maxsplit=1) for each in units.split(";") if each)
        for key, row in TABLES.items():
            row = {f"{name} ({u})" if (u := unit.get(f"{key}.{name}")) else name: cell for name, cell in row.items()}
            pandas.DataFrame([row | extra.get(key, {})]).to_csv(f"{key}.csv", index=False)
        (tmp_path / "p.toml").write_text(PROBLEM)
        return load_problem("p.toml")

    return loaded


@pytest.mark.parametrize(
    ("units", "of_what"),
    [
        ("wells.rate L/s; leaks.conductance m2/d", " of time"),
        ("wells.rate m³ h⁻¹; leaks.conductance m^2/day", " of time"),
        ("wells.rate gpm; leaks.conductance gpd/ft", " of time"),
        ("leaks.level m a.s.l.; points.value feet", " of u"),
        ("fixed.value °F; points.value degC", " of u"),
        *((f"wells.rate {unit}; leaks.conductance m2/d", " of time") for unit in ("m3/hrs", "m3/wk", "cumecs")),
        *((f"fixed.value m; points.value {unit}", " of u") for unit in ("ftamsl", "US ft", "cmH2O", "dbar")),
        ("fixed.value K; points.value °C", " of u"),
        ("fixed.value V; points.sigma mV", " of u"),
        ("fixed.value m; points.value kPa", " of u"),
        ("wells.rate ft3/d; leaks.conductance m2/d", " of length"),
        ("wells.rate L/s; leaks.conductance m2/s", " of length"),
        ("points.value cm; wells.rate m3/d", " of length"),
        ("wells.x km; leaks.conductance m2/d", " of length"),
        ("points.value m; points.sigma %", ""),
    ],
)
def test_two_columns_whose_units_differ_are_named(load, units, of_what):
    (message,) = about_the_input(load(units))
    assert message.startswith(f"the units{of_what} differ")
    for column, unit in (each.split(maxsplit=1) for each in units.split(";")):
        key, name = column.split(".")
        assert f"{name} in {key}.csv is in {unit!r}" in message


@pytest.mark.parametrize(
    "units",
    [
        "wells.x m; wells.rate m³/day; leaks.conductance m2 d-1; leaks.level mAOD; points.value metres a.s.l.",
        "wells.x ft; wells.rate cfs; leaks.conductance ft2/s; points.value feet",
        "wells.x m; wells.rate L/s; leaks.conductance L/s/m; leaks.level m",
        "wells.x mm; wells.rate W; leaks.conductance W/K; fixed.value °C; points.value degrees Celsius",
        "wells.rate A; leaks.conductance S; fixed.value volts; points.value V",
        "points.value °C; points.sigma K",
        "fixed.value mH2O; points.value m",
        "points.x km; points.value m; leaks.level m",
        "leaks.level river; points.value observed",
    ],
)
def test_one_set_of_units_may_be_spelt_in_many_ways(load, units):
    assert not list(about_the_input(load(units)))


@pytest.mark.parametrize("units", ["wells.x m; wells.y km", "wells.x m; fixed.y ft", "points.value m; points.sigma cm"])
def test_lengths_that_cannot_be_right_are_refused(load, units):
    with pytest.raises(InputError, match="the units differ"):
        load(units)


def test_a_converted_column_that_kept_its_name_is_not_refused():
    frame = pandas.DataFrame({"head (m)": [4.0], "error (cm)": [2.0]})
    data = Data(points={"x": 0.5, "y": 0.5, "value": frame["head (m)"], "sigma": frame["error (cm)"] / 100})
    (message,) = about_the_input(Problem(grid=Grid(nx=4, ny=4), data=data))
    assert "units of u differ" in message


def test_degrees_are_told_by_a_unit_or_by_the_name_of_a_column(load):
    (message,) = about_the_input(load("leaks.x °E; leaks.y °N"))
    assert message.startswith("leaks.csv") and "projected" in message
    frame = pandas.DataFrame({"Longitude": [0.5], "Latitude": [0.5]})
    data = Data(points={"x": frame.Longitude, "y": frame.Latitude})
    (message,) = about_the_input(Problem(grid=Grid(nx=4, ny=4), data=data))
    assert message.startswith("points") and "projected" in message


UNUSED = [
    ("points", {"Weight": 50}, "give sigma"),
    ("points", {"time (h)": 2}, "steady"),
    ("points", {"Date": "2020-05-01"}, "steady"),
    ("points", {"quality": "poor"}, "every row counts"),
    ("wells", {"diameter": 0.1}, "takes no account"),
    ("wells", {"casing_radius": 0.1}, "takes no account"),
    ("wells", {"start": 60}, "give storage"),
    *(("wells", {header: 3}, "takes no account") for header in ("2020", "drawdown at well", "error_code")),
    ("fixed", {"experiment": "A"}, "every experiment"),
    ("leaks", {"bottom": 3}, "takes no account"),
]


@pytest.mark.parametrize(("key", "extra", "advice"), UNUSED)
def test_a_column_that_is_not_used_is_named_in_files_and_in_frames(load, key, extra, advice):
    frame = pandas.DataFrame([TABLES[key] | extra])
    given = {"data": Data(points=frame)} if key == "points" else {"equation": Equation(**{key: frame})}
    for problem in (load(**{key: extra}), Problem(grid=Grid(nx=6, ny=4, x=(0, 60), y=(0, 40)), **given)):
        (message,) = about_the_input(problem)
        assert message.startswith(key) and f"{next(iter(extra))!r} is not used" in message and advice in message


@pytest.mark.parametrize(
    ("header", "advice"),
    [("basline", "if it is baseline"), ("Test ID", None), ("Test", "if it is experiment"), ("z", "2D")],
)
def test_a_column_that_may_be_meant_as_another_is_named(load, header, advice):
    found = list(about_the_input(load(points={header: 1})))
    assert len(found) == bool(advice) and all(advice in message for message in found)


def test_a_misspelt_key_of_a_dict_is_refused():
    with pytest.raises(InputError, match="did you mean 'sigma'"):
        Data(points={"x": 0.5, "y": 0.5, "value": 1.0, "sigam": 0.1})


@pytest.mark.filterwarnings("error")
def test_labels_are_listed_without_a_warning(load):
    labels = {"WellID": 7, "label": "P7", "Read by": "A. Lind", "elevation": 31.2}
    problem = load(points=labels)
    assert ("not used", "in points.csv: 'WellID', 'label', 'Read by', 'elevation'") in describe_problem(problem)
    assert "in points: 'WellID', 'label', 'Read by'" in describe(forward(problem, backend="jax").summary)


def test_predict_warns_as_forward_does(load):
    problem = load("fixed.value m; points.value ft", wells={"time": 1})
    with pytest.warns(InvsolveWarning) as caught:
        predicted, result = predict(problem, backend="jax"), forward(problem, backend="jax")
    assert [str(each.message) for each in caught] == 2 * result.summary["warnings"] and len(caught) == 4
    np.testing.assert_allclose(predicted, result.arrays["data/predicted"])


def test_a_result_keeps_what_was_said_while_a_file_was_read(load, tmp_path):
    load()
    with (tmp_path / "wells.csv").open("a") as file:
        file.write("Measured in May\n")
    with pytest.warns(InvsolveWarning, match="took this for a note") as caught:
        result = forward("p.toml", backend="jax")
    assert result.summary["warnings"] == [str(each.message) for each in caught] and len(caught) == 1
