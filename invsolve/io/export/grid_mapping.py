"""A CRS as the attributes of a CF grid mapping. GDAL could name them, but it aborts on some systems, as EPSG:2056."""

import re
from typing import Any

import numpy as np

from invsolve.problem.crs import is_geographic, parsed

_LATITUDE, _MERIDIAN = "latitude_of_projection_origin", "longitude_of_central_meridian"
_ORIGIN = {"latitude_of_origin": _LATITUDE, "latitude_of_center": _LATITUDE, "central_meridian": _MERIDIAN}
_ELLIPSOID = re.compile(r'SPHEROID\["[^"]*",([^,]+),([^,\]]+).*PRIMEM\["Greenwich".*UNIT\["[Dd]egree"')
_PROJECTIONS = {  # by their names in WKT: CF's name, and its names of the parameters
    "Transverse_Mercator": ("transverse_mercator", _ORIGIN | {"scale_factor": "scale_factor_at_central_meridian"}),
    "Lambert_Conformal_Conic_2SP": ("lambert_conformal_conic", _ORIGIN),
    "Albers_Conic_Equal_Area": ("albers_conical_equal_area", _ORIGIN | {"longitude_of_center": _MERIDIAN}),
    "Lambert_Azimuthal_Equal_Area": (
        "lambert_azimuthal_equal_area",
        _ORIGIN | {"longitude_of_center": "longitude_of_projection_origin"},
    ),
}


def grid_mapping(crs: str) -> dict[str, Any]:
    """The WKT says it all, also under GDAL's older name. The commonest projections are spelled out beside it."""
    wkt = parsed(crs).to_wkt()
    attributes: dict[str, Any] = dict.fromkeys(("crs_wkt", "spatial_ref"), wkt.encode())
    projection = next((name for name in _PROJECTIONS if f'PROJECTION["{name}"]' in wkt), None)
    if not (projection and (ellipsoid := _ELLIPSOID.search(wkt))):
        return attributes | ({"grid_mapping_name": "latitude_longitude"} if is_geographic(crs) else {})
    attributes["grid_mapping_name"], names = _PROJECTIONS[projection]
    attributes["semi_major_axis"], attributes["inverse_flattening"] = np.array(ellipsoid.groups(), float)
    given = {name: np.float64(value) for name, value in re.findall(r'PARAMETER\["(\w+)",([^,\]]+)', wkt)}
    if parallels := [given.pop(name) for name in sorted(given) if name.startswith("standard_parallel")]:
        attributes["standard_parallel"] = np.array(parallels)
    return attributes | {names.get(name, name): value for name, value in given.items()}
