"""Signs that a problem's tables and fields do not say what their author meant."""

from collections.abc import Iterator

import numpy as np

from invsolve.problem.equation import table
from invsolve.problem.nodata import MOST_CODES, Kind, about_a_field, far_from_the_others, nodata_codes
from invsolve.problem.problem import Problem, named, observed_field, points_of, setup
from invsolve.problem.rows import Rows

FIELD_KINDS: dict[str, Kind] = {"coefficient": "material", "source": "flow"}
_COLUMN_KINDS: dict[str, Kind] = {"rate": "flow", "conductance": "material", "level": "level", "value": "level"}


def about_the_input(problem: Problem) -> Iterator[str]:
    yield from _about_codes(problem)


def _about_codes(problem: Problem) -> Iterator[str]:
    if (points := points_of(problem)) and (readings := setup(problem).readings):
        is_difference = readings.reference >= 0
        for name in (name for name in ("value", "baseline") if name in points):
            yield from _coded_rows(points, name, "measured", [is_difference, ~is_difference], "leave it blank")
    for rows in filter(None, (table(problem.equation, key) for key in ("wells", "fixed", "leaks"))):
        for name in (name for name in _COLUMN_KINDS if name in rows):
            yield from _coded_rows(rows, name, _COLUMN_KINDS[name], [slice(None)], "mend or remove the row")
    active = None if problem.grid.active is None else np.asarray(problem.grid.active)
    for key, kind in FIELD_KINDS.items():
        if np.ndim(values := getattr(problem.equation, key)):
            yield from about_a_field(named(problem, key), values, kind, active)
    if (observed := observed_field(problem)) is not None:
        yield from about_a_field(named(problem, "field"), observed, "measured")


def _coded_rows(rows: Rows, name: str, kind: Kind, groups: list, remedy: str) -> Iterator[str]:
    """Each of the `groups` of rows is judged apart."""
    codes = dict.fromkeys(code for group in groups for code in nodata_codes(rows[name][group], kind))
    for code in list(codes)[:MOST_CODES]:
        yield f"{rows.place(rows[name] == code)}: {far_from_the_others(name, code)}, {remedy}"
