import datetime
import io
import re
import zipfile

import openpyxl
import pytest

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io import inputs
from invsolve.io.table import read_table

pytestmark = pytest.mark.filterwarnings("error")

HEADER = ["Experiment", "x (m)", "y (m)", "value"]


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def readings(path):
    return read_table(path, ("x", "y", "value"), ("experiment",), skip_if_blank=("value",))


def test_the_table_is_found_among_sheets_and_under_a_title(write):
    rows = [["Survey"], [], HEADER, [1, 1.375, 2, "3,5"], [1.0, 4, 5, None], [], ["1", 6, 7, 0.1 + 0.7]]
    rows += [[datetime.date(2024, 5, 1), 8, 9, "#N/A"], [datetime.date(2024, 5, 2), 8, 9, 1, None, "checked"]]
    table = readings(write(workbook(Notes=[["About x"]], Heads=rows), "book.xlsx"))
    assert table.columns["experiment"].tolist() == ["1", "1", "2024-05-02"]
    assert table.columns["x"].tolist() == [1.375, 6, 8]
    assert table.columns["value"].tolist() == [3.5, 0.1 + 0.7, 1]
    assert (table.lines.tolist(), table.skipped) == ([4, 7, 9], (5, 8))
    assert "xlsx, sheet 'Heads'; header on row 3" in table.description


def test_one_of_two_tables_must_be_named(write):
    path = write(workbook(May=[HEADER, ["a", 1, 2, 3]], June=[HEADER, ["a", 1, 2, 4]]), "book.xlsx")
    table = readings(f"{path}:june")
    assert (table.path, table.columns["value"].tolist()) == (path, [4])
    with pytest.raises(InputError, match=r"'May', 'June': name one as .*:SHEET"):
        readings(path)
    with pytest.raises(InputError, match="no sheet 'July': name one of 'May', 'June'"):
        readings(f"{path}:July")


def test_a_merged_label_holds_for_all_its_rows(write):
    rows = [HEADER, ["a", 1, 2, 3], [None, 4, 5, 6], [None, 7, 8, 9]]
    assert readings(write(workbook("A2:A3", Heads=rows))).columns["experiment"].tolist() == ["a", "a", ""]


@pytest.mark.parametrize(
    ("value", "message"),
    [("=B2*2", "formula with no value"), (True, "not a number"), (datetime.date(2024, 1, 5), "not a number")],
)
def test_a_cell_without_a_number_is_not_skipped(write, value, message):
    with pytest.raises(InputError, match=f"sheet 'Heads', row 3, column 'value'.*{message}"):
        readings(write(workbook(Heads=[HEADER, ["a", 1, 2, 3], ["a", 1, 2, value]])))


def with_stored_results(results, calculation):
    """Two formulas, with what a program stored for them and what it says of their calculation."""
    content = io.BytesIO()
    rows = [HEADER, ["a", 1, 1, "=B2-C2"], ["a", 4, 1, "=B3-C3"], ["a", 5, 5, 0]]
    with zipfile.ZipFile(io.BytesIO(workbook(Heads=rows))) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            markup = re.sub("<calcPr[^>]*>", f"<calcPr {calculation}/>", old.read(name).decode())
            for result in results:
                markup = re.sub("<v ?/>|<v></v>", f"<v>{result}</v>", markup, count=1)
            new.writestr(name, markup)
    return content.getvalue()


@pytest.mark.parametrize("calculation", ['fullCalcOnLoad="1"', 'calcMode="manual" calcOnSave="0"'])
def test_zeros_that_wait_for_a_calculation_are_no_values(write, calculation):
    with pytest.raises(InputError, match=r"row 2, column 'value': '=B2-C2' is a formula with no value"):
        readings(write(with_stored_results([0, 0], calculation)))
    with pytest.warns(InvsolveWarning, match="the 0 in 'D2' may be"):
        assert readings(write(with_stored_results([0, 3], calculation))).columns["value"].tolist() == [0, 3, 0]


@pytest.mark.parametrize(("results", "calculation"), [([0, 0], ""), ([0, 3], ""), ([2, 3], 'fullCalcOnLoad="1"')])
def test_a_computed_formula_gives_its_value(write, results, calculation):
    assert readings(write(with_stored_results(results, calculation))).columns["value"].tolist() == [*results, 0]


def test_a_workbook_that_unpacks_to_too_much_is_refused(write, monkeypatch):
    content = workbook(Heads=[HEADER, ["a", 1, 2, 3]])
    monkeypatch.setattr(inputs, "MOST_TEXT_BYTES", 2 * len(content))
    with pytest.raises(InputError, match="the limit is"):
        readings(write(content))


def test_damaged_workbooks_are_read_or_refused(fuzz):
    content = workbook("A2:A3", Heads=[HEADER, ["a", 1, 2, 3], [None, 4, 5.5, 6]])
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def with_damaged_sheet(path):
        damaged = members | {"xl/worksheets/sheet1.xml": path.read_bytes()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, member in damaged.items():
                archive.writestr(name, member)
        readings(path)

    assert fuzz(content, readings, 40) > 0
    assert fuzz(members["xl/worksheets/sheet1.xml"], with_damaged_sheet, 40) > 0
