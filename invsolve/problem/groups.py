"""The names under which inflows are measured and reported: the sides, and the groups of fixed cells and leaks."""

from invsolve.problem.equation import Equation, table
from invsolve.problem.grid import Grid
from invsolve.problem.rows import Rows

GROUPED = ("fixed", "leaks")
_SIDES = tuple(axis + end for axis in "xyz" for end in ("min", "max"))
_TERMS = {*_SIDES, *GROUPED, "wells", "source", "leakance", "storage", "casing"}


def side_names(grid: Grid) -> tuple[str, ...]:
    return _SIDES[: 2 * len(grid.axes)]


def names_in(rows: Rows) -> list[str]:
    """With one plain space between words."""
    return [" ".join(name.split()) for name in rows["name"].tolist()] if "name" in rows else [""] * len(rows.lines)


def group_names(rows: Rows, key: str) -> list[str]:
    """For each row of the table `key`. A name that another term of the budget has is told apart from it."""
    names = [name or key for name in names_in(rows)]
    return [f"{name} ({key})" if name in _TERMS and name != key else name for name in names]


def outlet_names(grid: Grid, equation: Equation) -> list[str]:
    """Fixed cells and leaks of one name are one group."""
    groups = (name for key in GROUPED if (rows := table(equation, key)) for name in group_names(rows, key))
    return [*side_names(grid), *dict.fromkeys(groups)]
