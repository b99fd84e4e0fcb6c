"""What drives a problem's steady state, and whether it has one. That of a transient problem has the wells off."""

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.anchoring import balancing_source, imbalance, is_floating, refuse_imbalance, refuse_islands
from invsolve.problem.boundary import stated_sides, unknown_fluxes, unknown_sides
from invsolve.problem.columns import NEAR_MISS, nearest
from invsolve.problem.data import quantity
from invsolve.problem.equation import has_term, table
from invsolve.problem.far_field import has_no_outlet, refuse_endless_inflow
from invsolve.problem.layout import volumes
from invsolve.problem.problem import (
    Problem,
    further_of,
    has_field,
    known_field,
    mesh_of,
    named,
    points_of,
    prior_of,
    reads_u,
    schedule,
    setup,
    survey_of,
    unknowns_of,
)


def is_driven(problem: Problem) -> bool:
    layout, drives = setup(problem).layout, has_term(problem.equation, "source") or unknown_sides(problem.boundary)
    return bool(drives or layout.inflow.any() or layout.held.any() or (layout.has_leakance and layout.level))


def is_at_rest(problem: Problem) -> bool:
    """Whether the steady state with the wells off adds nothing to the readings of a transient problem or a drawdown."""
    if quantity(points_of(problem)) == "drawdown":
        return True
    return schedule(problem) is not None and not (is_driven(problem) or setup(problem).layout.level)


def is_scale_arbitrary(problem: Problem) -> bool:
    """Whether nothing that is read tells κ from its multiples."""
    return is_blind_to_scale(problem) and not further_of(problem)


def is_blind_to_scale(problem: Problem) -> bool:
    """Whether κ is unknown and only fixed values drive the flow, so that u is the same for every multiple of it."""
    layout, names = setup(problem).layout, unknowns_of(problem)
    if (
        "coefficient" not in names
        or "source" in names
        or schedule(problem)
        or layout.has_leakance
        or survey_of(problem)
    ):
        return False
    has_flux = any(side.flux for pair in stated_sides(problem.boundary, problem.grid.axes) for side in pair)
    has_source = np.any(known_field(problem, "source") * volumes(layout))
    return not (has_flux or has_source or layout.inflow.any() or layout.leak.any())


def check_steady_state(problem: Problem) -> None:
    (experiments, layout, _), mesh, points = setup(problem), mesh_of(problem), points_of(problem)
    wells = table(problem.equation, "wells")
    if points and quantity(points) == "drawdown" and not wells:
        raise InputError(f"{points.origin}: a drawdown is what wells cause, but there are none; give wells")
    if schedule(problem):
        if is_at_rest(problem):  # storage alone then holds u
            return
        experiments, wells = ("",), None
    refuse_islands(mesh, layout, named(problem, "active"))
    if has_field(problem) and len(experiments) > 1:
        raise InputError(f"a field is the data of one experiment, but the wells name {len(experiments)}: use points")
    if is_floating(layout):
        _check_floating(problem, experiments, f"{wells.origin}: " if wells else "")
    _check_far_field(problem, experiments)
    is_kriged = list(further_of(problem)) == ["samples"] and not reads_u(problem)
    if "coefficient" in unknowns_of(problem) and not (schedule(problem) or is_driven(problem) or is_kriged):
        raise InputError("nothing drives a flow, so u is the same whatever κ is: give the known source, or wells")


def _check_floating(problem: Problem, experiments: tuple[str, ...], wells_name: str) -> None:
    (_, layout, readings), points = setup(problem), points_of(problem)
    if open_sides := unknown_sides(problem.boundary):
        raise InputError(f"nothing fixes the level of u, so the flux through {open_sides[0]} must balance: give it")
    refuse_imbalance(mesh_of(problem), layout, known_field(problem, "source"), experiments, wells_name)
    if "source" in unknowns_of(problem):
        low, high = prior_of(problem, "source").bounds or (-np.inf, np.inf)
        if not low <= (mean := balancing_source(layout)) <= high:
            raise InputError(f"nothing fixes the level of u, so the source must average {mean:.6g}: widen the bounds")
    if has_field(problem):
        raise InputError("nothing fixes the level of u, but a field has one: give a side a value, or fix a cell")
    if points and readings:
        complaint = "nothing fixes the level of u, so readings must be differences"
        points.refuse(readings.reference < 0, f"{complaint}: add x_ref and y_ref, or a fixed cell")


def _check_far_field(problem: Problem, experiments: tuple[str, ...]) -> None:
    (_, layout, readings), mesh, points = setup(problem), mesh_of(problem), points_of(problem)
    is_change_alone = is_at_rest(problem) and "flows" not in further_of(problem)
    source = np.zeros(()) if is_change_alone else known_field(problem, "source")
    if not is_change_alone:
        refuse_endless_inflow(mesh, problem.boundary, layout, source)
    if not has_no_outlet(mesh, problem.boundary, layout) or (readings and (readings.reference >= 0).all()):
        return
    is_open = source is None or unknown_fluxes(problem.boundary)
    cause = "the source or flux that is unknown may be one" if is_open else imbalance(mesh, layout, source, experiments)
    could_wait = bool(problem.equation.wells and not schedule(problem))
    if cause and could_wait and points and (header := nearest("time", points.unused, NEAR_MISS)):
        raise InputError(
            f"{points.origin} has a column {header!r}, but with no storage the problem is steady, and with far "
            'sides u is then not finite: give storage, as a number or "unknown", or else leakance'
        )
    if cause:
        raise InputError(
            f"with far sides, a steady u in two dimensions is not finite under a net source, and {cause}: "
            "give leakance, balanced sources or difference readings" + ", or storage and times" * could_wait
        )
