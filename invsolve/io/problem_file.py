"""Reading a problem file, and the tables and fields that it names."""

import os
import tomllib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError, InvsolveWarning, warn
from invsolve.io.delimited import read_text
from invsolve.io.fields import FieldFile, read_field_on
from invsolve.io.provenance import just_read
from invsolve.io.rasters import polygons
from invsolve.io.rasters.geojson import is_json, read_geojson
from invsolve.io.surveys import is_survey_file, read_survey
from invsolve.io.table import read_table
from invsolve.problem.axes import degrees_warning
from invsolve.problem.boundary import Boundary, Side
from invsolve.problem.checks import suggestion
from invsolve.problem.crs import is_geographic, require_same_crs
from invsolve.problem.data import Data
from invsolve.problem.equation import FIELDS, UNKNOWN, Equation
from invsolve.problem.grid import Grid, is_open
from invsolve.problem.prior import FURTHER, Prior
from invsolve.problem.problem import InputFile, Problem
from invsolve.problem.resistivity.domain import under_the_ground
from invsolve.problem.resistivity.survey import ElectrodeSurvey
from invsolve.problem.rows import OF_TIME, TABLES, Columns, Rows, with_units
from invsolve.problem.units import refuse_mixed_units

_SECTIONS = {"grid": Grid, "equation": Equation, "boundary": Boundary, "data": Data, "prior": Prior}
USUAL_NAMES = {  # of the array to take from a file that holds several
    "active": ("active", "mask"),
    "coefficient": ("coefficient", "kappa"),
    "source": ("source", "f"),
    "storage": ("storage",),
    "leakance": ("leakance",),
    "zones": ("zones", "zone"),
    "field": ("u_obs", "uobs", "data/observed", "u"),
}


def load_problem(path: str | os.PathLike[str]) -> Problem:
    """Read and check a TOML problem file. The paths in it are relative to the file.

    The file of a resistivity survey stands for the problem of finding the ground's conductivity from it.
    """
    path = Path(path)
    stands_for: dict[str, Any] = {"equation": {"coefficient": UNKNOWN}, "data": {"survey": path.name}}
    document = stands_for if is_survey_file(path) else _parse(path)
    with _within(path):
        _check_keys(document)
    reader = _Reader(path, document)
    tables = {name: reader.section(name) for name in _SECTIONS if name in document and name not in ("grid", "data")}
    tables |= {"data": reader.data or reader.section("data")} if "data" in document else {}
    if reader.is_boxed:  # the box touches the outline only here and there, so its sides are closed like the rest
        sides = tables.get("boundary", Boundary())
        tables["boundary"] = replace(sides, default=sides.default or Side(flux=0.0))
    with _within(path):
        return Problem(grid=reader.grid, **tables, title=document.get("title", ""), _files=reader.files)


def read_rows(
    path: Path, columns: Columns, grid: Grid, renamed: Mapping[str, str] | None = None, beside: Iterable[Rows] = ()
) -> tuple[Rows, InputFile]:
    """The rows of a table for this grid, and what was read. Its lengths must agree with the tables `beside` it."""
    heights = () if is_open(grid) else ("z",) if grid.nz else ("z", "z_ref")  # a z makes a chosen grid 3D
    optional = [name for name in columns.optional if name not in heights]
    required = [*columns.required, *(["z"] if grid.nz and "x" in columns.required else [])]
    renamed = {name: header for name, header in (renamed or {}).items() if name in required + optional}
    skip_if_blank = [name for name in ("value", "drawdown") if name in optional]
    table = read_table(path, required, optional, skip_if_blank=skip_if_blank, columns=renamed)
    found = Rows(table.columns, str(path), table.lines, table.skipped, table.headers, table.units, table.ignored)
    refuse_mixed_units(with_units([found, *beside]))
    return found, just_read(table.path, table.description)


