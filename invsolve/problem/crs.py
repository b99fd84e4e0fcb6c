"""Coordinate reference systems, kept as text. Coordinates are never transformed: systems are only compared."""

import functools
import re
from contextlib import suppress
from typing import Any

from invsolve.errors import InputError

_CODE = re.compile(  # EPSG:25832, also as OGC's URN or URI, which may have a version
    r"(?:urn:(?:x-)?ogc:def:crs:|https?://www\.opengis\.net/def/crs/|\+init=)?"
    r"(EPSG|ESRI|IGNF|OGC)[:/] ?(?:[\d.]*[:/])?(\w+(?:\+\d+)?)",
    re.IGNORECASE,
)
_TERM = re.compile(r'(PROJECTION|PARAMETER|SPHEROID|PRIMEM|UNIT)\["([^"]*)"((?:,-?\d[-+.\deE]*)*)')  # of WKT
_CERTAIN = 90  # PROJ's confidence that a definition is that of a code; at 70 the datum may be another


def checked_crs(given: Any) -> str:
    """From a code, WKT, a PROJ string, or an object of rasterio or pyproj. Its code if it has one, or else its WKT."""
    text = given.to_wkt() if hasattr(given, "to_wkt") else str(given)
    if (crs := understood(f"EPSG:{text}" if text.isdecimal() else text)) is None:
        shown = " ".join(repr(given).split())[:60]
        raise InputError(f'crs must be the reference system of a map, such as "EPSG:25832", or its WKT, not {shown}')
    return crs


@functools.cache
def understood(text: str) -> str | None:
    """None too for a system of heights alone, or a local one that has no place on the Earth."""
    import rasterio  # GDAL is slow to load

    with rasterio.Env(), suppress(ValueError):  # outside an Env, GDAL prints its complaints
        if (crs := parsed(text)).is_projected or crs.is_geographic:
            return ":".join(code) if (code := crs.to_authority(_CERTAIN)) else crs.to_wkt()
    return None


def parsed(text: str) -> Any:
    """As rasterio's object. GDAL's own reader of free text is avoided, as it would open a file or a URL."""
    from rasterio.crs import CRS

    if code := _CODE.fullmatch(text := text.strip()):
        return CRS.from_user_input(":".join(code.groups()).upper())
    return CRS.from_proj4(text) if text.startswith("+") else CRS.from_wkt(text)


def is_geographic(crs: str | None) -> bool:
    return crs is not None and parsed(crs).is_geographic


def describe_crs(crs: str) -> str:
    """Such as "EPSG:25832 (ETRS89 / UTM zone 32N)". One without a code is told by its parameters."""
    system = parsed(crs)
    name = " ".join(system.to_wkt().split('"')[1].split())[:80]
    return f"{crs if _CODE.fullmatch(crs) else system.to_proj4().replace('=True', '')} ({name})"


def require_same_crs(a_name: object, a_crs: str | None, b_name: object, b_crs: str | None) -> None:
    """None agrees with anything. The order of the axes and the datum of heights do not count."""
    if a_crs and b_crs and not is_same_crs(a_crs, b_crs):
        raise InputError(
            f"{a_name} is in {describe_crs(a_crs)}, but {b_name} is in {describe_crs(b_crs)}: "
            "reproject one of them, with ogr2ogr or gdalwarp for example, or correct the CRS that is wrong"
        )


def is_same_crs(first: str, second: str) -> bool:
    import rasterio

    if first == second:
        return True
    with rasterio.Env():
        a, b = _horizontal(first), _horizontal(second)
        if any(re.search(r'DATUM\["(D_)?(unknown|not_specified)', each.to_wkt(), re.IGNORECASE) for each in (a, b)):
            return _terms(a) == _terms(b)  # a PROJ string names only the ellipsoid
        return a == b


def esri_wkt(crs: str) -> str:
    """The dialect of a .prj file, which has no order of axes. A few systems cannot be written in it."""
    import rasterio

    with rasterio.Env(), suppress(ValueError):
        return parsed(crs).to_wkt(version="WKT1_ESRI")
    return parsed(crs).to_wkt()


def _horizontal(crs: str) -> Any:
    return parsed(esri_wkt(crs).partition(",VERTCS[")[0])


def _terms(system: Any) -> list[tuple[str, str, list[str]]]:
    """Its projection, ellipsoid and units, whatever they are called."""
    return sorted(
        (kind, name * (kind in ("PROJECTION", "PARAMETER")), [f"{float(each):.9g}" for each in numbers.split(",")[1:]])
        for kind, name, numbers in _TERM.findall(system.to_wkt())
    )
