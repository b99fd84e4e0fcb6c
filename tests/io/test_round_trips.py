"""Random tables and fields, written in random ways, come back to the last bit."""

import csv
import io
from dataclasses import asdict

import numpy as np
import openpyxl
import pytest

from invsolve.io.export import export_result
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.io.result import Result, load_result
from invsolve.io.table import read_table
from invsolve.problem.grid import Grid

pytestmark = [
    pytest.mark.filterwarnings("error", "ignore:the cells are not square"),
    pytest.mark.parametrize("seed", range(25)),
]

LABELS = ["W1", "007", "1e3", "NA", "Süd 2", "a,b", "a;b", 'the "deep" one', "-3", "5 %", "two\nlines"]


def numbers(rng, shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20)


def random_table(rng):
    count = int(rng.integers(1, 30))
    columns = {name: numbers(rng, count) for name in ("x", "y", "value")}
    columns |= {"experiment": rng.choice(LABELS, count), "remark": rng.choice([*LABELS, ""], count)}
    columns["value"][1:][rng.random(count - 1) < 0.2] = np.nan
    return {str(name): columns[name] for name in rng.permutation(list(columns))}


def rows_of(rng, columns, number):
    headers = [rng.choice([name, name.upper(), f" {name.title()} "]) for name in columns]
    gap = str(rng.choice(["", "NA", "NaN"]))
    rows = [
        [cell if isinstance(cell, str) else gap if np.isnan(cell) else number(cell) for cell in row]
        for row in zip(*(values.tolist() for values in columns.values()), strict=True)
    ]
    rows.insert(rng.integers(len(rows) + 1), [])
    title = [["Survey of May"], []][: rng.integers(3)]
    return [*title, headers, *rows]


def assert_holds(path, columns, rtol=0):
    table = read_table(path, ("x", "y", "value"), ("experiment",), skip_if_blank=("value",))
    kept = ~np.isnan(columns["value"])
    for name in ("x", "y", "value"):
        np.testing.assert_allclose(table.columns[name], columns[name][kept], rtol=rtol)
    assert table.columns["experiment"].tolist() == columns["experiment"][kept].tolist()
    assert len(table.skipped) == np.count_nonzero(~kept)


def test_a_table_in_any_dialect(write, seed):
    rng = np.random.default_rng(seed)
    columns, text, mark = random_table(rng), io.StringIO(), rng.choice([".", ","])
    dialect = {"delimiter": rng.choice(list(",;\t")), "lineterminator": rng.choice(["\n", "\r\n"])}
    writer = csv.writer(text, quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])), **dialect)
    writer.writerows(rows_of(rng, columns, lambda number: repr(number).replace(".", mark)))
    assert_holds(write(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))), columns)


def test_a_table_in_a_workbook(tmp_path, seed):
    rng = np.random.default_rng(seed)
    columns, book = random_table(rng), openpyxl.Workbook()
    for row in rows_of(rng, columns, float):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert_holds(tmp_path / "table.xlsx", columns, rtol=1e-15)  # openpyxl writes 16 digits


def test_a_field_through_a_result_and_every_export(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes = "xyz"[: 2 + seed % 2]
    lows = {axis: rng.choice([0, -3.7, 5.4e6]) for axis in axes}
    grid = Grid(
        **{f"n{axis}": int(rng.integers(1, 8)) for axis in axes},
        **{axis: (low, low + 10 ** rng.uniform(-2, 4)) for axis, low in lows.items()},
        centering=str(rng.choice(["cell", "node"])),
    )
    theta = numbers(rng, grid.shape)
    theta.ravel()[1:][rng.random(theta.size - 1) < 0.2] = np.nan
    Result(
        arrays={"theta": theta} | dict(zip(grid.axes, grid.coordinates, strict=True)),
        dimensions={"theta": grid.axes},
        summary={"status": "converged"},
        settings={"grid": asdict(grid)},
        versions={},
        input_hashes={},
    ).save(tmp_path / "field.h5")
    for suffix in (".csv", ".nc", ".asc")[: 5 - len(axes)]:
        export_result(load_result(tmp_path / "field.h5"), tmp_path / f"field{suffix}")
    for path in tmp_path.iterdir():
        raster = read_field_on(grid, FieldFile.named(path), ["theta"])
        np.testing.assert_array_equal(raster.values, theta, strict=True)
        for found, expected, spacing in zip(raster.coordinates, grid.coordinates, grid.spacing, strict=True):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * spacing)
