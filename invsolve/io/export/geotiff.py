"""GeoTIFF, through rasterio: a band for each field, experiment and layer, with north up."""

import math
from dataclasses import replace

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.export.content import Content, layers, shortened
from invsolve.io.export.pixels import pixels_of
from invsolve.io.inputs import MOST_VALUES
from invsolve.problem.crs import parsed

_MOST_BANDS = 65535  # that a TIFF can count


def as_geotiff(content: Content) -> bytes:
    import rasterio  # GDAL is slow to load

    bands, pixels = _bands(content), pixels_of(content.grid, must_be_square=False)
    height, width = pixels.shape
    if len(bands) > _MOST_BANDS or math.prod((len(bands), height, width)) > MOST_VALUES:
        raise InputError(
            f"this GeoTIFF would have {len(bands):,} bands of {height:,} × {width:,} pixels, and the limits are "
            f"{_MOST_BANDS:,} bands and {MOST_VALUES:,} values: export less with --field, or export to .nc"
        )
    if content.is_a_section:
        warn("a section is no map, so this GeoTIFF has no CRS: its x runs along the line, and its y is the elevation")
    elif not content.crs:
        warn("this result has no CRS, so a GIS cannot place it by itself: give the problem's [grid] a crs")
    options = {
        "transform": rasterio.Affine(pixels.dx, 0, pixels.west, 0, -pixels.dy, pixels.south + height * pixels.dy),
        "crs": content.crs and parsed(content.crs),
        "nodata": np.nan,
        "interleave": "band",
        "compress": "deflate",
    }
    with rasterio.Env(), rasterio.MemoryFile() as memory:
        with memory.open("GTiff", width, height, len(bands), dtype="float64", **options) as file:
            for number, (name, values) in enumerate(bands, 1):
                file.write(values[pixels.cells], number)
                file.set_band_description(number, name)
            if content.title:
                file.update_tags(TIFFTAG_IMAGEDESCRIPTION=shortened(content.title, 1000))
        return memory.read()


def _bands(content: Content) -> list[tuple[str, np.ndarray]]:
    """Samples would bury the maps, so they come only when they are asked for. Layers go from the lowest up."""
    grid, maps = content.grid, {name: field for name, field in content.fields.items() if field.axis != "sample"}
    found = layers(replace(content, fields=maps or content.fields))
    heights = [f" z={z:.10g}" for z in grid.coordinates[0]] if (grid.nz or 1) > 1 else [""]
    return [
        (name + height, plan)
        for name, values in found.items()
        for height, plan in zip(heights, values.reshape(-1, *grid.shape[-2:]), strict=True)
    ]
