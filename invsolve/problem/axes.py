"""What the name and the unit of a coordinate say: which axis it is, and whether it is an angle."""

import re

_NAMES = {
    "x": ("x", "lon", "longitude", "easting", "east", "xc", "nx", "col", "column", "projection_x_coordinate"),
    "y": ("y", "lat", "latitude", "northing", "north", "yc", "ny", "row", "projection_y_coordinate"),
    "z": ("z", "depth", "height", "elevation", "altitude", "level", "lev", "layer", "zc", "nz"),
}
_GEOGRAPHIC = re.compile(r"longitude|latitude|\b[rx]?(lon|long|lng|lat)s?\b|längengrad|breitengrad")
_ANGLE = re.compile(r"\b(deg|degrees?[ensw]?|dd|grad|grados)\b|[°º]")
_LENGTH = re.compile(r"\b([kcm]?m|(kilo)?met(er|re)s?|ft|foot|feet|utm)\b")


def axis_called(name: object) -> str | None:
    """x, y or z, in any letter case. Of a path inside a file, the last part counts."""
    leaf = str(name).rpartition("/")[2].lower()
    return next((axis for axis, names in _NAMES.items() if leaf in names), None)


def says_degrees(name: object, unit: object = "") -> bool:
    """Of a coordinate's name or header, and its unit. A unit of length overrules the name."""
    words = re.sub(r"[_\d]", " ", f"{name} {unit}".lower())
    return bool(_ANGLE.search(words) or (_GEOGRAPHIC.search(words) and not _LENGTH.search(words)))


def degrees_warning(subject: object) -> str:
    return (
        f"{subject}: the coordinates seem to be in degrees, but are taken as lengths, which distorts distances and "
        "areas; give projected coordinates, such as UTM metres, here and for the grid"
    )
