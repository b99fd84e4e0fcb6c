"""The units that headers give. Nothing is converted, so all tables must use one set."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from invsolve.errors import InputError
from invsolve.problem.axes import says_degrees


def _by_spelling(*units: str) -> dict[str, str]:
    return {spelling: unit.split()[0] for unit in units for spelling in unit.split()}


LENGTHS = _by_spelling(
    "m meter meters metre metres masl mamsl maod mahd mnap",
    "km kilometer kilometers kilometre kilometres",
    "cm centimeter centimeters centimetre centimetres",
    "mm millimeter millimeters millimetre millimetres",
    "μm um micron microns",
    "ft foot feet",
    "in inch inches",
)
_VOLUMES = _by_spelling("l liter liters litre litres", "ml", "gal gallon gallons", "mgal")
DURATIONS = _by_spelling(
    *("s sec secs second seconds", "min mins minute minutes", "h hr hrs hour hours", "d day days"),
    *("week weeks wk wks", "month months mo", "a y yr yrs year years annum"),
)
_POTENTIALS = LENGTHS | _by_spelling(
    *("v volt volts", "mv millivolt millivolts", "μv uv", "kv", "pa", "hpa mbar", "kpa", "mpa", "bar", "psi"),
    *("dbar decibar decibars", "atm", "mmhg torr", "inhg"),
    *("k kelvin", "c degc celsius", "f degf fahrenheit"),
)
_SHORT_FOR = {"gpm": "gal min", "gpd": "gal d", "mgd": "mgal d", "cfs": "ft s", "cfd": "ft d", "cms": "m s"}
_SHORT_FOR |= {"cmd": "m d", "cmh": "m h", "lps": "l s", "lpm": "l min"}
_SHORT_FOR |= {"cumec": "m s", "cumecs": "m s", "cusec": "ft s", "cusecs": "ft s", "gph": "gal h", "cfm": "ft min"}
_PREFIX = re.compile(r"^(deg(rees?)?[ _]+|(u\.?s\.?|int(l|ernational)?|survey|[ _.-])+(?=f))", re.IGNORECASE)
_DATUM = re.compile(r"(a?m?sl|a?od|ahd|nap|n[ag]vd\d*|h2o|w[cg]|us)$")  # or a column of water

_PLACES = ("x", "y", "z", "x_ref", "y_ref", "z_ref")
_OF_U = ("value", "drawdown", "sigma", "baseline", "level")
FLOWS = ("rate", "conductance", "a sample", "a flow", "a flow's sigma")  # all are a power of length over time
_RADII, TIMES = ("radius", "casing_radius"), ("time", "start", "stop")


class Column(NamedTuple):
    origin: str
    name: str
    unit: str


def refuse_mixed_units(columns: Sequence[Column]) -> None:
    """Among coordinates, times, or one table's values of u. Only for files: a converted Series keeps its old name."""
    for a, b in combinations(columns, 2):
        are_alike = {a.name, b.name} <= set(_PLACES) or ({a.name, b.name} <= set(_OF_U) and a.origin == b.origin)
        lengths = {LENGTHS.get(_standard(column.unit)) for column in (a, b)}
        if are_alike and len(lengths - {None}) > 1:
            raise InputError(_differ("", a, b))
        if {a.name, b.name} <= set(TIMES) and len({_duration(a.unit), _duration(b.unit)} - {None}) > 1:
            raise InputError(_differ(" of time", a, b))


def about_units(columns: Sequence[Column]) -> Iterator[str]:
    """The first two columns that disagree in time, in u and in length."""
    flows = {column: _words(column.unit) for column in columns if column.name in FLOWS}
    plain = {column: _standard(column.unit) for column in columns if column.name not in FLOWS}
    plain |= {column: "°" for column in plain if column.name in _PLACES and says_degrees("", column.unit)}
    if scale := next((unit for column, unit in plain.items() if column.name != "sigma" and unit in ("k", "c")), None):
        # As a difference, a kelvin is a degree Celsius.
        plain |= {column: scale for column, unit in plain.items() if column.name == "sigma" and unit in ("k", "c")}
    # Litres go with metres only where a conductance is in litres too, and then they cancel.
    volumes = [{_VOLUMES.get(word) for word in words} for words in flows.values()]
    sizes = {
        word: size
        for word, size in (LENGTHS | _VOLUMES).items()
        if word != "in" and not (len(volumes) > 1 and size in set.intersection(*volumes))
    }
    of_flows = {column: _first(words, sizes) for column, words in flows.items()}
    tied = _PLACES + _RADII + _OF_U * any(of_flows.values())  # only a flow ties u's length to the coordinates'
    of_times = {column: _duration(column.unit) for column in plain if column.name in TIMES}
    groups = {
        " of time": of_times | {column: _first(words[1:], DURATIONS) for column, words in flows.items()},
        " of u": {column: _POTENTIALS.get(unit) for column, unit in plain.items() if column.name in _OF_U},
        " of length": {column: LENGTHS.get(unit) for column, unit in plain.items() if column.name in tied} | of_flows,
    }
    named: set[Column] = set()
    for of_what, units in groups.items():
        known = [column for column, unit in units.items() if unit and column not in named]
        if other := next((column for column in known if units[column] != units[known[0]]), None):
            named |= {known[0], other}
            yield _differ(of_what, known[0], other)
    # Within one table even a unit that is not known, such as %, must match.
    for a, b in combinations((column for column in plain if column not in named), 2):
        are_alike = any({a.name, b.name} <= set(group) for group in (_PLACES, _OF_U))
        if a.origin == b.origin and are_alike and plain[a] != plain[b] and not {a, b} & named:
            named |= {a, b}
            yield _differ("", a, b)


def _differ(of_what: str, *pair: Column) -> str:
    a, b = (f"{column.name} in {column.origin} is in {column.unit!r}" for column in pair)
    return f"the units{of_what} differ, and none is converted: {a}, but {b}; give all tables one set of units"


def _duration(unit: str) -> str | None:
    """As in "min since start", but not in "h:mm:ss"."""
    return DURATIONS.get(re.split("[ ,.]", unit.casefold())[0])


def _words(unit: str) -> list[str]:
    text = unicodedata.normalize("NFKC", unit).casefold().replace("1/", "per ")
    return [part for word in re.findall(r"[^\W\d_]+", text) for part in _SHORT_FOR.get(word, word).split()]


def _first(words: Sequence[str], spellings: Mapping[str, str]) -> str | None:
    return next((spellings[word] for word in words if word in spellings), None)


def _standard(unit: str) -> str:
    """One spelling for a plain unit, whatever follows it: "metres a.s.l." is m."""
    first = _PREFIX.sub("", unit).partition(" ")[0]
    key = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", first).casefold()))
    key = _DATUM.sub("", key) if _DATUM.sub("", key) in LENGTHS else key
    if "/" in first or key not in _POTENTIALS:
        return re.sub(r"\s", "", unit)
    return _POTENTIALS[key]
