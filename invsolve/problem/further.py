"""Readings of other things than u: samples of θ's field, and flows. They follow those of u, in that order."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.boundary import stated_sides
from invsolve.problem.checks import suggestion
from invsolve.problem.equation import LOGARITHMIC, table
from invsolve.problem.groups import group_names, names_in, outlet_names
from invsolve.problem.outliers import repeats
from invsolve.problem.positions import cell_numbers, locate
from invsolve.problem.problem import Problem, further_of, mesh_of, setup, unknown_field
from invsolve.problem.readings import experiment_numbers
from invsolve.problem.rows import Rows

_WIDEST, _NARROWEST = 3.0, 0.005  # of a usual sigma in a logarithm
_USUAL_SHARES = 0.01, 1.0  # of a sigma in the value's own units


def sampled_field(problem: Problem) -> str:
    """θ's, or κ where no field is unknown."""
    return unknown_field(problem) or "coefficient"


def sampled_cells(problem: Problem) -> np.ndarray:
    return cell_numbers(mesh_of(problem), locate(mesh_of(problem), further_of(problem)["samples"]))


def gauged(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The experiment and the outlet of each flow."""
    flows, names = further_of(problem)["flows"], outlet_names(mesh_of(problem), problem.equation)
    numbers, given = {name: number for number, name in enumerate(names)}, np.array(names_in(flows))
    for name in (name for name in given.tolist() if name not in numbers):
        remedy = f"{suggestion(name, names)} (A column 'name' in fixed or leaks makes groups.)"
        flows.refuse(given == name, f"no side, and no group of fixed cells or leaks, is named {name!r}; {remedy}")
    return experiment_numbers(flows, setup(problem).experiments), np.array([numbers[name] for name in given])


def fitted_values(problem: Problem, key: str) -> np.ndarray:
    """Those of the samples as θ, or of the flows. They are NaN where the table only asks for a prediction."""
    rows = further_of(problem)[key]
    values = rows.get("value", np.full(len(rows.lines), np.nan))
    return np.log(values) if is_logarithmic(problem, key) else values


def is_logarithmic(problem: Problem, key: str) -> bool:
    return key == "samples" and sampled_field(problem) in LOGARITHMIC


def by_kind(problem: Problem, count: int) -> dict[str, slice]:
    """Where "data", the readings of u, and each further kind lie among `count` readings in all."""
    sizes = {key: len(rows.lines) for key, rows in further_of(problem).items()}
    sizes = {"data": count - sum(sizes.values())} | sizes
    ends = np.cumsum(list(sizes.values())).tolist()
    return {key: slice(end - size, end) for (key, size), end in zip(sizes.items(), ends, strict=True)}


def check_further(problem: Problem) -> None:
    tables = further_of(problem)
    if samples := tables.get("samples"):
        sampled_cells(problem)
        if is_logarithmic(problem, "samples") and "value" in samples:
            complaint = f"a sample of the {sampled_field(problem)} must be positive: give it, not its logarithm"
            samples.refuse(samples["value"] <= 0, complaint)
    if "flows" in tables:
        gauged(problem)


def check_further_for_fitting(problem: Problem) -> None:
    tables = further_of(problem)
    for key, rows in tables.items():
        if "value" not in rows:
            raise InputError(f"{rows.origin} has no values to fit: add a column 'value', or name it in columns")
        if "sigma" not in rows:
            how = ", as 0.3 for about 30%" * is_logarithmic(problem, key)
            raise InputError(f"{rows.origin} has no column 'sigma': give each of the {key} its error{how}")
    if "samples" in tables and unknown_field(problem) is None:
        raise InputError(f'{tables["samples"].origin}: samples measure a field that is "unknown", but none is')
    if flows := tables.get("flows"):
        sides = [side for pair in reversed(stated_sides(problem.boundary, problem.grid.axes)) for side in pair]
        is_given = np.isin(gauged(problem)[1], np.flatnonzero([isinstance(side.flux, float) for side in sides]))
        remedy = 'remove the row, or make that flux "unknown"'
        flows.refuse(is_given, f"[boundary] gives this side's flux, so its flow tells nothing; {remedy}")


def about_the_groups(problem: Problem) -> Iterator[str]:
    """A flow would be compared with only a part of what was meant."""
    mesh, names = mesh_of(problem), outlet_names(mesh_of(problem), problem.equation)
    spellings = Counter(name.casefold() for name in names)
    if twins := [name for name in names if spellings[name.casefold()] > 1]:
        first, second = [name for name in twins if name.casefold() == twins[0].casefold()][:2]
        yield f"{first!r} and {second!r} name two outlets, each with its own flow; if they are one, spell them alike"
    if fixed := table(problem.equation, "fixed"):
        cells = cell_numbers(mesh, locate(mesh, fixed))
        groups = np.unique(group_names(fixed, "fixed"), return_inverse=True)[1]
        if (shared := repeats(cells) & ~repeats(cells, groups)).any():
            yield f"{fixed.place(shared)}: an earlier row of another name fixes the same cell, and takes all its flow"


def about_the_sigmas(problem: Problem, samples: Rows) -> Iterator[str]:
    if not (is_logarithmic(problem, "samples") and "sigma" in samples):
        return
    sigma, shares = samples["sigma"], samples["sigma"] / samples["value"]
    is_tiny = (sigma < _NARROWEST) & (shares >= _USUAL_SHARES[0]) & (shares < _USUAL_SHARES[1])
    if np.mean(is_odd := is_tiny | (sigma > _WIDEST)) > 0.5:
        yield (
            f"{samples.place(is_odd)}: sigma seems to be in the units of the value, but is taken as that of its "
            "natural logarithm; for an error of about 30%, give 0.3"
        )
