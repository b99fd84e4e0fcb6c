"""What a table's header probably means, and what to say of a column that is not used."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from invsolve.problem.checks import listed
from invsolve.problem.units import DURATIONS, LENGTHS

_WITH_UNIT = (
    re.compile(r"(.+?) ?[(\[{（](.*)[)\]}）][ :*]*"),
    re.compile(r"(.+?)(?: / ?|, | in )(.+)"),
    re.compile(rf"(.+?)[ _/.]({'|'.join(LENGTHS)})", re.IGNORECASE),
    re.compile(rf"(t|time|start|stop)[ _/.]({'|'.join(DURATIONS)})", re.IGNORECASE),
)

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
    "drawdown": ("s", "dd", "ddn", "displacement"),
    "time": ("t", "date", "datetime", "timestamp", "elapsed", "seconds", "minutes", "hours", "days"),
    "start": ("begin", "from", "on", "tstart", "t0"),
    "stop": ("end", "to", "until", "off", "tstop", "tend"),
    "radius": ("r", "rw"),
    "casing_radius": ("rc", "casing"),
}
_WHEN = "time times t date datetime timestamp day days hour hours minutes seconds year elapsed start stop end duration"
_IF_STEADY = (
    "the model is steady, so all rows count as one state; keep those of one steady state, "
    "or give storage, which makes the problem transient"
)
_IF_TRANSIENT = "only the readings' time and the wells' start and stop say when, each in a single cell"
_ADVICE = {  # by a word of the header
    "weight weights wt wgt w variance var precision": (
        "give sigma, the noise's standard deviation, in its place, and leave out the rows that should not count"
    ),
    "flag quality qc valid use used active enabled status include exclude": (
        "every row counts, so remove those that should not"
    ),
    "unit units": "nothing is converted, so give all rows one unit, and name it in the header",
    "z": "the grid is 2D; for 3D, give it nz and z",
    "experiment": "each row of this table holds in every experiment",
}
_LABELS = re.compile(
    r"name|id|[fo]id|objectid|label|no|nr|num|number|index|unnamed|notes?|comments?|remarks?|description"
    r"|well|borehole|piezometer|station|site|sensor|electrode|point|location|row|elevation|elev|altitude"
    r"|lon|lat|longitude|latitude"
)
_PREPOSITIONS = ("at", "of", "to", "from", "for", "per", "by", "near", "above", "below")
NEAR_MISS = 0.8


@functools.lru_cache(1024)  # the search for a header asks again for each row and delimiter
def header_key(header: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", header).casefold())) or header


@functools.lru_cache(1024)
def split_unit(header: str) -> tuple[str, str]:
    header = " ".join(header[:200].split())
    for form in _WITH_UNIT:
        if found := form.fullmatch(header):
            return found[1], found[2].strip()
    return header, ""


def unit_of(name: str, header: str) -> str:
    bare, unit = split_unit(header)
    is_all_name = header_key(header) == header_key(name) != header_key(bare)
    return "" if is_all_name else unit  # "x (ref)" has none, but "sigma (%)" has


def nearest(name: str, headers: Iterable[str], cutoff: float) -> str | None:
    def likeness(header: str) -> float:
        key, sought = header_key(split_unit(header)[0]), header_key(name)
        if key in _SYNONYMS.get(name, ()) or sought in _words(header) or sorted(key) == sorted(sought):
            return 0.9
        if len(sought) > 3 and key.startswith(sought):
            return 0.85
        return difflib.SequenceMatcher(None, sought, key).ratio()

    best = max(headers, key=likeness, default=None)
    return best if best is not None and likeness(best) >= cutoff else None


def how_to_map(name: str, header: str) -> str:
    return f'in a problem file set columns = {{ {name} = "{" ".join(header.split())}" }}'


def about_unused(origin: str, unused: Mapping[str, bool], absent: Iterable[str], is_transient: bool) -> Iterator[str]:
    """`unused` says of each header whether its column holds numbers. Labels cannot change an answer, and pass."""
    meant = {header: name for name in absent if (header := nearest(name, unused, NEAR_MISS))}
    others, by_word = [], {_WHEN: _IF_TRANSIENT if is_transient else _IF_STEADY} | _ADVICE
    for header, has_numbers in unused.items():
        words = _words(header)
        advice = next((text for keys, text in by_word.items() if set(words) & set(keys.split())), None)
        if name := meant.get(header):
            advice = f"if it is {name}, rename it, or {how_to_map(name, header)}"
        if advice:
            yield f"{origin}: the column {header[:60]!r} is not used; {advice}"
        elif has_numbers and not _is_label(header):
            others.append(repr(header[:60]))
    if others:
        which = f"columns {listed(others, 20)} are" if len(others) > 1 else f"column {others[0]} is"
        yield f"{origin}: the {which} not used, so the answer takes no account of that; remove what is not needed"


def _is_label(header: str) -> bool:
    """By its main noun: "pumping well" and "site code" are labels, but "drawdown at well" and "error code" are not."""
    words = [word for word in _words(header) if word != "code"]
    nouns = [word for word, after in pairwise([*words, "at"]) if after in _PREPOSITIONS]
    return all(map(_LABELS.fullmatch, nouns)) if words else not re.search(r"\d", header)


def _words(header: str) -> list[str]:
    bare = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(header)[0])
    return re.findall(r"[^\W\d_]+", bare.casefold())
