"""Past a limit comes a refusal, before the memory that reading would take."""

import tracemalloc

import openpyxl
import pytest

from invsolve.errors import InputError
from invsolve.io import inputs
from invsolve.io.fields import FieldFile, read_raster
from invsolve.io.table import read_table


def table(path):
    return read_table(path, ("x", "y", "value"))


def field(path):
    return read_raster(FieldFile.named(path))


def test_too_many_rows_are_refused_before_they_are_split(write):
    path = write("x,y,value\n" + "1,2,3\n" * inputs.MOST_ROWS)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="5,000,001 rows or more, and the limit is 5,000,000"):
            table(path)
        assert tracemalloc.get_traced_memory()[1] < 3 * path.stat().st_size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "    "])
def test_cells_are_counted_whatever_parts_them(write, monkeypatch, delimiter):
    path = write((delimiter.join("5" * 10) + "\n") * 10)
    monkeypatch.setattr(inputs, "MOST_CELLS", 100)
    assert field(path).values.size == 100
    monkeypatch.setattr(inputs, "MOST_CELLS", 99)
    with pytest.raises(InputError, match="100 cells or more"):
        field(path)


@pytest.mark.parametrize(("columns", "rows", "message"), [(20_000, 1, "20,003 columns"), (10_000, 10_000, "cells or")])
def test_a_wide_header_cannot_inflate_a_small_table(write, columns, rows, message):
    with pytest.raises(InputError, match=message):
        table(write("x,y,value" + ",a" * columns + "\n" + "1,2,3\n" * rows))


def test_a_workbooks_rows_are_counted_before_it_is_parsed(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for row in [("x", "y", "value"), *[(1, 2, 3)] * 20]:
        book.active.append(row)
    book.save(tmp_path / "long.xlsx")
    monkeypatch.setattr(inputs, "MOST_ROWS", 20)
    monkeypatch.setattr(openpyxl, "load_workbook", lambda *_, **__: pytest.fail("parsed"))
    with pytest.raises(InputError, match="21 rows or more"):
        table(tmp_path / "long.xlsx")


@pytest.mark.parametrize("start", [b"CDF\x01", b"II*\0"])
def test_a_file_over_the_limit_is_not_opened(write, monkeypatch, start):
    monkeypatch.setattr(inputs, "MOST_FILE_BYTES", 100)
    with pytest.raises(InputError, match="GiB, and the limit is"):
        field(write(start + bytes(100)))
