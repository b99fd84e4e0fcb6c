"""What `check` accepts, warns of and refuses in a problem file."""

from pathlib import Path

import numpy as np
import pytest

from invsolve import InvsolveWarning, load_problem
from invsolve.errors import warn
from invsolve.plots import layout
from invsolve.problem.warnings import about_the_problem
from tests.edits import under, write_edited

FILES = {
    "p.toml": """\
[grid]
nx = 6
ny = 4
x = [0, 60]
y = [0, 40]
active = "mask.csv"
[equation]
coefficient = "unknown"
wells = "wells.csv"
[boundary]
default = { flux = 0.0 }
xmin = { value = 5.0 }
[data]
points = "heads.csv"
[prior]
median = 1.0
""",
    "mask.csv": "1,1,1,1,1,1\n1,1,1,1,1,1\n1,1,1,1,1,1\n0,1,1,1,1,1\n",
    "wells.csv": "experiment,x,y,rate\nspring,25,15,-2\nautumn,45,25,-3\n",
    "heads.csv": "experiment,x,y,value,sigma\nspring,12,8,4.5,0.1\nspring,60,40,4.1,0.1\nautumn,33,31,3.9,0.1\n",
    "kappa.csv": "1,2,3,4,5,6\n1,2,3,4,5,6\n1,2,3,4,5,6\n0,2,3,4,5,6\n",
    "fixed.csv": "x,y,value\n55,5,4\n",
    "river.csv": "x,y,conductance,level\n35,5,2,4\n",
    "u.csv": "1,2,3,4,5,6\n" * 4,
}
CLOSED = "p.toml", "xmin = { value = 5.0 }", ""
BALANCED = "wells.csv", "-3\n", "-3\nspring,5,5,2\nautumn,5,5,3\n"
KNOWN = "p.toml", '"unknown"', '"kappa.csv"'
FIELD = "p.toml", 'points = "heads.csv"', 'field = "u.csv"'


def write(*edits):
    write_edited(FILES, *edits)


@pytest.fixture(autouse=True)
def no_drawing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "plot_layout", lambda *_: None)


