import numpy as np
import pytest

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io import inputs
from invsolve.io.table import read_table

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "experiment,x,y,value\nSüd 1,1375,5400125.5,125.822\nSüd 1,415,5400055,-12.25\nW2,2575,5400215.25,0.00117\n"
EXPECTED = {
    "x": [1375, 415, 2575],
    "y": [5400125.5, 5400055, 5400215.25],
    "value": [125.822, -12.25, 0.00117],
    "experiment": ["Süd 1", "Süd 1", "W2"],
}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def readings(path, **options):
    return read_table(path, ("x", "y", "value"), ("experiment", "sigma", "x_ref"), skip_if_blank=("value",), **options)


def as_lists(table):
    return {name: column.tolist() for name, column in table.columns.items()}


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   ").replace("Süd 1", '"Süd 1"').replace(" x ", " x (m) "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "grouped by points": GERMAN.replace("5400125", "5.400.125").replace("1375", "1.375"),
    "grouped by spaces": GERMAN.replace("5400125", "5\u202f400\u202f125"),
    "grouped by commas": CLEAN.replace("5400125.5", '"5,400,125.5"').replace("1375", '"1,375"'),
    "delimiter declared": "sep=;\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "headers restyled": " Experiment ,X (m),y [metres],VALUE / m\n" + BODY,
    "units as suffixes": "experiment,x_m,y_m,value\n" + BODY,
    "header over two lines": 'experiment,"x\n(m)",y,value\n' + BODY,
    "header as a comment": "# " + CLEAN,
    "row of units": f"{HEADER}\n,m,m,°C\n{BODY}",
    "title": 'Survey of x, "May\nBy: A. Lind,,,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "comments": CLEAN.replace("\nW2", '\n# the 3" pipe, next day\nW2'),
    "header repeated": CLEAN.replace("\nW2", f"\n{HEADER}\nW2"),
    "extra columns": "".join(f'{n or ""},{line},"a, b"\n' for n, line in enumerate(CLEAN.splitlines())),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "typographic numbers": CLEAN.replace("-12", "−12").replace("0.00117", "1.17D-3").replace("415", "'415"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    table = readings(write(SAME[form]))
    assert as_lists(table) == EXPECTED
    assert table.skipped == ()


def test_what_was_read_is_reported(write):
    text = "Heads\r\nX (m);Y (m);Value;Sigma;Prüfer\r\n1;2;3,5;;a\r\n\r\n4;5;NA;1;b\r\n6;?;;1;c\r\n8;9;1;0,5;d\r\n"
    table = readings(write(text.encode("cp1252")))
    assert (table.lines.tolist(), table.skipped) == ([3, 7], (5, 6))
    assert (table.units, table.ignored) == ({"x": "m", "y": "m"}, {"Prüfer": False})
    assert set(table.columns) == {"x", "y", "value", "sigma"}
    np.testing.assert_array_equal(table.columns["sigma"], [np.nan, 0.5])
    for fact in ("Windows-1252", "semicolons", "decimal comma", "header on line 2", "2 rows kept, 2 skipped", "Prüfer"):
        assert fact in table.description


def test_labels_stay_as_typed(write):
    labels = ["007", "1.0", "NA", "=1+1", ""]
    table = readings(write("x,y,value,experiment\n" + "".join(f"1,2,3, {label} \n" for label in labels)))
    assert table.columns["experiment"].tolist() == labels


def test_a_label_may_begin_like_a_comment(write):
    assert readings(write(f"{HEADER}\n#1,1,2,3\n#2,4,5,6\n")).columns["experiment"].tolist() == ["#1", "#2"]


def test_columns_maps_the_users_headers(write):
    path = write("y,x,Head (ft),Head (m),value,X Ref\n1,2,3,4,5,6\n")
    table = readings(path, columns={"x": "y", "y": "X", "value": "Head (m)"})
    assert as_lists(table) == {"x": [1], "y": [2], "value": [4], "x_ref": [6]}
    assert (table.units, table.ignored) == ({"value": "m"}, {"Head (ft)": True, "value": True})


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"sigma": "sd"}, "no column 'sd'"), ({"valeu": "x"}, "key 'valeu'"), ({"x": "y", "y": "y"}, "two names")],
)
def test_a_wrong_mapping_is_refused(write, columns, message):
    with pytest.raises(InputError, match=message):
        readings(write(CLEAN), columns=columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,value\n1,2,3\n4,,6\n", "line 3: y is blank"),
        ("x,y,value\n1,2,3\n4,5,dry\n", "line 3, column 'value': 'dry' is not a number"),
        ("x,y,value\n#REF!,2,3\n", "line 2, column 'x': '#REF!' is not a number"),
        ("x,y,value\n1_0,2,3\n", "'1_0' is not a number"),
        ("x,y,value\n1,2,1e999\n", "line 2, column 'value': the number is infinite"),
        ("x,y,value,X (m)\n1,2,3,4\n", "line 1: columns 1 .* and 4 .* are both x"),
        ("x;y;value\n1,375;2;3\n", "line 2, column 'x': '1,375' is ambiguous.* 1375 .* 1,3750"),
        ("x;y;value\n875;2;3\n1.125;2;3\n", "line 3, column 'x': '1.125' is ambiguous"),
        ("x;y;value\n1,5;2;3\n1;2.5;3\n", "line 3, column 'y': '2.5' has another decimal mark"),
        ("x,y,value\n1,2,3,5\n", "line 2: 4 cells under 3 headers.*decimals with a point"),
        ("x y value sigma\n1 2 3 4\n1 3 4\n", "line 3: 3 cells under 4 headers"),
        ("x,y,head\n1,2,3\n", "line 1: no column 'value' among 'x', 'y', 'head'.*columns = { value = \"head\" }"),
        ("Title\nEasting;Northing;Head\n1;2;3\n", "line 2: no column 'x' .*if it is 'Easting'"),
        ("1,2,3\n4,5,6\n", "has no header"),
        ('x,y,value,note\n1,2,3,"open\n4,5,6,b\n7,8,9,c\n', "line 2: a quotation mark"),
        (CLEAN + "Total,4365,16200395.75,113.6\n", "line 5: 'Total' marks a summary"),
        (f"{HEADER}\n{'a' * 300},1,2,3\n", "line 2: the label .* over 200"),
        ("x,y,value\n", "no rows"),
        ("x,y,value\n1,2,NA\n", "all 1 lack a value"),
        ("x,y,value\n1,2,3\n4,5\0,6\n", "line 3: a NUL character"),
        ("", "is empty"),
        (" \n", "is blank"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"old \(.xls\).*save it as CSV or xlsx"),
    ],
)
def test_bad_tables_are_refused_with_the_place(write, content, message):
    path = write(content)
    with pytest.raises(InputError, match=message) as caught:
        readings(path)
    assert str(caught.value).startswith(str(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y;value\n1.375;2;3,5\n", "took '1.375' for thousands"),
        ("x,y,value,sigma\n1,2,3,4\n1,3,4\n", "line 3: 3 cells under 4 headers"),
        ("x,y,value\n1,2,3\nMeasured in May\n", "line 3: took this for a note"),
        ("x,y,value\n1,2,3\n1,4,3\n2,4,1\n4,10,7\n", "line 5: each number is the sum"),
        (f"{HEADER}\nW 1,1,2,3\nW\xa01,4,5,6\n", "line 3: .* are two labels"),
        (f"{HEADER}\nW1,1,2,3\n#W1,4,5,6\n", "line 3: took '#W1' for a label"),
    ],
)
def test_doubts_are_warned_of(write, content, message):
    with pytest.warns(InvsolveWarning, match=message):
        readings(write(content))


def test_what_is_no_readable_file_is_refused(tmp_path, write, monkeypatch):
    for path, message in (
        (tmp_path, "^cannot read [^:]*: it is a folder"),
        (tmp_path / "none.csv", "No such"),
        (f"{write(CLEAN)}:a", "no sheet"),
    ):
        with pytest.raises(InputError, match=message):
            readings(path)
    monkeypatch.setattr(inputs, "MOST_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="the limit is"):
        readings(write(CLEAN))


@pytest.mark.parametrize("form", ["clean", "grouped by points", "spaces", "UTF-16", "title"])
def test_damaged_tables_are_read_or_refused(fuzz, form):
    content = SAME[form]
    assert 0 < fuzz(content if isinstance(content, bytes) else content.encode(), readings, 120) < 120


def test_a_measured_table_agrees_with_numpy(cases):
    path, names = cases / "tank/target1.csv", ("x", "y", "x_ref", "y_ref", "value", "baseline", "sigma")
    table = read_table(path, names, ("experiment",))
    expected = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    for name in (*names, "experiment"):
        np.testing.assert_array_equal(table.columns[name], expected[name])
