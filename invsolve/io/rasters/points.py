"""A field written as a table with one row for each point of a grid."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from invsolve.errors import InputError
from invsolve.io.delimited import Text
from invsolve.io.headers import Wanted
from invsolve.io.inputs import listed
from invsolve.io.rasters.raster import Axis, Raster, arrange
from invsolve.io.table import read_table
from invsolve.io.worksheet import find_delimiter, label
from invsolve.problem.axes import says_degrees

_POSITION = Wanted(("x", "y"), ("z",), {})


def point_headers(text: Text) -> list[str] | None:
    """The headers, if they name x and y."""
    start = text._replace(lines=[line[:2000] for line in text.lines[:20]])
    if not any("x" in line.lower() for line in start.lines):
        return None
    rows = [[label(cell) for cell in row.cells] for row in find_delimiter(start, _POSITION)[1]]
    for headers, below in pairwise(rows):
        # A title may speak of x and y too, but is not as wide as the row under it.
        if {"x", "y"} <= set(_POSITION.matches(headers)) and len(headers) == len(below):
            return headers
    return None


def read_points(text: Text, headers: Sequence[str], name: str | None, usual_names: Sequence[str]) -> Raster:
    path, found = text.path, _POSITION.matches(headers)
    others = [header for index, header in enumerate(headers) if header and [index] not in found.values()]
    if not others and "z" in found:  # x, y, z: the third column is the field
        others = [headers[found.pop("z")[0]]]
    candidates = [name] if name else [usual for usual in (*usual_names, "value") if usual in others][:1] or others
    if not candidates:
        raise InputError(f"{path} is a list of points with only their x and y: add a column of values")
    if len(candidates) > 1:
        raise InputError(f"{path} is a list of points with the columns {listed(others)}: name one as {path}:NAME")
    names = [axis for axis in "zyx" if axis in found]
    table = read_table(path, names, ["field"], text=(), columns={"field": candidates[0]})
    centres, indices = zip(*(np.unique(table.columns[axis], return_inverse=True) for axis in names), strict=True)
    shape, count = tuple(map(len, centres)), len(table.lines)
    if math.prod(shape) != count or len(np.unique(np.ravel_multi_index(indices, shape))) != count:
        raise InputError(
            f"{path} is a list of {count} points that do not fill a grid: give every point of the grid once, "
            "or use it as a table of points in a problem file"
        )
    values = np.empty(shape)
    values[indices] = table.columns["field"]
    degrees = [says_degrees(headers[found[axis][0]], table.units.get(axis, "")) for axis in names]
    axes = [Axis(*axis) for axis in zip(names, centres, degrees, strict=True)]
    return arrange(path, values, axes, [f"a list of points, column {candidates[0]!r}"])
