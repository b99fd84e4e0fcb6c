"""A whole problem, as frozen classes that mirror the tables of a problem file, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.boundary import FAR, ZERO, Boundary, far_ends, stated_sides
from invsolve.problem.checks import require_shape
from invsolve.problem.chosen_grid import choose_grid
from invsolve.problem.data import FEWEST_FIELD_VALUES, Data
from invsolve.problem.equation import FIELDS, Equation, has_term, table
from invsolve.problem.footprint import host_bytes, require_room
from invsolve.problem.grid import Grid, active_cells, describe_cell, is_graded, is_open
from invsolve.problem.labelled import Label, with_heights
from invsolve.problem.layout import Layout, lay_out
from invsolve.problem.mesh import continued, padded
from invsolve.problem.nodata import describe_cells, refuse_certain_codes
from invsolve.problem.ports import ports_of
from invsolve.problem.positions import locate
from invsolve.problem.prior import Prior, further_priors, own_keys
from invsolve.problem.readings import Readings, name_experiments, point_readings
from invsolve.problem.resistivity import domain
from invsolve.problem.resistivity.survey import ElectrodeSurvey
from invsolve.problem.rows import FURTHER, TABLES, Rows
from invsolve.problem.schedule import Schedule, in_numbers, schedule_of
from invsolve.problem.unknowns import check_prior, stated_priors, unknown_names, with_kind

# Times the grid's longest side. The less will do where u falls off as 1/r, but a cone of depression spreads on.
_FAR_REACH, _FARTHER_REACH = 1e3, 1e5


class InputFile(NamedTuple):
    path: Path  # as it was given
    description: str  # what was read from it
    place: Path  # absolute
    sha256: str | None
    warnings: tuple[str, ...] = ()  # given while it was read


class Setup(NamedTuple):
    """A problem worked out on its mesh. The layout of a transient one is that of the steady state before time 0."""

    experiments: tuple[str, ...]
    layout: Layout
    readings: Readings | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """What to solve or recover, and from what. A forward problem has no unknown field, and needs no data.

    Without a `grid`, one is chosen from the wells and sensors, or from the electrodes, and the sides are far.
    """

    grid: Grid = field(default_factory=Grid)
    equation: Equation = field(default_factory=Equation)
    boundary: Boundary = field(default_factory=Boundary)
    data: Data | None = None
    prior: Prior = field(default_factory=Prior)
    title: str = ""
    _files: Mapping[str, InputFile] = field(default_factory=dict, repr=False)  # by the key that named each
    _setup: Setup = field(init=False, repr=False)
    _mesh: Grid = field(init=False, repr=False)
    _schedule: Schedule | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", self.grid or Grid())
        for kind in (Grid, Equation, Boundary, Prior, *([] if self.data is None else [Data])):
            if not isinstance(getattr(self, kind.__name__.lower()), kind):
                raise InputError(f"{kind.__name__.lower()} must be an invsolve.{kind.__name__}")
        if not isinstance(self.title, str):
            raise InputError(f"title must be text, not {self.title!r}")
        vars(self).update(zip(("equation", "data"), in_numbers(self.equation, self.data), strict=True))
        crs = self.grid.crs
        if survey := survey_of(self):
            domain.refuse_other_terms(self.equation)
            object.__setattr__(self, "grid", domain.under_the_ground(self.grid, survey))
            object.__setattr__(self, "boundary", domain.sides_of(self.grid, self.boundary))
        elif is_open(self.grid):
            object.__setattr__(self, "grid", _chosen_grid(self))
            object.__setattr__(self, "boundary", replace(self.boundary, default=self.boundary.default or FAR))
        if crs != self.grid.crs:
            object.__setattr__(self, "grid", replace(self.grid, crs=crs))
        require_room(self.grid.shape, 1, False, host_bytes(), "this machine")
        for name in ("grid", "equation", "prior", *([] if self.data is None else ["data"])):
            object.__setattr__(self, name, with_heights(getattr(self, name), self.grid.coordinates))
        _check_dimensions(self)
        _check_fields(self)
        for name, prior in (priors_of(self) or {"source": with_kind(own_keys(self.prior), _usual_kind(self))}).items():
            check_prior(prior, name, self.grid)
        wells, points, far = table(self.equation, "wells"), points_of(self), far_ends(self.boundary, self.grid.axes)
        is_transient = has_term(self.equation, "storage")
        if (flows := further_of(self).get("flows")) and is_transient:
            raise InputError(f"{flows.origin}: flows are steady, but storage makes this transient; leave one out")
        experiments = name_experiments(wells, points, flows)
        spreads = (is_transient or has_term(self.equation, "leakance")) and sum(map(any, far)) < 3
        mesh = padded(self.grid, far, domain.reach(survey) if survey else _FARTHER_REACH if spreads else _FAR_REACH)
        require_room(mesh.shape, len(experiments), False, host_bytes(), "this machine")
        object.__setattr__(self, "_mesh", mesh)
        object.__setattr__(self, "_schedule", schedule_of(wells, points) if is_transient else None)
        if wells and is_transient:  # they are off in the layout, but must lie in the grid
            locate(mesh, wells)
        layout = lay_out(mesh, self.equation, self.boundary, None if is_transient else experiments)
        readings = point_readings(mesh, points, experiments) if points else None
        object.__setattr__(self, "_setup", Setup(experiments, layout, readings))
        from invsolve.problem.further import check_further  # these need this module
        from invsolve.problem.steady_state import check_steady_state

        check_further(self)
        if not survey:
            check_steady_state(self)


def setup(problem: Problem) -> Setup:
    return problem._setup


def mesh_of(problem: Problem) -> Grid:
    return problem._mesh


def schedule(problem: Problem) -> Schedule | None:
    """None for a steady problem."""
    return problem._schedule


def is_read_in_a_well(problem: Problem) -> np.ndarray:
    """For each sensor, whether it lies within the radius of one."""
    wells, readings = table(problem.equation, "wells"), setup(problem).readings
    if not (wells and readings and "radius" in wells):
        return np.zeros(len(readings.positions) if readings else 0, bool)
    return ports_of(mesh_of(problem), wells, readings.positions).is_in_a_well


def files(problem: Problem) -> Mapping[str, InputFile]:
    return problem._files


def warnings_on_reading(problem: Problem) -> list[str]:
    return [message for file in files(problem).values() for message in file.warnings]


def unknown_field(problem: Problem) -> str | None:
    """The name of θ."""
    return next((name for name in unknowns_of(problem) if name in FIELDS), None)


def unknowns_of(problem: Problem) -> list[str]:
    return unknown_names(problem.equation, problem.boundary)


def priors_of(problem: Problem) -> dict[str, Prior]:
    """Of each unknown, with its kind."""
    stated, theta = stated_priors(problem.prior, unknowns_of(problem)), unknown_field(problem)
    return {name: with_kind(stated[name], _usual_kind(problem) if name == theta else "uniform") for name in stated}


def prior_of(problem: Problem, name: str) -> Prior:
    return priors_of(problem)[name]


def known_field(problem: Problem, name: str) -> np.ndarray | None:
    """On the mesh, or one number, and harmless in inactive cells. None if it is unknown."""
    if isinstance(values := getattr(problem.equation, name), str):
        return None
    if np.ndim(values):
        values = continued(mesh_of(problem), np.where(active_cells(problem.grid), values, name == "coefficient"))
    return values


def points_of(problem: Problem) -> Rows | None:
    return None if problem.data is None else cast(Rows | None, problem.data.points)  # as Data has validated them


def survey_of(problem: Problem) -> ElectrodeSurvey | None:
    return None if problem.data is None else cast(ElectrodeSurvey | None, problem.data.survey)


def rows_of(problem: Problem) -> Rows | None:
    """Of the readings, at points or in a survey."""
    return survey.rows if (survey := survey_of(problem)) else points_of(problem)


def tables_of(problem: Problem) -> dict[str, Rows]:
    given = vars(problem.equation) | (vars(problem.data) if problem.data else {})
    return {key: given[key] for key in TABLES if given.get(key)}


def further_of(problem: Problem) -> dict[str, Rows]:
    """The samples and the flows, where it has them."""
    return {key: rows for key, rows in tables_of(problem).items() if key in FURTHER}


def reads_u(problem: Problem) -> bool:
    return bool(points_of(problem)) or has_field(problem)


def labels_of(problem: Problem) -> list[tuple[str, tuple[Label, ...]]]:
    """What the fields that came as labelled arrays said of their axes."""
    parts = (problem.grid, problem.equation, problem.data, problem.prior, *further_priors(problem.prior).values())
    return [each for part in parts if part is not None for each in part._labels.items()]


def has_field(problem: Problem) -> bool:
    return problem.data is not None and problem.data.field is not None


def observed_field(problem: Problem) -> np.ndarray | None:
    """Whole-field data, with NaN in inactive cells too."""
    if problem.data is None or problem.data.field is None:
        return None
    return np.where(active_cells(problem.grid), problem.data.field, np.nan)


def prior_kind(problem: Problem) -> str:
    """That of the first unknown."""
    return next((str(prior.kind) for prior in priors_of(problem).values()), _usual_kind(problem))


def _usual_kind(problem: Problem) -> str:
    return "smooth" if problem.data is None or has_field(problem) else "matern"


def is_plain(problem: Problem) -> bool:
    """Whether it is what `sweep` and `solve` take: the whole box, with u = 0 all round and nothing at points."""
    equation, ends = problem.equation, stated_sides(problem.boundary, problem.grid.axes)
    extras = problem.grid.active, equation.wells, equation.fixed, equation.leaks
    all_zero = all(pair == (ZERO, ZERO) for pair in ends)
    is_simple = equation.vertical_ratio == 1 and not has_term(equation, "leakance") and not is_graded(problem.grid)
    return all_zero and all(extra is None for extra in extras) and is_simple


def require_valid_field(grid: Grid, key: str, values: np.ndarray, name: str) -> None:
    """`key` says which of the equation's fields it is."""
    require_shape(name, values.shape, grid.shape)
    rules = {"source": ("finite", True), "coefficient": ("positive", values > 0)}
    requirement, has_sign = rules.get(key, ("zero or positive", values >= 0))
    if (wrong := active_cells(grid) & ~(np.isfinite(values) & has_sign)).any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        others = f", and wrong in {wrong.sum() - 1} more cell(s)" if wrong.sum() > 1 else ""
        raise InputError(
            f"{name} must be {requirement}, but is {values[index]:g} at index {list(index)} "
            f"({describe_cell(grid, index)}){others}: mend it, or make that cell inactive"
        )


