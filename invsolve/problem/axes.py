"""What the name and the unit of a coordinate say: which axis it is, and whether it is an angle."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

_NAMES = {
    "x": ("x", "lon", "longitude", "easting", "east", "xc", "nx", "col", "column", "projection_x_coordinate"),
    "y": ("y", "lat", "latitude", "northing", "north", "yc", "ny", "row", "projection_y_coordinate"),
    "z": ("z", "depth", "height", "elevation", "altitude", "level", "lev", "layer", "zc", "nz"),
}
_PHRASES = {"west east": "x", "south north": "y", "bottom top": "z", "rlon": "x", "rlat": "y", "lng": "x"}
_QUALIFIERS = re.compile(  # units, and words that say where in a cell or in what system
    r"[kcm]?m|(kilo)?met(er|re)s?|ft|feet|deg(rees?)?|dd|utm\d*[ns]?|wgs\d*|coord(inate)?s?|axis|dim|index|idx"
    r"|pos(ition)?|grid|cells?|nodes?|cent(er|re)s?|mid|stag|rho|ocean|num|[ctuvwn]"
)
_ANONYMOUS = re.compile(r"((phony_|fake)?dim(ension)?|axis|d)?_?\d*")
_GEOGRAPHIC = re.compile(r"longitud|latitud|\b[rx]?(lon|long|lng|lat)(s|dd|deg)?\b|(längen|breiten)grad|wgs")
_ANGLE = re.compile(r"\b(deg|degrees?[ensw]?|dd|grad|grados)\b|[°º]")
_LENGTH = re.compile(r"\b([kcm]?m|(kilo)?met(er|re)s?|ft|foot|feet|utm)\b")


def axis_called(name: object, exactly: bool = False) -> str | None:
    """x, y or z, in any letter case. Of a path inside a file, the last part counts.

    Unless `exactly`, the name may be a plural, or have a unit or a suffix: cols, x_m, Easting (km), yt.
    """
    leaf = str(name).rpartition("/")[2].lower()
    forms = [leaf]
    if not exactly:
        bare = " ".join(word for word in re.findall(r"[^\W_]+", leaf) if not _QUALIFIERS.fullmatch(word))
        forms += [bare, bare.removesuffix("s"), _PHRASES.get(bare, "")]
        forms += re.findall(r"^([xyz])(?:[ctuvwghqm]|km|coords?|dim)$", bare) + re.findall(r"^n(col|row)s?$", bare)
    return next((axis for axis, names in _NAMES.items() if set(forms) & set(names)), None)


def axis_order(names: Sequence[str | None]) -> list[int] | None:
    """Which stored axis goes to each place of [z, y, x]. Unnamed ones take the places that the others leave.

    None if two mean the same.
    """
    named = {name: index for index, name in enumerate(names) if name}
    unnamed = [index for index, name in enumerate(names) if not name]
    if len(named) + len(unnamed) < len(names):
        return None
    if len(names) == 2 and set(named) == {"z"}:  # r, z may be y, x
        return [0, 1]
    # In a vertical section z takes the place of y.
    wanted = "zyx" if len(names) == 3 else "yx" if "z" not in named else "zy" if "y" in named else "zx"
    return [named[axis] if axis in named else unnamed.pop(0) for axis in wanted]


def about_unknown_axes(
    subject: object, names: Sequence[str], shape: Sequence[int], axes: Sequence[tuple[Any, ...]]
) -> list[str]:
    """Each of the `axes` begins with its meaning, if known, and its coordinates, if they are checked against a grid."""
    unknown = [(name, count, axis[1]) for name, count, axis in zip(names, shape, axes, strict=True) if not axis[0]]
    for (a, count, first), (b, other_count, second) in combinations(unknown, 2):
        are_told = first is not None and second is not None and not np.array_equal(first, second)
        if count == other_count > 1 and not are_told and not all(_ANONYMOUS.fullmatch(n.lower()) for n in (a, b)):
            return [
                f"{subject}: neither the names nor the lengths of the axes {a} and {b} tell which is which, so they "
                "are taken in the order [z, y, x]; name them x, y or z"
            ]
    return []


def only_counts(centres: np.ndarray) -> bool:
    return bool(centres[0] in (0, 1) and (np.diff(centres) == 1).all())


def points_down(name: str, attributes: Mapping[str, Any], centres: np.ndarray | None) -> bool:
    """Whether coordinates are depths, by the CF conventions or by their name."""
    if positive := str(attributes.get("positive") or "").lower():
        return positive == "down"
    is_depth = re.search(r"(?<![a-z])depths?(?![a-z])", f"{name} {attributes.get('standard_name')}".lower())
    return bool(is_depth and centres is not None and np.all(centres >= 0))


def depth_warning(subject: object, axis: str) -> str:
    return f"{subject}: took {axis} for depth, so {axis}min is the top; if it points up, give the grid −depth"


def says_degrees(name: object, unit: object = "") -> bool:
    """Of a coordinate's name or header, and its unit. A unit of length overrules the name."""
    words = re.sub(r"[_\d]", " ", f"{name} {unit}".lower())
    return bool(_ANGLE.search(words) or (_GEOGRAPHIC.search(words) and not _LENGTH.search(words)))


def degrees_warning(subject: object) -> str:
    return (
        f"{subject}: the coordinates seem to be in degrees, but are taken as lengths, which distorts distances and "
        "areas; give projected coordinates, such as UTM metres, here and for the grid"
    )
