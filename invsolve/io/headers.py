"""Which of a table's headers is which column, and in what unit."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from invsolve.errors import InputError, warn
from invsolve.io.inputs import listed, quoted

_LENGTHS = {
    "m": ("m", "meter", "meters", "metre", "metres", "masl"),
    "km": ("km", "kilometer", "kilometers", "kilometre", "kilometres"),
    "cm": ("cm", "centimeter", "centimeters", "centimetre", "centimetres"),
    "mm": ("mm", "millimeter", "millimeters", "millimetre", "millimetres"),
    "μm": ("μm", "um", "micron", "microns"),
    "ft": ("ft", "foot", "feet"),
    "in": ("in", "inch", "inches"),
}
_LENGTH_OF = {spelling: unit for unit, spellings in _LENGTHS.items() for spelling in spellings}
_WITH_UNIT = (
    re.compile(r"(.+?) ?[(\[{（](.*)[)\]}）][ :*]*"),
    re.compile(r"(.+?)(?: / ?|, | in )(.+)"),
    re.compile(rf"(.+?)[ _/.]({'|'.join(_LENGTH_OF)})", re.IGNORECASE),
)
_ALIKE_IN_UNIT = (("x", "y", "z", "x_ref", "y_ref", "z_ref"), ("value", "sigma", "baseline"))

# Only ever suggested: a column is never taken on the strength of these.
_SYNONYMS = {
    "x": ("easting", "east", "lon", "longitude"),
    "y": ("northing", "north", "lat", "latitude"),
    "z": ("elevation", "depth", "height"),
    "value": ("head", "reading", "observed", "measured", "temperature", "voltage", "potential", "u"),
    "rate": ("q", "flow", "discharge", "current", "power"),
    "sigma": ("σ", "sd", "std", "stdev", "stddev", "standarddeviation", "error", "err", "uncertainty", "noise"),
    "experiment": ("exp", "expt", "test", "run", "trial"),
    "baseline": ("base", "background"),
    "level": ("stage", "head"),
}


@dataclass(frozen=True)
class Wanted:
    """The columns that a table must and may have, and the user's own headers for some of them."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    renamed: Mapping[str, str]

    @property
    def names(self) -> tuple[str, ...]:
        return self.required + self.optional

    def matches(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """The positions that answer to each name. A header that fits as a whole is not searched for a unit."""
        sought = {_key(name): name for name in self.names if name not in self.renamed}
        sought |= {_key(header): name for name, header in self.renamed.items()}
        found: dict[str, list[int]] = {}
        for index, header in enumerate(headers):
            if header and (name := sought.get(_key(header)) or sought.get(_key(_split_unit(header)[0]))):
                found.setdefault(name, []).append(index)
        for name, header in self.renamed.items():
            if exact := [index for index in found.get(name, []) if headers[index] == header]:
                found[name] = exact
        return found

    def locate(self, place: str, headers: Sequence[str]) -> dict[str, int]:
        """The position of each column that is present. `place` names the header's line."""
        found = self.matches(headers)
        for name, positions in found.items():
            if len(positions) > 1:
                twins = " and ".join(f"{index + 1} ({quoted(headers[index])})" for index in positions[:2])
                raise InputError(f"{place}: columns {twins} are both {name}; remove or rename one")
        extra = [header for index, header in enumerate(headers) if header and [index] not in found.values()]
        absent = [name for name in self.names if name not in found]
        for name in absent:
            if name in self.required or name in self.renamed:
                raise InputError(self._missing(place, name, headers, extra))
        for name in absent:
            if near := _nearest(name, extra, 0.8):
                warn(f"{place}: the column {quoted(near)} is ignored; if it is {name}, {_remedy(name, near)}")
        return {name: found[name][0] for name in self.names if name in found}

    def _missing(self, place: str, name: str, headers: Sequence[str], extra: Sequence[str]) -> str:
        header = self.renamed.get(name, name)
        near = _nearest(header, extra, 0.6) or _nearest(name, extra, 0.6)
        remedy = f"if it is {quoted(near)}, {_remedy(name, near)}" if near else f"add it, or {_mapping(name, 'HEADER')}"
        return f"{place}: no column {quoted(header)} among {listed(filter(None, headers))}; {remedy}"


def unit_of(name: str, header: str) -> str:
    bare, unit = _split_unit(header)
    return "" if _key(header) == _key(name) != _key(bare) else unit  # "x (ref)" has none, but "sigma (%)" has


def is_unit(cell: str) -> bool:
    return _key(cell) in _LENGTH_OF or bool(re.fullmatch(r"[(\[][^\W\d].*[)\]]", cell))


def check_units(place: str, units: Mapping[str, str]) -> None:
    """Nothing is converted, so columns that are compared with each other must agree."""
    for group in _ALIKE_IN_UNIT:
        given = {name: _standard(units[name]) for name in group if name in units}
        if len(set(given.values())) < 2:
            continue
        differing = ", ".join(f"{name} in {quoted(units[name])}" for name in given)
        message = f"{place}: the units differ ({differing}) and none is converted; give these columns one unit"
        if len(set(given.values()) & set(_LENGTHS)) > 1:
            raise InputError(message)
        warn(message)


def _standard(unit: str) -> str:
    """One spelling for a length, whatever follows it: "metres a.s.l." is m."""
    return _LENGTH_OF.get(_key(unit.partition(" ")[0]), unit.replace(" ", ""))


def _key(header: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", header).casefold())) or header


def _split_unit(header: str) -> tuple[str, str]:
    header = " ".join(header[:200].split())
    for form in _WITH_UNIT:
        if found := form.fullmatch(header):
            return found[1], found[2].strip()
    return header, ""


def _nearest(name: str, headers: Iterable[str], cutoff: float) -> str | None:
    def likeness(header: str) -> float:
        bare, sought = _split_unit(header)[0], _key(name)
        key, words = _key(bare), re.split(r"[\W_]+", bare.casefold())
        if key in _SYNONYMS.get(name, ()) or sought in words or sorted(key) == sorted(sought):
            return 0.9
        if len(sought) > 3 and key.startswith(sought):
            return 0.85
        return difflib.SequenceMatcher(None, sought, key).ratio()

    best = max(headers, key=likeness, default=None)
    return best if best is not None and likeness(best) >= cutoff else None


def _mapping(name: str, header: str) -> str:
    return f'in a problem file set columns = {{ {name} = "{" ".join(header.split())}" }}'


def _remedy(name: str, header: str) -> str:
    return f"rename it, or {_mapping(name, header)}"
