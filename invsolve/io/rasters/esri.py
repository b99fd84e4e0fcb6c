"""ESRI ASCII grids: a header of keys and numbers, then the rows from north to south."""

import re
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from invsolve.errors import InputError
from invsolve.io.delimited import Text
from invsolve.io.inputs import band_notes, quoted, require_modest_array, side_car
from invsolve.io.numerals import is_text, read_numbers
from invsolve.io.rasters.raster import Raster, arrange, equals_code, regular_axis

_KEYS = ("ncols", "nrows", "xllcorner", "yllcorner", "xllcenter", "yllcenter", "cellsize", "dx", "dy", "nodata_value")
_SPELLINGS = {"xllcentre": "xllcenter", "yllcentre": "yllcenter", "nodata": "nodata_value"}
_DEFAULT_NO_DATA = -9999.0
_GEOGRAPHIC = re.compile(r"\W*(GEOGC|Projection\s+GEOGRAPHIC)", re.IGNORECASE)  # as WKT, or in ArcInfo's older form


def is_esri(text: Text) -> bool:
    return any(re.match(r"\s*n(cols|rows)\s", line, re.IGNORECASE) for line in text.lines[:20])


def read_esri(text: Text) -> Raster:
    path = text.path
    rows = [(number, cells) for number, line in enumerate(text.lines, 1) if (cells := line.partition("#")[0].split())]
    keys: list[str] = []
    for number, cells in rows:
        if not is_text(cells[0]):
            break
        key = _SPELLINGS.get(cells[0].lower(), cells[0].lower())
        if key not in _KEYS or key in keys or len(cells) != 2:
            raise InputError(
                f"{path}, line {number}: {quoted(' '.join(cells))} does not belong in an ESRI ASCII header; "
                f"give each key once, with one number ({', '.join(_KEYS)})"
            )
        keys.append(key)
    rows[: len(keys)] = [(number, cells[1:]) for number, cells in rows[: len(keys)]]
    ends = list(accumulate(len(cells) for _, cells in rows))
    numbers, decimal = read_numbers(
        [cell for _, cells in rows for cell in cells],
        lambda index: f"{path}, line {rows[bisect_right(ends, index)][0]}",
    )
    header, values = dict(zip(keys, numbers[: len(keys)].tolist(), strict=True)), numbers[len(keys) :]

    def entry(*names: str, positive: bool = False) -> float:
        given = [header[name] for name in names if name in header]
        if len(given) != 1 or not np.isfinite(given[0]) or (positive and given[0] <= 0):
            kind = "positive number" if positive else "number"
            raise InputError(f"{path}: give one {kind} for {' or '.join(names)} in its header")
        return given[0]

    ny, nx = (int(entry(name, positive=True)) for name in ("nrows", "ncols"))
    require_modest_array(path, (ny, nx))
    if (ny, nx) != (header["nrows"], header["ncols"]) or values.size != ny * nx:
        raise InputError(
            f"{path} declares {header['nrows']:g} rows of {header['ncols']:g} values, but holds {values.size} values: "
            "correct the header, or copy the file again if it is cut short"
        )
    if nx != ny and [len(cells) for _, cells in rows[len(keys) :]] == [ny] * nx and min(nx, ny) > 1:
        raise InputError(f"{path} has {nx} lines of {ny} values, transposed from its header: swap ncols and nrows")
    dx, dy = (entry("cellsize", name, positive=True) for name in ("dx", "dy"))
    west, south = (
        entry(f"{axis}llcorner", f"{axis}llcenter") + (step / 2 if f"{axis}llcorner" in header else 0)
        for axis, step in (("x", dx), ("y", dy))
    )
    notes, projection = band_notes(path), side_car(path, ".prj")
    for code in (header.get("nodata_value", _DEFAULT_NO_DATA), notes.get("NoDataValue", np.nan)):
        values[equals_code(values, code) | np.isclose(values, code, 1e-7, 0)] = np.nan  # GDAL compares in float32
    values = values * notes.get("Scale", 1) + notes.get("Offset", 0)
    system = projection.read_text("utf-8-sig", "replace") if projection else ""
    degrees = bool(_GEOGRAPHIC.match(system))
    axes = regular_axis("y", south, dy, ny), regular_axis("x", west, dx, nx, degrees)
    form = "ESRI ASCII" + (", decimal comma" if decimal == "comma" else "") + ", first row north"
    return arrange(path, values.reshape(ny, nx)[::-1], axes, [form], system)
