"""What a pumping test's files may say, and what is said of their mistakes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import exp1

from invsolve import Boundary, Data, Equation, Grid, InputError, Prior, Problem, load_problem
from invsolve.problem.clocks import error_clock
from invsolve.problem.data import quantity
from invsolve.problem.mistakes import about_the_input, about_the_signs
from invsolve.problem.problem import mesh_of, points_of, priors_of, schedule, setup
from invsolve.problem.warnings import about_the_problem
from invsolve.report.description import describe_problem, needed_bytes
from tests.aquifers import lone_well
from tests.edits import under, write_edited

FILES = {
    "p.toml": """\
[equation]
coefficient = "unknown"
storage = "unknown"
wells = "wells.csv"
[data]
points = "levels.csv"
[prior]
kind = "uniform"
""",
    "wells.csv": "name,x,y,rate,start,stop,radius\nPW,0,0,-0.01,,600,0.1\nPW,0,0,-0.02,600,,\n",
    "levels.csv": "name,x,y,time,drawdown\nP1,30,0,60,0.1\nP1,30,0,600,0.4\nP1,30,0,900,0.7\nP2,0,20,900,0.8\n",
    "zones.csv": "1,1,2\n1,7,2\n",
    "field.csv": "1,2,3\n4,-5,6\n",
}
GRADED = "p.toml", "[equation]", "[grid]\nx_edges = [-40, -5, 5, 60]\ny_edges = [-10, 10, 50]\n[equation]"
FAR = "p.toml", "[data]", '[boundary]\ndefault = "far"\n[data]'
STEADY = "p.toml", 'storage = "unknown"\n', ""
CASING = "wells.csv", "radius", "casing_radius"


def ahead(text):
    return "p.toml", "[equation]", f"{text}\n[equation]"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loaded(*edits):
        write_edited(FILES, *edits)
        return load_problem("p.toml")

    return loaded


def test_blanks_take_their_defaults(load):
    problem = load()
    assert [each.tolist() for each in schedule(problem)] == [[0, 600], [600, np.inf], [60, 600, 900, 900]]
    assert problem.equation.wells["radius"].tolist() == [0.1, 0.1] and not list(about_the_problem(problem))


def test_steps_that_meet_but_for_rounding_do_not_overlap(load):
    assert schedule(load(("wells.csv", ",,600", ",,600.0000000000001"))).stop[0] > 600


def test_the_clock_of_a_shared_error_restarts_at_large_changes_alone():
    times = np.array([0, 10, 100, 110, 1000, 1010, 1030, 2000])

    def clock(*periods):
        return error_clock(lone_well([9], times, periods, storage=1e-3)[0])

    np.testing.assert_equal(clock((0, 100, -1), (100, np.inf, -1.02)), (times, 0 * times))
    time, soonness = clock((0, 100, -1), (100, 1000, -1.02))
    np.testing.assert_allclose(time, [5, 10, 100, 110, 1000, 2000, 4000, 101000])
    np.testing.assert_allclose(soonness, [0, 3, 0.3, 3 / 11, 0.03, 3, 1, 0.03])


def test_a_blank_column_of_drawdowns_asks_for_them(load):
    points = points_of(load(*(("levels.csv", f",0.{digit}\n", ",\n") for digit in "1478")))
    assert quantity(points) == "drawdown" and "drawdown" not in points and len(points.lines) == 4


def test_every_key_is_a_keyword(load):
    sides = '[boundary]\ndefault = "far"\nxmin = { far = 12.0 }\nxmax = { value = "unknown" }\nymin.flux = "unknown"'
    priors = 'zones = "zones.csv"\nxmax = { median = 11.0 }\n[prior.storage]\nkind = "matern"\nlength = 9.0'
    edits = ahead(sides), under("equation", "leakance = 1e-8\nskin = 2"), ("p.toml", 'kind = "uniform"', priors)
    read = load(GRADED, *edits)
    built = Problem(
        grid=Grid(x_edges=np.array([-40, -5, 5, 60]), y_edges=[-10, 10, 50]),
        equation=Equation(coefficient="unknown", storage="unknown", leakance=1e-8, skin=2, wells=read.equation.wells),
        boundary=Boundary(default="far", xmin={"far": 12}, xmax={"value": "unknown"}, ymin={"flux": "unknown"}),
        data=Data(points={"x": [30, 30, 30, 0], "y": [0, 0, 0, 20], "time": [60, 600, 900, 900], "drawdown": 1.0}),
        prior=Prior(zones=[[1, 1, 2], [1, 7, 2]], xmax={"median": 11}, storage=Prior(kind="matern", length=9)),
    )
    assert (mesh_of(read), read.boundary, priors_of(read)) == (mesh_of(built), built.boundary, priors_of(built))
    assert list(priors_of(read)) == ["coefficient", "storage", "xmax", "ymin"]
    assert (read.equation.leakance, read.equation.skin) == (1e-8, 2)
    np.testing.assert_equal([read.prior.zones, schedule(read)], [built.prior.zones, schedule(built)])


def test_a_further_prior_reads_its_own_zones(load):
    priors = priors_of(load(GRADED, under("prior", 'storage.zones = "zones.csv"')))
    assert priors["storage"].zones.tolist() == [[1, 1, 2], [1, 7, 2]] and priors["coefficient"].zones is None


REFUSALS = {
    "stop before start": ([("wells.csv", "600,,", "600,500,")], "wells.csv, row 3: stop is not after start"),
    "stop at start": ([("wells.csv", ",,600", ",,0")], "wells.csv, row 2: stop is not after start"),
    "overlap": ([("wells.csv", ",,600", ",,700")], "wells.csv, rows 2, 3: .* overlap, .* 700 .* 600"),
    "step with no stop": ([("wells.csv", ",,600", ",,")], "wells.csv, rows 2, 3: .* the first has no stop"),
    "negative start": ([("wells.csv", ",,600", ",-5,600")], "wells.csv, row 2: start is negative"),
    "date among numbers": ([("levels.csv", ",600,", ",2024-05-01 12:00,")], "levels.csv, row 3: time .* is a date"),
    "word for a stop": ([("wells.csv", "600,,", "600,never,")], "wells.csv, row 3: stop 'never' is no number"),
    "blank time": ([("levels.csv", ",600,", ",,")], "levels.csv, row 3: time is blank"),
    "no time": ([("levels.csv", "time", "t")], "levels.csv: storage makes .* 'time'; if it is 't', rename it"),
    "no storage": ([STEADY], "levels.csv has a column 'time', but with no storage the problem is steady"),
    "no wells": ([("p.toml", 'wells = "wells.csv"', "")], "only wells change with time"),
    "no points": ([GRADED, ("p.toml", '[data]\npoints = "levels.csv"', "")], "needs points with a column 'time'"),
    "pump starts too late": (
        [("wells.csv", ",,600", ",1000,1600"), ("wells.csv", ",600,,", ",1600,,")],
        "levels.csv, rows 2, 3, 4, 5: no reading comes after a well starts",
    ),
    "minutes beside seconds": (
        [("levels.csv", "time", "time (min)"), ("wells.csv", "stop", "stop (s)")],
        "units of time differ",
    ),
    "negative storage": ([("p.toml", 'storage = "unknown"', "storage = -4")], "storage must not be negative"),
    "negative leakance": ([under("equation", "leakance = -1e-8")], r"\[equation\]: leakance must not be negative"),
    "negative in a field": (
        [GRADED, ("p.toml", 'storage = "unknown"', 'storage = "field.csv"')],
        r"storage \(field.csv\) must be zero or positive, but is -5 .*x = 0, y = 30",
    ),
    "quoted number": ([under("equation", 'leakance = "1e-8"')], "a number without quotes"),
    "word for a skin": ([under("equation", 'skin = "unkown"')], "skin, if not a number, must be one of unknown"),
    "negative radius": ([("wells.csv", "0.1\n", "-0.1\n")], "wells.csv, row 2: radius must be positive"),
    "radius with a unit": ([("wells.csv", "600,,", "600,,10 cm")], "wells.csv, row 3: radius is not a number"),
    "two radii": ([("wells.csv", "600,,", "600,,0.2")], "wells.csv, rows 2, 3: radius differs"),
    "a step retyped beside its well": (
        [("wells.csv", "PW,0,0,-0.02", "PW,0.01,0,-0.02")],
        "wells.csv, rows 2, 3: one well lies within another's radius",
    ),
    "negative casing": ([CASING, ("wells.csv", "0.1\n", "-0.1\n")], "row 2: casing_radius must be positive"),
    "casing alone": ([CASING], "wells.csv, rows 2, 3: casing_radius needs a radius"),
    "well outside": ([GRADED, ("wells.csv", "PW,0,0,-0.02", "Q,99,0,-0.02")], "wells.csv, row 3: .* outside"),
    "heights in one table": (
        [("levels.csv", FILES["levels.csv"], "x,y,z,time,drawdown\n30,0,12,60,0.1\n")],
        "wells.csv has no column z",
    ),
    "edges out of order": ([GRADED, ("p.toml", "-5, 5", "5, -5")], r"\[grid\]: x_edges must increase, but edge 3"),
    "edges along one axis": ([ahead("[grid]\nx_edges = [-40, 60]")], "needs ny, .* or y_edges"),
    "edges and a count": ([GRADED, under("grid", "nx = 5")], "x_edges stands in place of nx"),
    "edges and no extent": ([GRADED, ("p.toml", "y_edges = [-10, 10, 50]", "ny = 4")], "has x_edges but no y"),
    "cell and edges": ([GRADED, under("grid", "cell = 2.0")], "leave out either it or the rest"),
    "negative cell": ([ahead("[grid]\ncell = -2.0")], "cell must be positive"),
    "extent alone": ([ahead("[grid]\nx = [0, 9]")], "needs nx.* give nothing but cell"),
    "field on no grid": ([under("prior", 'zones = "zones.csv"')], "zones is a field, so its cells must be stated"),
    "side on no grid": ([ahead("[boundary]\nxmin = { value = 1 }")], 'xmin is not "far", so it needs a place'),
    "misspelt far": ([ahead('[boundary]\ndefault = "Far away"')], r'default: write .* or "far"'),
    "zones of fractions": ([GRADED, under("prior", 'zones = "zones.csv"'), ("zones.csv", "7", "1.5")], "whole numbers"),
    "storage under prior": ([under("prior", "storage = 1e-4")], r"it goes under \[equation\]"),
    "misspelt prior": ([under("prior", "storag.std = 1")], "did you mean 'storage'"),
    "misspelt key of a prior": ([under("prior", "storage.medain = 1")], "prior of storage: .* did you mean 'median'"),
    "a field of skin": ([under("equation", 'skin = "unknown"'), under("prior", 'skin.kind = "matern"')], "one number"),
}


@pytest.mark.parametrize(("edits", "message"), REFUSALS.values(), ids=REFUSALS)
def test_bad_input_is_refused_with_its_place_and_cause(load, edits, message):
    with pytest.raises(InputError, match=message):
        load(*edits)


WARNINGS = {
    "blank drawdown": ([("levels.csv", "0.4", "")], "levels.csv: skipped 1 row(s) with a blank or NA drawdown (3)"),
    "negative time": ([("levels.csv", "60,0.1", "-60,0")], "levels.csv, row 2: time is negative"),
    "times without storage": (
        [GRADED, STEADY, ("wells.csv", "start,stop", "note,id")],
        "levels.csv: the column 'time' is not used; the model is steady",
    ),
    "times cut to minutes": ([("levels.csv", ",600,", ",60,")], "levels.csv, row 3: each has the place and the time"),
    "one name at two places": ([("levels.csv", "30,0,600", "31,0,600")], "levels.csv, row 3: 'P1' is at (31, 0)"),
    "radius in mm": ([("wells.csv", "0.1\n", "25\n")], "levels.csv, row 5: the point is taken as the level in a well"),
    "copies": ([("levels.csv", "600,0.4", "60,0.1")], "levels.csv, row 3: each repeats an earlier reading"),
    "rate per day": ([("wells.csv", "rate", "rate (m3/d)"), ("levels.csv", "time", "time (min)")], "of time differ"),
    "radius in cm": ([("wells.csv", "radius", "radius (cm)"), ("levels.csv", "x,y", "x (m),y (m)")], "length differ"),
    "misspelt stop": ([("wells.csv", "stop", "end"), ("wells.csv", "PW,0,0,-0.02", "Q,9,9,-0.02")], "if it is stop"),
    "in a well with no radius": (
        [("wells.csv", "0.1\n", "0\n"), ("levels.csv", "P2,0,20", "PW,0,0")],
        "levels.csv, row 5: a pumped well is read in its own cell",
    ),
    "a grid with no sides": ([GRADED], 'for ground that goes on, give default = "far"'),
    "skin of no well": ([under("equation", 'skin = "unknown"')], "skin has no effect"),
    "prior of a known": ([under("prior", "leakance.std = 1")], "the prior of leakance is not used"),
    "code for no data": ([("levels.csv", "0.8", "-9999")], "levels.csv, row 5"),
}


@pytest.mark.parametrize(("edits", "message"), WARNINGS.values(), ids=WARNINGS)
def test_what_is_probably_a_mistake_gets_one_warning(load, edits, message):
    (found,) = about_the_problem(load(*edits))
    assert message in found


@pytest.mark.parametrize(
    "edits",
    [
        [("levels.csv", "P2,0,20", "PW,0,0"), under("equation", 'skin = "unknown"')],
        [("levels.csv", "P2,0,20", "PW,0.06,0.08"), under("equation", 'skin = "unknown"')],
        [("levels.csv", "0.7", "0.4")],
        [GRADED, FAR],
    ],
    ids=["read in the well", "read on its screen", "a level that stays", "a stated grid with far sides"],
)
def test_sound_input_gets_no_warning(load, edits):
    assert not list(about_the_problem(load(*edits)))


def test_a_contrast_is_found_on_a_grid_with_far_sides():
    kappa = np.ones((4, 6))
    kappa[:, 3] = 1e-6
    equation = Equation(coefficient=kappa, leakance=1.0, wells={"x": [5, 29], "y": 15, "rate": -1})
    problem = Problem(grid=Grid(nx=6, ny=4, x=(0, 60), y=(0, 40)), equation=equation, boundary=Boundary(default="far"))
    (message,) = about_the_problem(problem)
    assert message.startswith("wells, row 1: the well gives 40% of its rate")


def theis(random, rate=-0.01):
    """Wells and readings of a test with recovery, in a random aquifer, with noise of up to 5% of the drawdown."""
    transmissivity, storage = 10 ** random.uniform([-3, -5], [-1, -3])
    x, time = (each.ravel() for each in np.meshgrid([10.0, 25.0], [0, *np.geomspace(10, 2e4, 15)]))
    response = [exp1(x**2 * storage / (4 * transmissivity * np.maximum(time - start, 1e-9))) for start in (0, 1e4)]
    drawdown = -rate * (response[0] - response[1]) / (4 * np.pi * transmissivity)
    drawdown += random.uniform(0, 0.05) * np.abs(drawdown).max() * random.normal(size=len(x))
    return {"x": 0, "y": 0, "rate": rate, "stop": 1e4}, {"x": x, "y": 0, "time": time}, drawdown


@pytest.mark.parametrize(
    ("rate", "stated", "column", "change", "message"),
    [
        (-0.01, -0.01, "drawdown", lambda s: s, None),
        (0.01, 0.01, "drawdown", lambda s: s, None),
        (-0.01, -0.01, "value", lambda s: 12 - s, None),
        (-0.01, 0.01, "drawdown", lambda s: s, "the drawdowns are positive, but the wells inject (wells, row 0)"),
        (-0.01, -0.01, "drawdown", lambda s: -s, "the drawdowns are negative, but the wells extract"),
        (-0.01, -0.01, "drawdown", lambda s: 50 - s, "so they look like heads"),
        (-0.01, -0.01, "drawdown", lambda s: -3 - s, "that these are not heads"),
        (-0.01, -0.01, "drawdown", lambda s: 30 + s, "rows 0, 1: the drawdowns are far from 0 before"),
        (-0.01, -0.01, "value", lambda s: s, "the values rise while the wells extract"),
        (-0.01, 0.01, "value", lambda s: 12 - s, "the values fall while the wells inject"),
    ],
)
def test_heads_for_drawdowns_and_a_wrong_sign_are_named(rng, rate, stated, column, change, message):
    for _ in range(8):
        wells, points, drawdown = theis(rng, rate)
        equation = Equation(storage=1e-4, wells=wells | {"rate": stated})
        data, boundary = Data(points=points | {column: change(drawdown)}), Boundary(default={"far": 12.0})
        found = about_the_input(Problem(equation=equation, boundary=boundary, data=data))
        assert len(found) == bool(message) and all(
            each.startswith("points, rows") and message in each for each in found
        )


def test_noise_in_a_test_that_no_sensor_felt_is_no_wrong_sign(rng):
    grid = Grid(nx=4, ny=4, x=(-40, 40), y=(-40, 40))
    for count in rng.integers(1, 12, 60):
        wells, felt, drawdown = theis(rng)
        unfelt = {"x": np.full(count, 10), "time": 60 * np.arange(count)}
        points = {name: np.append(felt[name], unfelt[name]) for name in unfelt}
        points |= {"y": 0, "experiment": np.repeat(["A", "B"], [len(drawdown), count])}
        points["drawdown"] = np.append(drawdown, 0.02 * drawdown.max() * rng.normal(size=count))
        problem = Problem(grid=grid, equation=Equation(storage=1e-4, wells=wells), data=Data(points=points))
        assert not list(about_the_signs(problem))


def test_periods_are_refused_just_when_two_of_one_well_share_a_moment(rng):
    verdicts, grid = set(), Grid(nx=4, ny=4, x=(0, 40), y=(0, 40))
    data = Data(points={"x": 30, "y": 30, "time": 50, "experiment": ["A", "B"]})
    for _ in range(60):
        start, x, label = rng.integers(0, 9, 5), rng.choice([5, 15], 5), ["A", "B", *rng.choice(["A", "B", ""], 3)]
        stop = start + rng.choice([1, 1, 2, 3, np.nan], 5)
        moments = [
            (x[row], name, moment)
            for row in range(5)
            for name in label[row] or "AB"
            for moment in range(start[row], int(np.nan_to_num(stop[row], nan=20)))
        ]
        wells = {"x": x, "y": 5, "rate": -1, "start": start, "stop": stop, "experiment": label}
        verdicts.add(overlap := len(set(moments)) < len(moments))
        if overlap:
            with pytest.raises(InputError, match="overlap"):
                Problem(grid=grid, equation=Equation(storage=1, wells=wells), data=data)
        else:
            assert schedule(Problem(grid=grid, equation=Equation(storage=1, wells=wells), data=data))
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *(("time", "12:30"), ("time", "1.5"), ("stop", "May"), ("name", "P 1")),
        *(("radius", "0.1"), ("radius", "6 in"), ("radius", "0"), ("casing_radius", "-1")),
    ],
)
def test_a_steady_table_may_have_the_columns_of_a_pumping_test(load, header, cell):
    def steady(extra, cells):
        wells = "wells.csv", FILES["wells.csv"], f"x,y,rate{extra}\n0,0,-1{cells}\n"
        levels = "levels.csv", FILES["levels.csv"], f"x,y,value{extra}\n30,0,-2{cells}\n"
        problem = load(GRADED, STEADY, wells, levels)
        return schedule(problem), setup(problem), points_of(problem)["value"]

    np.testing.assert_equal(steady(f",{header}", f",{cell}"), steady("", ""))


def test_check_says_what_a_pumping_test_means(load):
    problem = load(("levels.csv", "P2,0,20", "PW,0,0"), under("prior", 'storage.kind = "matern"'))
    said = dict(describe_problem(problem))
    assert "chosen from the wells and sensors, with cell = 7.5" in said["grid"] and "xmin far 0" in said["boundary"]
    assert said["well"] == "PW at (0, 0), radius 0.1: extracts 0.01 from 0 to 600, extracts 0.02 from 600 on"
    assert said["unknowns"] == "coefficient (one number), storage (a field)" and "storativity" in said["storage"]
    assert "drawdowns 0.1 to 0.8" in said["data"] and "1 inside a well" in said["data"] and "60 to 900" in said["time"]
    equation = replace(problem.equation, wells={"x": 0, "y": 0, "z": -5, "rate": -1})
    in_3d = Problem(equation=equation, data=Data(points={"x": 9, "y": 0, "z": -2, "time": 60, "value": 3}))
    said = dict(describe_problem(in_3d))
    assert "specific storage" in said["storage"] and "values 3" in said["data"]


def test_the_memory_estimate_grows_with_the_wells_and_not_with_their_experiments():
    def needed(x, experiment):
        wells = {"x": x, "y": [50] * 4, "rate": [-1] * 4, "start": [0, 1, 2, 3], "stop": [1, 2, 3, 4]}
        points = {"x": [5] * 4, "y": [5] * 4, "time": [5, 6, 7, 8], "drawdown": [1] * 4}
        equation = Equation(storage=1e-3, wells=wells | {"experiment": experiment})
        grid, data = Grid(nx=500, ny=500, x=(0, 100), y=(0, 100)), Data(points=points | {"experiment": experiment})
        return needed_bytes(Problem(grid=grid, equation=equation, data=data))

    apart, together = [20, 40, 60, 80], ["a"] * 4
    assert needed(apart, together) == needed(apart, list("abcd"))
    assert needed(apart, together) - needed([20] * 4, together) > 3 * 20 * 8 * 500**2  # 20 fields a well, at least


@pytest.mark.parametrize("site", ["dalem", "hardinxveld", "lauswiesen", "oude_korendijk", "schroth"])
def test_measured_sites_load_without_a_warning(cases, site):
    problem = load_problem(cases / "pumping" / site / "problem.toml")
    assert schedule(problem) and not list(about_the_problem(problem))