REFUSALS = {
    "outside": ([("heads.csv", "12,8", "61,8")], "heads.csv, row 2|(61, 8)|x = [0, 60]|check the units"),
    "swapped": ([("heads.csv", "60,40", "40,60")], "heads.csv, row 3|swapped"),
    "well outside": ([("wells.csv", "45,25", "45,-1")], "wells.csv, row 3|outside|enlarge the grid"),
    "inactive": (
        [("heads.csv", "33,31", "3,37"), ("mask.csv", "1,1,1,1,1,1\n0,1,", "0,0,1,1,1,1\n0,0,")],
        "heads.csv, row 4|inactive cell, 17 from|move it",
    ),
    "κ of zero": ([("p.toml", '"unknown"', "0")], "p.toml, [equation]|coefficient must be positive"),
    "κ below zero": ([KNOWN, ("kappa.csv", "4", "-4")], "kappa.csv|-4|x = 35, y = 5|mend it"),
    "sigma column": ([("heads.csv", "4.1,0.1", "4.1,0")], "heads.csv, row 3|sigma must be positive"),
    "sigma blank": ([("heads.csv", "4.1,0.1", "4.1,")], "heads.csv, row 3|sigma is blank|under [data]"),
    "sigma key": ([under("data", "sigma = -1")], "p.toml, [data]|sigma must be positive"),
    "not pumped": ([("heads.csv", "autumn", "autum")], "heads.csv, row 4|'autum'|wells.csv|did you mean 'autumn'"),
    "not read": ([("heads.csv", "autumn", "spring")], "wells.csv, row 3|'autumn'|heads.csv|add its readings"),
    "not named": ([("heads.csv", "autumn", "")], "heads.csv, row 4|no experiment is named"),
    "unbalanced": ([CLOSED], "wells.csv|'spring' gains -2|sum to zero"),
    "no differences": ([CLOSED, BALANCED], "heads.csv, rows 2, 3, 4|differences|x_ref"),
    "island": (
        [("mask.csv", "1,1,1,1,1,1\n1,1,1,1,1,1", "1,1,1,1,0,1\n1,1,1,1,1,0")],
        "mask.csv|island of 1 cell|x = 55, y = 5|make it inactive",
    ),
    "misspelt key": ([("p.toml", "coefficient", "coeficient")], "p.toml|'coeficient' under [equation]|'coefficient'"),
    "misspelt table": ([("p.toml", "[boundary]", "[boundry]")], "p.toml|'boundry'|did you mean 'boundary'"),
    "misspelt side": ([("p.toml", "flux", "flx")], "p.toml, [boundary]|default|did you mean 'flux'"),
    "misspelt unknown": ([("p.toml", '"unknown"', '"unkown"')], "p.toml, [equation]|'unkown'|\"unknown\""),
    "misplaced key": ([under("prior", "sigma = 1")], "p.toml|'sigma' under [prior]|goes under [data]"),
    "misspelt column": ([under("data", "columns = { vlue = 'h' }")], "p.toml|'vlue'|did you mean 'value'"),
    "absent column": ([under("data", "columns = { value = 'Head' }")], "heads.csv|no column 'Head'"),
    "bare side": ([("p.toml", "{ value = 5.0 }", "5.0")], "p.toml, [boundary]|xmin|{ value = ... }"),
    "value and flux": ([("p.toml", "5.0 }", "5.0, flux = 1 }")], "p.toml, [boundary]|xmin|either a value or a flux"),
    "z side in 2D": ([under("boundary", "zmin = { value = 1 }")], "p.toml|zmin|the grid is 2D"),
    "no z column": (
        [("p.toml", 'active = "mask.csv"', "nz = 2\nz = [0, 1]")],
        "wells.csv|no column 'z'",
    ),
    "no nx": ([("p.toml", "nx = 6\n", "")], "p.toml|[grid] needs nx"),
    "half an extent": ([("p.toml", "y = [0, 40]\n", "")], "p.toml|[grid] has x but no y"),
    "backward extent": ([("p.toml", "[0, 60]", "[60, 0]")], "p.toml, [grid]|low < high"),
    "ragged extent": ([("p.toml", "[0, 60]", "[0, [60]]")], "p.toml, [grid]|x must be"),
    "transposed": ([("p.toml", "nx = 6\nny = 4", "nx = 4\nny = 6")], "mask.csv|4 × 6|6 × 4|transposed"),
    "too large": ([("p.toml", "nx = 6", "nx = 60000000000"), ("p.toml", 'active = "mask.csv"', "")], "GB|coarser grid"),
    "missing file": ([("p.toml", "heads.csv", "head.csv")], "head.csv"),
    "not TOML": ([("p.toml", '"wells.csv"', "wells.csv")], "p.toml is not valid TOML|line 9"),
    "foreign key": ([under("prior", "weight = 1")], "p.toml|matern prior has no weight|smooth or tv"),
    "bounds on ln κ": ([under("prior", "bounds = [-2, 2]")], "p.toml|bounds are on κ itself"),
    "fixed twice": (
        [under("equation", 'fixed = "fixed.csv"'), ("fixed.csv", "4\n", "4\n56,6,3\n")],
        "fixed.csv, rows 2, 3|different values|refine the grid",
    ),
    "negative leak": (
        [under("equation", 'leaks = "river.csv"'), ("river.csv", ",2,", ",-2,")],
        "river.csv, row 2|conductance must not be negative",
    ),
    "mixed units": ([("wells.csv", "x,y", "x (km),y (km)"), ("heads.csv", "x,y", "x (m),y (m)")], "heads.csv|'km'"),
    "field of two tests": ([FIELD], "p.toml|one experiment|use points"),
    "nothing flows": ([("wells.csv", "-2", "0"), ("wells.csv", "-3", "0")], "p.toml|nothing drives a flow"),
}


@pytest.mark.parametrize(("edits", "parts"), REFUSALS.values(), ids=REFUSALS)
def test_bad_input_gets_one_line_with_its_place_and_remedy(edits, parts, command):
    write(*edits)
    status, out, err = command("check p.toml")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert all(part in err for part in parts.split("|")), err