def named(problem: Problem, key: str) -> str:
    return f"{key} ({files(problem)[key].path})" if key in files(problem) else key


def _chosen_grid(problem: Problem) -> Grid:
    if not points_of(problem):
        raise InputError("a grid is chosen only from point readings: give [grid] nx and ny, or give points")
    fields = [name for name in FIELDS if np.ndim(getattr(problem.equation, name))]
    fields += ["zones" for prior in priors_of(problem).values() if prior.zones is not None]
    if fields:
        raise InputError(f"{fields[0]} is a field, so its cells must be stated: give [grid] nx, ny, x and y")
    grid = choose_grid(tables_of(problem).values(), table(problem.equation, "wells"), problem.grid.cell)
    for name, side in vars(problem.boundary).items():
        if side is not None and side.far is None:
            raise InputError(f'{name} is not "far", so it needs a place: give [grid] nx, ny, x and y')
    return grid


def _check_dimensions(problem: Problem) -> None:
    if problem.grid.nz is not None:
        return
    in_3d_only = {
        "zmin": problem.boundary.zmin is not None,
        "zmax": problem.boundary.zmax is not None,
        "vertical_ratio": problem.equation.vertical_ratio != 1,
    }
    for key, given in in_3d_only.items():
        if given:
            raise InputError(f"{key} is given, but the grid is 2D: give the grid nz and z, or leave {key} out")


def _check_fields(problem: Problem) -> None:
    grid = problem.grid
    for key in FIELDS:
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
