"""What flows into the stated grid, term by term. Each is worked out from u, and none as what the others leave."""

from typing import NamedTuple

import numpy as np

from invsolve.inference.forward import Unknowns
from invsolve.problem.equation import LOGARITHMIC, has_term
from invsolve.problem.groups import outlet_names
from invsolve.problem.outlets import Pumped, outlets_of, stated_volumes, steady_pumping
from invsolve.problem.problem import Problem, known_field, mesh_of, setup

_SOLVE_ERROR = 1e-8  # of u's range


class Moment(NamedTuple):
    """One in each experiment of a transient problem."""

    time: np.ndarray
    rise: np.ndarray  # ∂u/∂t on the mesh
    pumped: Pumped
    released: np.ndarray | None  # by each well's casing, if any stores water


def budget_of(problem: Problem, unknowns: Unknowns, u: np.ndarray, moment: Moment | None) -> dict[str, np.ndarray]:
    """Each term in each experiment, from their `u` on the mesh."""
    unknowns = {name: np.asarray(values, float) for name, values in unknowns.items()}

    def field(name: str) -> np.ndarray:
        if name not in unknowns:
            return np.asarray(known_field(problem, name))
        return np.exp(unknowns[name]) if name in LOGARITHMIC else unknowns[name]

    def integral(values: np.ndarray) -> np.ndarray:
        return np.array([np.sum(volume * each, where=volume > 0) for each in values])

    pumped, volume = moment.pumped if moment else steady_pumping(problem), stated_volumes(problem)
    released = 0 if moment is None or moment.released is None else moment.released
    outlets = outlets_of(problem, pumped._replace(rates=pumped.rates + released))
    amounts, level = outlets.amounts(unknowns), setup(problem).layout.level
    inside, kappa, supplied = volume > 0, field("coefficient"), integral(field("source")[None]).repeat(len(u))
    # Only the cells that the links touch are read, as a pass over all of a large u is dear.
    cells, places = np.unique([outlets.links.within, outlets.links.beyond], return_inverse=True)
    within, beyond = places.reshape(2, -1)
    links, touched = outlets.links._replace(within=within, beyond=beyond), u.reshape(len(u), -1)[:, cells] - level

    def terms_at(rise: float) -> dict[str, np.ndarray]:
        """With u raised by so much where it is an unknown of the stated grid."""
        by_link = links.inflows(
            kappa.take(cells) if kappa.ndim else kappa, touched + rise * inside.take(cells), amounts
        )
        linked = [np.bincount(links.outlet, flows, len(amounts)) for flows in by_link]
        inflows = outlets.given + amounts * outlets.area + linked
        terms = dict(zip(outlet_names(mesh_of(problem), problem.equation), inflows.T, strict=True))
        terms |= {"wells": pumped.rates.sum(axis=1), "source": supplied}
        if has_term(problem.equation, "leakance"):
            terms["leakance"] = -integral(field("leakance") * (u + rise))
        return terms

    with np.errstate(all="ignore"):  # a failed solve has its own status
        if moment is None:
            lowest, highest = (each[inside] - level for each in (u.min(axis=0), u.max(axis=0)))
            error = _SOLVE_ERROR * np.max(np.maximum(-lowest, highest), initial=0) + np.spacing(abs(level))
            return _conserving(terms_at(0), terms_at(1), error)
        casing = {} if moment.released is None else {"casing": moment.released.sum(axis=1)}
        return terms_at(0) | {"storage": -integral(field("storage") * moment.rise)} | casing


def _conserving(terms: dict[str, np.ndarray], raised: dict[str, np.ndarray], error: float) -> dict[str, np.ndarray]:
    """After Galerkin's correction of u by a constant, if that is within the solve's `error`. `raised` is for u + 1.

    A river may gain and lose far more than its net flow, beside which that error is then not small.
    """
    slopes = {name: raised[name] - terms[name] for name in terms}
    shift = -np.sum(list(terms.values()), axis=0) / np.sum(list(slopes.values()), axis=0)
    return {name: terms[name] + np.where(np.abs(shift) <= error, shift, 0) * slopes[name] for name in terms}
