"""GeoJSON files as layers of valid polygons, through shapely."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.delimited import read_text
from invsolve.io.inputs import first_bytes, quoted
from invsolve.io.rasters.raster import crs_of
from invsolve.problem.checks import listed
from invsolve.problem.crs import understood

_AN_OBJECT = re.compile(rb'[\xef\xbb\xbf\xfe\xff\x1e\s]*\{\s*"')  # after any byte-order mark
_KINDS = ("Polygon", "MultiPolygon", "LineString", "MultiLineString", "Point", "MultiPoint", "GeometryCollection")


class Feature(NamedTuple):
    number: int  # in the file, from 1
    polygons: list[Any]  # shapely's
    properties: dict[str, Any]  # without those that are null


class Layer(NamedTuple):
    path: Path
    features: list[Feature]
    bounds: np.ndarray  # [low, high] of y, and of x
    crs: str | None
    notes: list[str]  # for its description


def is_json(path: Path) -> bool:
    return bool(_AN_OBJECT.match(first_bytes(path).replace(b"\0", b"")))  # also in UTF-16


def read_geojson(path: Path) -> Layer:
    import shapely

    document, features = _document(path), []
    unused, mended = [], []
    for number, entry in enumerate(document["features"], 1):
        try:
            geometry = entry if entry["type"] in _KINDS else entry["geometry"]
            with np.errstate(invalid="ignore"):
                parts = list(_parts(shapely.force_2d(shapely.geometry.shape(geometry)))) if geometry else []
            properties = {key: value for key, value in (entry.get("properties") or {}).items() if value is not None}
            np.asarray_chkfinite(shapely.get_coordinates(parts or None))
        except Exception as error:  # whatever shapely trips on
            remedy = "save the layer again as GeoJSON"
            raise InputError(f"{path}, feature {number}: its geometry or properties are malformed; {remedy}") from error
        valid = [each for part in parts for each in _parts(shapely.make_valid(part)) if each.area > 0]
        unused += [number] * (not valid or any(part.geom_type != "Polygon" for part in parts))
        mended += [number] * bool(valid and not shapely.is_valid(parts).all())
        features += [Feature(number, valid, properties)] * bool(valid)
    if not features:
        raise InputError(f"{path} holds no polygon and no closed line: draw each area as a polygon")
    if unused:
        warn(f"{path}, {numbered(unused)}: left out what has no area, as a point, an open line or a null geometry")
    if mended:
        warn(f"{path}, {numbered(mended)}: the rings cross, so took what they enclose an odd number of times; check it")
    bounds = shapely.total_bounds([part for each in features for part in each.polygons]).reshape(2, 2).T[::-1]
    if (system := _system(document.get("crs"))) and not understood(system):
        warn(f"{path}: its crs, {quoted(system)}, is no known system of a map, so took its coordinates as the grid's")
    return Layer(path, features, bounds, *crs_of(path, system, list(bounds)))


def numbered(numbers: Sequence[int]) -> str:
    unique = sorted(set(numbers))
    return f"feature{'s' * (len(unique) > 1)} {listed(unique, 8)}"


def _document(path: Path) -> dict[str, Any]:
    """As a FeatureCollection, whose features may be bare geometries."""
    text = "\n".join(read_text(path, "GeoJSON").lines)
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}): save the layer again as GeoJSON") from error
    if document.get("type") in ("Feature", *_KINDS):
        return {"features": [document], "crs": document.get("crs")}
    if document.get("type") != "FeatureCollection" or not isinstance(document.get("features"), list):
        raise InputError(f"{path} is JSON but not GeoJSON: save the layer as GeoJSON, with ogr2ogr for example")
    return document


def _parts(geometry: Any) -> Iterator[Any]:
    """Single geometries. Lines that close become polygons, and a ring within another is a hole."""
    import shapely

    if geometry.geom_type.endswith("LineString") and not geometry.is_empty:
        lines = shapely.get_parts(shapely.line_merge(geometry))
        is_ring = shapely.is_closed(lines) & (shapely.get_num_points(lines) > 3)
        yield from lines[~is_ring]
        if is_ring.any():
            yield from _parts(shapely.build_area(shapely.node(shapely.multilinestrings(lines[is_ring]))))
    elif hasattr(geometry, "geoms"):
        for part in geometry.geoms:
            yield from _parts(part)
    elif not geometry.is_empty:
        yield geometry


def _system(member: Any) -> str:
    """The `crs` member of GeoJSON before RFC 7946, which GDAL still writes for all but longitude and latitude."""
    match member:
        case {"properties": {"name": str(name)}} | str(name):
            return name
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    return str(member or "")
