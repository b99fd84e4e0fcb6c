"""The product of the priors of several unknowns, on their one vector of parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from invsolve.priors.covariance import Diagonal
from invsolve.priors.family import Family, Member
from invsolve.priors.penalties import BoundPenalty
from invsolve.priors.space import Space
from invsolve.problem.prior import Prior


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class JointCovariance:
    """Block diagonal, with each unknown's covariance or its root. An unknown with no block has no variance."""

    space: Space
    parts: dict[str, Any]

    @property
    def sizes(self) -> dict[str, int]:
        """For a root, how many independent unit normals make one draw of each unknown."""
        return {name: part.size for name, part in self.parts.items()}

    def apply(self, vector: Array) -> Array:
        parts = self.parts
        return self.space.mapped(lambda name, part: parts[name].apply(part) if name in parts else 0 * part, vector)

    def solve(self, vector: np.ndarray) -> Any | None:
        """C⁻¹ times it, on the host, where that is cheap."""
        if not all(isinstance(part, Diagonal) for part in self.parts.values()):
            return None
        return self.space.mapped(lambda name, part: self.parts[name].solve(part), vector)

    def colour(self, normals: dict[str, Array]) -> Array:
        return self._joined({name: part.colour(normals[name]) for name, part in self.parts.items()})

    def variance(self) -> np.ndarray:
        return self._joined({name: part.variance() for name, part in self.parts.items()})

    def root(self) -> "JointCovariance":
        return JointCovariance(self.space, {name: part.root() for name, part in self.parts.items()})

    def _joined(self, parts: dict[str, Any]) -> Any:
        shapes = zip(self.space.names, self.space.parameter_shapes, strict=True)
        return self.space.joined({name: parts[name] if name in parts else np.zeros(shape) for name, shape in shapes})


class JointPrior:
    def __init__(self, families: Mapping[str, Family]) -> None:
        self.families = dict(families)
        self.first = {name: family.first for name, family in families.items()}
        self.is_bounded = any(family.prior.bounds for family in families.values())
        self.space = Space(tuple(families), tuple(family.partition for family in families.values()))

    def covariance(self, members: Mapping[str, Member]) -> JointCovariance:
        return JointCovariance(self.space, {name: self.families[name].covariance(members[name]) for name in members})

    def parameters(self, unknowns: Mapping[str, Any]) -> np.ndarray:
        """An unknown that is left out takes its first mean."""
        parts = {name: family.averaged(unknowns.get(name, np.nan)) for name, family in self.families.items()}
        return self.space.joined(parts)

    def cell_counts(self) -> np.ndarray:
        """The active, stated volume that each parameter stands for, in cells of average size."""
        return self.space.joined({name: family.cell_counts for name, family in self.families.items()})

    def allowed(self, parameters: np.ndarray) -> np.ndarray:
        return self.space.mapped(lambda name, part: self.families[name].allowed(part), parameters)

    def clipped(self, parameters: np.ndarray) -> np.ndarray:
        return self.space.mapped(lambda name, part: np.clip(part, *self.families[name].bounds), parameters)

    def within_bounds(self, members: Mapping[str, Member]) -> dict[str, Member]:
        return {
            name: member._replace(mean=float(np.clip(member.mean, *self.families[name].bounds)))
            for name, member in members.items()
        }

    def bound_penalties(self, covariance: JointCovariance) -> dict[str, BoundPenalty]:
        return {
            name: BoundPenalty.of(
                family.bounds, family.active, family.std_of(covariance.parts[name]), family.cell_counts > 0
            )
            for name, family in self.families.items()
            if family.prior.bounds
        }

    def filled_in(self, members: Mapping[str, Member], weights: Mapping[str, float | None]) -> dict[str, Prior]:
        return {name: family.filled_in(members[name], weights.get(name)) for name, family in self.families.items()}
