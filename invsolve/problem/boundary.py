"""What holds on each side of the box."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from invsolve.errors import InputError
from invsolve.problem.checks import require_finite, suggestion
from invsolve.problem.equation import UNKNOWN


@dataclass(frozen=True, kw_only=True)
class Side:
    """One of: the `value` of u; the `flux` that flows in per unit length (area in 3D); or the level that u tends to
    `far` away, as the medium goes on without end. A value or a flux may be "unknown".
    """

    value: float | str | None = None
    flux: float | str | None = None
    far: float | str | None = None

    def __post_init__(self) -> None:
        if sum(given is not None for given in vars(self).values()) != 1:
            raise InputError(
                'a side has either a value or a flux, such as { value = 0.0 } or { flux = 0.0 }, or is "far"'
            )
        name, amount = self._given
        if name == "far" and self._is_unknown:
            raise InputError('the level of a far side cannot be "unknown": give it, or give drawdowns or differences')
        if not self._is_unknown:
            object.__setattr__(self, name, require_finite(name, amount))

    @property
    def _given(self) -> tuple[str, float | str]:
        return next((name, given) for name, given in vars(self).items() if given is not None)

    @property
    def _is_unknown(self) -> bool:
        return isinstance(amount := self._given[1], str) and amount == UNKNOWN


GivenSide = Side | Mapping[str, float | str] | str | None
ZERO, FAR = Side(value=0.0), Side(far=0.0)


@dataclass(frozen=True, kw_only=True)
class Boundary:
    """Each side is a `Side`, a mapping such as {"flux": 0.0}, or "far". One left out takes `default`, or else u = 0."""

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
    if isinstance(given, str) and given == "far":
        return FAR
    if not isinstance(given, Mapping):
        raise InputError(f'write {{ value = ... }} or {{ flux = ... }} or "far", not {given!r}')
    for key in given:
        if key not in ("value", "flux", "far"):
            raise InputError(f"unknown key {key!r}: {suggestion(str(key), ('value', 'flux', 'far'))}")
    return Side(**given)


def unknown_sides(boundary: Boundary) -> list[str]:
    return [name for name, side in vars(boundary).items() if side is not None and side._is_unknown]


def unknown_fluxes(boundary: Boundary) -> list[str]:
    return [name for name in unknown_sides(boundary) if getattr(boundary, name).flux is not None]


def describe_side(side: Side) -> str:
    name, amount = side._given
    return f"{name} {amount}" if isinstance(amount, str) else f"{name} {amount:g}"


def stated_sides(boundary: Boundary, axes: tuple[str, ...]) -> list[tuple[Side, Side]]:
    """The low and the high side of each axis."""

    def side(name: str) -> Side:
        return _as_side(getattr(boundary, name) or boundary.default) or ZERO

    return [(side(f"{axis}min"), side(f"{axis}max")) for axis in axes]


def sides(boundary: Boundary, axes: tuple[str, ...]) -> list[tuple[Side, Side]]:
    """Those of the mesh, where a far side is a value at the end of the padding."""

    def held(side: Side) -> Side:
        return side if side.far is None else Side(value=side.far)

    return [(held(low), held(high)) for low, high in stated_sides(boundary, axes)]


def far_ends(boundary: Boundary, axes: tuple[str, ...]) -> list[tuple[bool, bool]]:
    return [(low.far is not None, high.far is not None) for low, high in stated_sides(boundary, axes)]
