"""What holds on each side of the box."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from invsolve.errors import InputError
from invsolve.problem.checks import require_finite, suggestion
from invsolve.problem.equation import UNKNOWN


@dataclass(frozen=True, kw_only=True)
class Side:
    """Either the `value` of u, or the `flux` that flows in per unit length (area in 3D). It may be "unknown"."""

    value: float | str | None = None
    flux: float | str | None = None

    def __post_init__(self) -> None:
        if (self.value is None) == (self.flux is None):
            raise InputError("a side has either a value or a flux, such as { value = 0.0 } or { flux = 0.0 }")
        name = "value" if self.flux is None else "flux"
        if not self._is_unknown:
            object.__setattr__(self, name, require_finite(name, getattr(self, name)))

    @property
    def _is_unknown(self) -> bool:
        return any(isinstance(given, str) and given == UNKNOWN for given in (self.value, self.flux))


GivenSide = Side | Mapping[str, float | str] | None
ZERO = Side(value=0.0)


@dataclass(frozen=True, kw_only=True)
class Boundary:
    """Each side is a `Side`, or a mapping such as {"flux": 0.0}. One left out takes `default`, or else u = 0."""

    default: GivenSide = None
    xmin: GivenSide = None
    xmax: GivenSide = None
    ymin: GivenSide = None
    ymax: GivenSide = None
    zmin: GivenSide = None
    zmax: GivenSide = None

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            try:
                object.__setattr__(self, name, _as_side(getattr(self, name)))
            except InputError as error:
                raise InputError(f"{name}: {error}") from error
        if "default" in unknown_sides(self):
            raise InputError('default cannot be "unknown": name each side that is')


def _as_side(given: object) -> Side | None:
    if given is None or isinstance(given, Side):
        return given
    if not isinstance(given, Mapping):
        raise InputError(f"write {{ value = ... }} or {{ flux = ... }}, not {given!r}")
    for key in given:
        if key not in ("value", "flux"):
            raise InputError(f"unknown key {key!r}: {suggestion(str(key), ('value', 'flux'))}")
    return Side(**given)


def unknown_sides(boundary: Boundary) -> list[str]:
    return [name for name, side in vars(boundary).items() if side is not None and side._is_unknown]


def describe_side(side: Side) -> str:
    name, amount = ("flux", side.flux) if side.value is None else ("value", side.value)
    return f"{name} {amount}" if isinstance(amount, str) else f"{name} {amount:g}"


def sides(boundary: Boundary, axes: tuple[str, ...]) -> list[tuple[Side, Side]]:
    """The low and the high side of each axis."""

    def side(name: str) -> Side:
        return _as_side(getattr(boundary, name) or boundary.default) or ZERO

    return [(side(f"{axis}min"), side(f"{axis}max")) for axis in axes]
