"""The rows of a table that belong to one well or sensor must agree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from invsolve.problem.dates import NUMBER, kind_of
from invsolve.problem.rows import Rows

_SAME_PLACE = 1e-6  # of the survey's extent


def well_numbers(wells: Rows) -> np.ndarray:
    """Rows at one place are one well."""
    return np.unique(_places(wells), axis=0, return_inverse=True)[1].ravel()


def with_radii(wells: Rows) -> Rows:
    """A radius given in one row of a well holds for its others. One of 0 is none, as is a blank."""
    numbers = well_numbers(wells)
    for name in (name for name in ("radius", "casing_radius") if name in wells):
        given = wells[name]
        if given.dtype.kind != "f":
            is_word = np.array([kind_of(cell) not in (NUMBER, "") for cell in given.tolist()])
            complaint = f"{name} is not a number; write a plain one, in the unit of x"
            wells.refuse(is_word if is_word.any() else given != "", complaint)
        wells.refuse((given < 0) | np.isinf(given), f"{name} must be positive; leave it blank if the well has none")
        largest = np.full(len(given), np.nan)
        np.fmax.at(largest, numbers, given)
        if (less := given < largest[numbers]).any():
            wells.refuse(numbers == numbers[less.argmax()], f"{name} differs between rows of one well; give it one")
        wells = replace(wells, columns={**wells, name: np.where(largest > 0, largest, np.nan)[numbers]})
    if "casing_radius" in wells:
        lacking = (wells["casing_radius"] > 0) & np.isnan(wells.get("radius", np.nan))
        wells.refuse(lacking, "casing_radius needs a radius too: give that of the screen")
    if "radius" in wells:
        _refuse_nested(wells, numbers)
    return wells


def _refuse_nested(wells: Rows, numbers: np.ndarray) -> None:
    """Otherwise the steps of one well, with its place retyped, would pump at once."""
    from scipy.spatial import KDTree  # slow to import

    first = np.unique(numbers, return_index=True)[1]
    places = _places(wells)[first]
    apart, nearest = (found[:, 0] for found in KDTree(places).query(places, k=[2]))
    if (holds := apart < wells["radius"][first]).any():
        wells.refuse(
            np.isin(numbers, [holds.argmax(), nearest[holds.argmax()]]),
            "one well lies within another's radius; give the rows of one well one place, and a radius in the unit of x",
        )


def _places(wells: Rows) -> np.ndarray:
    return np.column_stack([wells[axis] for axis in "xyz" if axis in wells])


def about_names(wells: Rows, points: Rows) -> Iterator[str]:
    """Of a name at two places. It may be at several depths."""
    tables = [rows for rows in (wells, points) if "name" in rows]
    if not tables:
        return
    names, x, y = (np.concatenate([rows[key] for rows in tables]) for key in ("name", "x", "y"))
    _, firsts, numbers = np.unique(names, return_index=True, return_inverse=True)
    first = firsts[numbers]
    radii = np.nan_to_num(np.concatenate([rows.get("radius", np.zeros(len(rows.lines))) for rows in tables]))
    slack = _SAME_PLACE * max(np.ptp(x), np.ptp(y))
    if (moved := (names != "") & (np.hypot(x - x[first], y - y[first]) > radii[first] + slack)).any():
        rows = [(each.origin, line) for each in tables for line in each.lines.tolist()]
        index = int(moved.argmax())
        here, there = (f"({x[i]:.10g}, {y[i]:.10g})" for i in (index, first[index]))
        yield (
            "{}, row {}: ".format(*rows[index])
            + f"{str(names[index])!r} is at {here}, but at {there} in "
            + "{}, row {}; mend the coordinates, or give each place its own name".format(*rows[first[index]])
        )