@pytest.mark.parametrize(
    ("arguments", "edits", "message"),
    [
        ("forward", [], "take it from a fit with --theta"),
        ("fit", [KNOWN], "use forward"),
        ("fit", [("heads.csv", "value", "other")], "heads.csv has no values to fit"),
        ("fit", [("heads.csv", "12,8", "61,8")], "heads.csv, row 2"),
        ("fit --sweeps 5", [], "the option sweeps"),
    ],
)
def test_the_commands_that_solve_refuse_before_they_write(arguments, edits, message, command):
    write(*edits)
    status, _, err = command(f"{arguments} p.toml --out r.h5")
    assert status == 2 and message in err and err.count("\n") == 1 and not Path("r.h5").exists()


WARNINGS = {
    "blank readings": ([("heads.csv", "4.5", "NA")], r"heads.csv: skipped 1 row\(s\) .* \(2\)"),
    "blank baseline": ([("heads.csv", "sigma", "baseline"), ("heads.csv", "4.1,0.1", "4.1,")], r"or baseline \(3\)"),
    "own cell": ([("heads.csv", "12,8", "27,13")], "heads.csv, row 2: a pumped well is read in its own cell"),
    "no scale": (
        [
            ("p.toml", 'wells = "wells.csv"', ""),
            under("boundary", "xmax = { value = 3 }"),
            ("heads.csv", "autumn", "spring"),
        ],
        "only the prior's median sets the scale",
    ),
    "lost well": ([("wells.csv", "25,15", "0,15")], "wells.csv, row 2: the well lies on a fixed cell or side"),
    "no default": ([("p.toml", "default = { flux = 0.0 }", "")], "held at 0 on xmax, ymin, ymax"),
    "same experiments": ([("wells.csv", "experiment", "name")], "name 2 experiments but no well does"),
}


@pytest.mark.parametrize(("edits", "message"), WARNINGS.values(), ids=WARNINGS)
def test_what_is_probably_a_mistake_gets_one_warning(edits, message):
    write(*edits)
    with pytest.warns(InvsolveWarning, match=message) as caught:
        warn(*about_the_problem(load_problem("p.toml")))
    assert len(caught) == 1


def test_check_says_what_it_read_and_takes_the_far_corner_as_inside(command):
    write(KNOWN, ("heads.csv", "33,31", "45,15"))  # κ is zero, but only in the inactive cell
    status, out, err = command("check p.toml")
    assert (status, err) == (0, "")
    for part in ("23 active", "2: spring, autumn", "3 readings at 3 sensors", "from kappa.csv", "from heads.csv", "GB"):
        assert part in out


def test_an_island_with_a_fixed_cell_or_a_leak_is_anchored():
    cut = "mask.csv", "1,1,1,1,1,1\n1,1,1,1,1,1", "1,1,0,1,0,1\n1,1,1,0,1,0"
    write(cut, under("equation", 'fixed = "fixed.csv"\nleaks = "river.csv"'))
    assert load_problem("p.toml").grid.active.sum() == 19


@pytest.mark.parametrize(
    "mapping",
    [
        [under("equation", "columns = { x = 'East' }"), under("data", "columns = { x = 'East', value = 'Head' }")],
        [
            under("equation", "columns.wells.x = 'East'"),
            under("data", "columns.points = { x = 'East', value = 'Head' }"),
        ],
        [("p.toml", "[prior]", "[columns]\nx = 'East'\npoints.value = 'Head'\n[prior]")],
    ],
    ids=["by section", "by table", "at the top"],
)
def test_columns_maps_other_headers(mapping):
    write(*mapping, ("wells.csv", ",x,", ",East （m）,"), ("heads.csv", "x,y,value", "EAST,y,Head [m]"))
    problem = load_problem("p.toml")
    np.testing.assert_array_equal(problem.equation.wells["x"], [25, 45])
    np.testing.assert_array_equal(problem.data.points["value"], [4.5, 4.1, 3.9])


def test_a_raster_whose_first_row_is_the_north_is_turned():
    write(("p.toml", "mask.csv", "mask.asc"))
    header = "ncols 6\nnrows 4\nxllcorner 0\nyllcorner 0\ncellsize 10\n"
    Path("mask.asc").write_text(header + "-9999 1 1 1 1 1\n" + "1 1 1 1 1 1\n" * 3)
    assert np.argwhere(~load_problem("p.toml").grid.active).tolist() == [[3, 0]]