class _Reader:
    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        self.path, self.document = path, document
        self.files = {"problem": just_read(path, "the problem file")}
        self.tables: dict[str, Rows] = {}
        keys = dict(document.get("grid", {}))
        mask = keys.pop("active", None)
        self.is_boxed = mask is not None and "cell" in keys
        self.crs_origin: object = f"the grid of {path}"
        with _within(path, "grid"):
            self.grid = Grid(**{key: keys[key] for key in keys if key in ("cell", "crs") or not self.is_boxed})
        with self._keeping_warnings("problem"):
            warn(*[degrees_warning(f"{path}, [grid] crs")] * is_geographic(self.grid.crs))
        if self.is_boxed:
            self._box(self._locate("grid", "active", mask), keys)
        if mask is not None:
            active = self._field("grid", "active", mask)
            with _within(path, "grid"):
                self.grid = replace(self.grid, active=active)
        self.data = self.section("data") if "survey" in document.get("data", {}) else None
        if self.data:  # field files are laid on the grid that it decides
            with _within(path):
                self.grid = replace(under_the_ground(self.grid, self.data.survey), crs=self.grid.crs)

    def section(self, name: str) -> Any:
        keys = dict(self.document[name])
        everywhere, here = self.document.get("columns", {}), keys.pop("columns", {})
        for key, value in keys.items():
            if key in TABLES:
                renamed = everywhere | everywhere.get(key, {}) | here | here.get(key, {})
                keys[key] = self._table(name, key, value, renamed)
            elif key == "survey":
                keys[key] = self._survey(value)
            elif name == "prior" and key in FURTHER:
                if "zones" in value:
                    keys[key] = value | {"zones": self._field(f"prior.{key}", "zones", value["zones"])}
            elif key in ("field", "zones") or (key in FIELDS and not _is_number(value) and value != UNKNOWN):
                keys[key] = self._field(name, key, value)
        with _within(self.path, name):
            return _SECTIONS[name](**keys)

    def _locate(self, section: str, key: str, name: object) -> Path:
        if not isinstance(name, str) or not name.strip():
            choices = 'a number, "unknown" or ' if key in FIELDS else ""
            raise InputError(f"{self.path}, [{section}]: {key} must be {choices}the name of a file, not {name!r}")
        path = self.path.parent / Path(name).expanduser()
        if key in FIELDS and not (path.suffix[1:2].isalpha() or os.path.lexists(path)):
            remedy = 'write "unknown", a number without quotes, or the name of a file'
            raise InputError(f"{self.path}, [{section}]: {key} = {name!r} names no file: {remedy}")
        return path

    def _field(self, section: str, key: str, name: object) -> np.ndarray:
        file = FieldFile.named(self._locate(section, key, name))
        if is_open(self.grid):
            remedy = "give [grid] nx, ny, x and y, or x_edges and y_edges, to match the file"
            raise InputError(f"{self.path}, [{section}]: {key} is a field, so its cells must be stated: {remedy}")
        role = f"{key} of {section.removeprefix('prior.')}" if "." in section else key
        with self._keeping_warnings(role):
            if key != "field" and is_json(file.path):
                layer = read_geojson(file.path)
                require_same_crs(file.path, layer.crs, self.crs_origin, self.grid.crs)
                raster = polygons.rasterised(layer, self.grid, key, file.dataset, USUAL_NAMES[key])
            else:
                raster = read_field_on(self.grid, file, USUAL_NAMES[key], self.crs_origin)
            self.files[role] = just_read(file.path, raster.description)
        if raster.crs and not self.grid.crs:
            self.grid, self.crs_origin = replace(self.grid, crs=raster.crs), file.path
        return raster.values

    def _box(self, name: Path, keys: dict[str, Any]) -> None:
        """Takes the outline's box for the grid, in squares of the width `cell`."""
        if not is_json(path := FieldFile.named(name).path):
            raise InputError(
                f"{self.path}, [grid]: cell takes the extent from polygons in GeoJSON, which {path} is not: "
                "save an outline as GeoJSON; for a raster, give its nx, ny, x and y in place of cell"
            )
        with warnings.catch_warnings(action="ignore", category=InvsolveWarning):  # they come again with the mask
            layer = read_geojson(path)
        require_same_crs(path, layer.crs, self.crs_origin, self.grid.crs)
        keys = keys | polygons.box_around(layer, keys["cell"], self.grid.crs) | {"cell": None}
        with _within(self.path, "grid"):
            self.grid = Grid(**keys)

    def _table(self, section: str, key: str, name: object, renamed: Mapping[str, str]) -> Rows:
        path, columns = self._locate(section, key, name), TABLES[key]
        if self.document.get("equation", {}).get("storage", 0) == 0:
            columns = columns._replace(optional=tuple(name for name in columns.optional if name not in OF_TIME))
        with self._keeping_warnings(key):
            self.tables[key], self.files[key] = read_rows(path, columns, self.grid, renamed, self.tables.values())
        return self.tables[key]

    def _survey(self, name: object) -> ElectrodeSurvey:
        path = self._locate("data", "survey", name)
        with self._keeping_warnings("survey"):
            survey, description = read_survey(path)
            self.files["survey"] = just_read(path, description)
        return survey

    @contextmanager
    def _keeping_warnings(self, key: str) -> Iterator[None]:
        """Those of a file's reader go on to the user, and stay with the file for the result to keep."""
        with warnings.catch_warnings(record=True, action="always", category=InvsolveWarning) as caught:
            yield
        told = warn(*(str(each.message) for each in caught or () if each.category is InvsolveWarning))
        self.files[key] = self.files[key]._replace(warnings=tuple(told))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _parse(path: Path) -> dict[str, Any]:
    text = "\n".join(read_text(path, "a TOML problem file").lines)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "; in a path write / or use single quotes" if "\\" in text else ""
        other = "" if path.suffix.lower() == ".toml" else "; a file of observed values goes after --data"
        raise InputError(f"{path} is not valid TOML: {error}{hint}{other}") from error


