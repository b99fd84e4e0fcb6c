"""A whole problem, as frozen classes that mirror the tables of a problem file, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.anchoring import balancing_source, is_floating, refuse_imbalance, refuse_islands
from invsolve.problem.boundary import ZERO, Boundary, sides, unknown_sides
from invsolve.problem.checks import require_positive, require_shape
from invsolve.problem.data import FEWEST_FIELD_VALUES, Data
from invsolve.problem.equation import Equation, table
from invsolve.problem.footprint import host_bytes, require_room
from invsolve.problem.grid import Grid, active_cells, describe_cell
from invsolve.problem.labelled import Labels, with_heights
from invsolve.problem.layout import Layout, lay_out
from invsolve.problem.nodata import describe_cells, refuse_certain_codes
from invsolve.problem.prior import FOREIGN_KEYS, Prior, blocks_along
from invsolve.problem.readings import Readings, name_experiments, point_readings
from invsolve.problem.rows import TABLES, Rows


class InputFile(NamedTuple):
    path: Path  # as it was given
    description: str  # what was read from it
    place: Path  # absolute
    sha256: str | None
    warnings: tuple[str, ...] = ()  # given while it was read


class Setup(NamedTuple):
    """A problem worked out on its grid."""

    experiments: tuple[str, ...]
    layout: Layout
    readings: Readings | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """What to solve or recover, and from what. A forward problem has no unknown field, and needs no data."""

    grid: Grid
    equation: Equation = field(default_factory=Equation)
    boundary: Boundary = field(default_factory=Boundary)
    data: Data | None = None
    prior: Prior = field(default_factory=Prior)
    title: str = ""
    _files: Mapping[str, InputFile] = field(default_factory=dict, repr=False)  # by the key that named each
    _setup: Setup = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for kind in (Grid, Equation, Boundary, Prior, *([] if self.data is None else [Data])):
            if not isinstance(getattr(self, kind.__name__.lower()), kind):
                raise InputError(f"{kind.__name__.lower()} must be an invsolve.{kind.__name__}")
        if not isinstance(self.title, str):
            raise InputError(f"title must be text, not {self.title!r}")
        if isinstance(self.equation.coefficient, str) and isinstance(self.equation.source, str):
            raise InputError('only one of coefficient and source can be "unknown"')
        require_room(self.grid.shape, 1, False, host_bytes(), "this machine")
        for name in ("grid", "equation", *([] if self.data is None else ["data"])):
            object.__setattr__(self, name, with_heights(getattr(self, name), self.grid.coordinates))
        _check_dimensions(self)
        _check_fields(self)
        _check_prior(self)
        points = points_of(self)
        experiments = name_experiments(table(self.equation, "wells"), points)
        require_room(self.grid.shape, len(experiments), False, host_bytes(), "this machine")
        layout = lay_out(self.grid, self.equation, self.boundary, experiments)
        readings = point_readings(self.grid, points, experiments) if points else None
        object.__setattr__(self, "_setup", Setup(experiments, layout, readings))
        _check_flows(self)


def setup(problem: Problem) -> Setup:
    return problem._setup


def files(problem: Problem) -> Mapping[str, InputFile]:
    return problem._files


def warnings_on_reading(problem: Problem) -> list[str]:
    return [message for file in files(problem).values() for message in file.warnings]


def unknown_field(problem: Problem) -> str | None:
    return next((name for name in ("coefficient", "source") if isinstance(getattr(problem.equation, name), str)), None)


def points_of(problem: Problem) -> Rows | None:
    return None if problem.data is None else cast(Rows | None, problem.data.points)  # as Data has validated them


def tables_of(problem: Problem) -> dict[str, Rows]:
    given = {key: points_of(problem) if key == "points" else table(problem.equation, key) for key in TABLES}
    return {key: rows for key, rows in given.items() if rows}


def labels_of(problem: Problem) -> Labels:
    """What the fields that came as labelled arrays said of their axes."""
    parts = (problem.grid, problem.equation, problem.data)
    return {key: labels for part in parts if part is not None for key, labels in part._labels.items()}


def has_field(problem: Problem) -> bool:
    return problem.data is not None and problem.data.field is not None


def observed_field(problem: Problem) -> np.ndarray | None:
    """Whole-field data, with NaN in inactive cells too."""
    if problem.data is None or problem.data.field is None:
        return None
    return np.where(active_cells(problem.grid), problem.data.field, np.nan)


def prior_kind(problem: Problem) -> str:
    return problem.prior.kind or ("matern" if points_of(problem) else "smooth")


def is_plain(problem: Problem) -> bool:
    """Whether it is what `sweep` and `solve` take: the whole box, with u = 0 all round and nothing at points."""
    equation, ends = problem.equation, sides(problem.boundary, problem.grid.axes)
    extras = problem.grid.active, equation.wells, equation.fixed, equation.leaks
    all_zero = all(pair == (ZERO, ZERO) for pair in ends)
    return all_zero and all(extra is None for extra in extras) and equation.vertical_ratio == 1


def require_valid_field(grid: Grid, key: str, values: np.ndarray, name: str) -> None:
    """`key` says whether it is the coefficient or the source."""
    require_shape(name, values.shape, grid.shape)
    valid = np.isfinite(values) if key == "source" else np.isfinite(values) & (values > 0)
    if (wrong := active_cells(grid) & ~valid).any():
        index, requirement = tuple(np.argwhere(wrong)[0].tolist()), "finite" if key == "source" else "positive"
        others = f", and wrong in {wrong.sum() - 1} more cell(s)" if wrong.sum() > 1 else ""
        raise InputError(
            f"{name} must be {requirement}, but is {values[index]:g} at index {list(index)} "
            f"({describe_cell(grid, index)}){others}: mend it, or make that cell inactive"
        )


def refuse_unknown_sides(problem: Problem) -> None:
    if names := unknown_sides(problem.boundary):
        raise InputError(f'{names[0]} is "unknown", which only invsolve.predict takes: give it a number')


def named(problem: Problem, key: str) -> str:
    return f"{key} ({files(problem)[key].path})" if key in files(problem) else key


def _check_dimensions(problem: Problem) -> None:
    if problem.grid.nz is not None:
        return
    in_3d_only = {
        "zmin": problem.boundary.zmin is not None,
        "zmax": problem.boundary.zmax is not None,
        "vertical_ratio": problem.equation.vertical_ratio != 1,
        "blocks_z": problem.prior.blocks_z is not None,
    }
    for key, given in in_3d_only.items():
        if given:
            raise InputError(f"{key} is given, but the grid is 2D: give the grid nz and z, or leave {key} out")


def _check_fields(problem: Problem) -> None:
    grid = problem.grid
    for key in ("coefficient", "source"):
        if np.ndim(values := getattr(problem.equation, key)):
            require_valid_field(grid, key, values, named(problem, key))
            if key == "source":  # a huge κ may be meant, and a negative one has just been refused
                refuse_certain_codes(named(problem, key), np.where(active_cells(grid), values, np.nan), "rate")
    if problem.data is not None and problem.data.field is not None:
        require_shape(named(problem, "field"), np.shape(problem.data.field), grid.shape)
        _check_observed(named(problem, "field"), cast(np.ndarray, observed_field(problem)))


def _check_observed(name: str, field: np.ndarray) -> None:
    if np.count_nonzero(~np.isnan(field)) < FEWEST_FIELD_VALUES:
        raise InputError(f"the data has fewer than {FEWEST_FIELD_VALUES} values in active cells: check the mask")
    if (infinite := np.isinf(field)).any():
        where = describe_cells(infinite)
        raise InputError(f"{name} must be finite, or NaN for a gap, but is {field[infinite][0]:g} in {where}")
    refuse_certain_codes(name, field, "measured")


def _check_prior(problem: Problem) -> None:
    prior, grid, kind = problem.prior, problem.grid, prior_kind(problem)
    for key in FOREIGN_KEYS[kind]:
        if getattr(prior, key) is not None:
            kinds = " or ".join(other for other, foreign in FOREIGN_KEYS.items() if key not in foreign)
            raise InputError(f"a {kind} prior has no {key}: leave it out, or make the kind {kinds}")
    if np.ndim(prior.length or 0) and (kind == "smooth" or np.size(prior.length or 0) != len(grid.axes)):
        expected = "" if kind == "smooth" else f", or [{', '.join(reversed(grid.axes))}]"
        raise InputError(f"the length of a {kind} prior must be one number{expected}")
    for axis, count, n in zip(grid.axes, blocks_along(prior, grid.axes) or grid.shape, grid.shape, strict=True):
        if count is None or count > n:
            raise InputError(f"with blocks, blocks_{axis} must be given too, and be at most n{axis} = {n}")
    if unknown_field(problem) == "coefficient":
        if prior.median is not None:
            require_positive("the median of κ", prior.median)
        if prior.bounds is not None and (prior.bounds[0] < 0 or prior.bounds[1] <= 0):
            raise InputError(f"bounds are on κ itself, not on ln κ, so they cannot be {list(prior.bounds)}")


def _check_flows(problem: Problem) -> None:
    (experiments, layout, readings), unknown = setup(problem), unknown_field(problem)
    refuse_islands(problem.grid, layout, named(problem, "active"))
    if has_field(problem) and len(experiments) > 1:
        raise InputError(f"a field is the data of one experiment, but the wells name {len(experiments)}: use points")
    source = None if unknown == "source" else np.nan_to_num(problem.equation.source)
    open_sides = unknown_sides(problem.boundary)
    if is_floating(layout):
        if open_sides:
            raise InputError(f"nothing fixes the level of u, so the flux through {open_sides[0]} must balance: give it")
        wells, points = table(problem.equation, "wells"), points_of(problem)
        refuse_imbalance(problem.grid, layout, source, experiments, f"{wells.origin}: " if wells else "")
        low, high = problem.prior.bounds or (-np.inf, np.inf)
        if unknown == "source" and not low <= (mean := balancing_source(layout)) <= high:
            raise InputError(f"nothing fixes the level of u, so the source must average {mean:.6g}: widen the bounds")
        if has_field(problem):
            raise InputError("nothing fixes the level of u, but a field has one: give a side a value, or fix a cell")
        if points and readings:
            complaint = "nothing fixes the level of u, so readings must be differences"
            points.refuse(readings.reference < 0, f"{complaint}: add x_ref and y_ref, or a fixed cell")
    if unknown == "coefficient" and not (np.any(source) or layout.inflow.any() or layout.held.any() or open_sides):
        raise InputError("nothing drives a flow, so u is the same whatever κ is: give the known source, or wells")