def _check_keys(document: dict[str, Any]) -> None:
    # A further unknown's name is a key of [prior] too, but is first of all that of its own section.
    homes = {field.name: name for name, kind in reversed(_SECTIONS.items()) for field in fields(kind)} | {"title": ""}

    def refuse(key: str, section: str, known: list[str]) -> None:
        home = homes.get(key)
        remedy = suggestion(key, known) if home is None else f"it goes {f'under [{home}]' if home else 'at the top'}"
        raise InputError(f"unknown key {key!r}{f' under [{section}]' if section else ''}: {remedy}")

    for section, keys in document.items():
        if section not in ("title", "columns", *_SECTIONS):
            refuse(section, "", ["title", "columns", *_SECTIONS])
        if section not in _SECTIONS:
            continue
        if not isinstance(keys, dict):
            raise InputError(f"{section} must be a table: put a line [{section}] above its keys")
        known = [field.name for field in fields(_SECTIONS[section])]
        if section in ("equation", "data"):
            known.append("columns")
        for key in keys:
            if key not in known:
                refuse(key, section, known)
            if section == "prior" and key in FURTHER and not isinstance(keys[key], dict):
                remedy = f"it goes under [{homes[key]}], and the keys of its prior under [prior.{key}]"
                raise InputError(f"{key} under [prior] is not a table: {remedy}")
        _check_columns(f"columns under [{section}]", keys.get("columns", {}), [key for key in keys if key in TABLES])
    _check_columns("[columns]", document.get("columns", {}), list(TABLES))
    _check_grid(document.get("grid", {}))


def _check_grid(grid: dict[str, Any]) -> None:
    if grid.keys() <= {"cell", "crs"}:
        return
    if {"cell", "active"} <= grid.keys() <= {"cell", "active", "crs", "nz", "z", "z_edges"}:
        grid = {key: grid[key] for key in grid if key != "cell"} | dict.fromkeys(("nx", "ny", "x", "y"))  # an outline's
    counted = [axis for axis in "xyz" if grid.keys() & {f"n{axis}", f"{axis}_edges"}]
    for axis in "xy":
        if axis not in counted:
            chosen = "" if counted else "; to have the grid chosen, give nothing but cell"
            chosen = "; or, with an outline of polygons, cell" if "active" in grid and not counted else chosen
            raise InputError(f"[grid] needs n{axis}, the number of points along {axis}, or {axis}_edges{chosen}")
    if "cell" in grid:
        raise InputError("[grid] has cell, the finest width of a grid that is chosen: leave out either it or the rest")
    if "z" in grid and "z" not in counted:
        raise InputError("[grid] has z but no nz: give both for 3D, or neither")
    # With no extent at all the box is the unit one, but one axis of length 1 beside real ones is an oversight.
    given = [key for axis in "xyz" for key in (axis, f"{axis}_edges") if key in grid]
    for axis in counted:
        if given and not grid.keys() & {axis, f"{axis}_edges"}:
            raise InputError(f"[grid] has {given[0]} but no {axis}: give its extent as {axis} = [low, high]")


def _check_columns(place: str, renamed: object, tables: list[str]) -> None:
    """`columns` serves every table of its section, or at the top of the file, and `columns.wells` that one alone."""
    known = dict.fromkeys(name for key in tables for names in TABLES[key] for name in names)
    misshapen = InputError(f'{place} must map names to headers, such as {{ x = "Easting" }}')
    if not isinstance(renamed, dict):
        raise misshapen
    for name, header in renamed.items():
        if name in tables:
            _check_columns(place, header, [name])
        elif name not in known:
            remedy = suggestion(name, known) if known else "no table is named there"
            raise InputError(f"unknown key {name!r} in {place}: {remedy}")
        elif not isinstance(header, str):
            raise misshapen


@contextmanager
def _within(path: Path, section: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}{f', [{section}]' if section else ''}: {error}") from error
