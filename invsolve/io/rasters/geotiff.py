"""GeoTIFF files, through tifffile, placed and scaled as GDAL does it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.inputs import listed, quoted, require_modest_array, require_modest_file
from invsolve.io.rasters.raster import Axis, Raster, arrange, equals_code, regular_axis, rotated_error
from invsolve.io.rasters.variables import unusable_type

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORM, _GEO_KEYS, _METADATA, _NO_DATA = 33550, 33922, 34264, 34735, 42112, 42113
_ORIENTATION, _RASTER_TYPE, _PIXEL_IS_POINT = 274, 1025, 2
_LZW, _DEFLATE, _FLOAT_PREDICTOR, _ALPHA = 5, (8, 32946), 3, (1, 2)
_BUILT_IN = (1, *_DEFLATE, 32773, 34925)  # what tifffile decodes alone: none, Deflate, PackBits, LZMA
_MOST_PAGES = 1000


def read_geotiff(path: Path, name: str | None) -> Raster:
    import tifffile

    require_modest_file(path)
    with _complaints_raised(), tifffile.TiffFile(path) as file:
        pages: list[Any] = [page for page, _ in zip(file.pages, range(_MOST_PAGES), strict=False)]
        images = [page for page in pages if not page.is_reduced and not page.is_mask]
        page, sample, band = _choose_band(path, images, name)
        if unusable := unusable_type(np.dtype(page.dtype.str)):
            raise InputError(f"{path} holds {unusable}: save the field as real numbers")
        axes, placement = _axes(path, page)
        planes = _planes(path, page)
        stored, items = planes[sample], _band_items(page, sample)
        values = stored * np.float64(items.get("scale", 1))
        if "offset" in items:
            values += float(items["offset"])
        if _NO_DATA in page.tags:
            values[equals_code(stored, float(page.tags[_NO_DATA].value.replace(",", ".")))] = np.nan
        if _has_alpha(page):
            values[planes[-1] == 0] = np.nan
        for mask in (other for other in pages if other.is_mask and not other.is_reduced):
            values[_planes(path, mask)[0] == 0] = np.nan
    if axes is None:
        warn(f"{path} has no georeferencing: took its top row for the highest y, as in a picture")
        return arrange(path, values[::-1], (Axis(), Axis()), [f"TIFF, band {band}, turned so that its top is last"])
    return arrange(path, values, axes, [f"GeoTIFF, band {band}, {placement}"])


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """tifffile logs damage and carries on, with zeros for what it could not read."""
    complaints = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and "GDAL_NODATA" not in record.getMessage():  # that tag is read here
            complaints.append(record.getMessage())
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
    if complaints:
        raise ValueError(complaints[0])


def _has_alpha(page: Any) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA


def _band_items(page: Any, sample: int) -> dict[str, str]:
    """GDAL's notes on one band: its scale, offset and description."""
    from defusedxml import ElementTree

    if _METADATA not in page.tags:
        return {}
    items = ElementTree.fromstring(page.tags[_METADATA].value)
    return {item.get("role", ""): item.text or "" for item in items if item.get("sample") == str(sample)}


def _choose_band(path: Path, images: list[Any], name: str | None) -> tuple[Any, int, int]:
    """The page, the sample within it, and the band's number from 1."""
    for page in images:
        require_modest_array(path, page.shape)
    bands = [(page, sample) for page in images for sample in range(page.samplesperpixel - _has_alpha(page))]
    titles = [_band_items(*band).get("description") or str(number) for number, band in enumerate(bands[:500], 1)]
    if name is None and len(bands) > 1:
        raise InputError(f"{path} has {len(bands)} bands ({listed(titles)}): name one as {path}:BAND")
    if name is None:
        number = 1
    elif name.isdecimal() and 1 <= int(name) <= len(bands):
        number = int(name)
    elif name in titles:
        number = titles.index(name) + 1
    else:
        raise InputError(f"{path} has no band {quoted(name)}: name one of {listed(titles)}")
    return *bands[number - 1], number


def _planes(path: Path, page: Any) -> np.ndarray:
    """The page as [sample, row, column]."""
    require_modest_array(path, page.shape)
    require_modest_array(path, page.chunks)
    size = path.stat().st_size
    if any(offset + count > size for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise EOFError
    if page.imagedepth != 1:
        raise InputError(f"{path} is a TIFF volume: save a 3D field as NetCDF or .npy")
    if (page.compression not in _BUILT_IN or page.predictor >= _FLOAT_PREDICTOR) and not find_spec("imagecodecs"):
        return _decoded_by_pillow(path, page)
    if _NO_DATA in page.tags and page.dtype.kind == "f":
        page.nodata = np.nan  # what tiles left out of a sparse file are filled with
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return np.moveaxis(stored, -1, 1).reshape(-1, page.imagelength, page.imagewidth)


def _decoded_by_pillow(path: Path, page: Any) -> np.ndarray:
    """Pillow comes with Matplotlib, and decodes the commonest compressed rasters."""
    from PIL import Image

    plain = page.samplesperpixel == 1 and page.photometric == 1 and page.index == 0 and page.parent.byteorder == "<"
    known = page.dtype.name in ("uint8", "uint16", "int16", "int32", "float32") and all(page.databytecounts)
    if not (plain and known and page.compression in (_LZW, *_DEFLATE)):
        method = getattr(page.compression, "name", page.compression)
        raise InputError(
            f"{path} holds {page.dtype} compressed with {method}, which needs more codecs: "
            "run pip install 'invsolve[geotiff]', or save it uncompressed"
        )
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["TIFF"]) as image:
        return np.asarray(image).astype(page.dtype)[np.newaxis]


def _axes(path: Path, page: Any) -> tuple[tuple[Axis, Axis] | None, str]:
    if page.tags.valueof(_ORIENTATION, 1) != 1:
        raise InputError(f"{path} is marked as a rotated or mirrored picture: save it with its first row at the top")
    transform, placement = _transform(path, page)
    if transform is None:
        return None, ""
    (dx, x_by_row, x0), (y_by_column, dy, y0) = transform
    ny, nx = page.imagelength, page.imagewidth
    if abs(x_by_row) * ny > 1e-3 * abs(dx) or abs(y_by_column) * nx > 1e-3 * abs(dy):
        raise rotated_error(path)
    return (regular_axis("y", y0, dy, ny), regular_axis("x", x0, dx, nx)), placement


def _transform(path: Path, page: Any) -> tuple[np.ndarray | None, str]:
    """The matrix that takes (column, row, 1) to the (x, y) of that pixel's centre."""
    scale, ties, matrix = (page.tags.valueof(code) for code in (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORM))
    if scale is not None and ties is not None:
        column, row, _, x, y, _ = ties[:6]
        if scale[1] < 0:
            raise InputError(f"{path} has a negative pixel height, which programs read either way: save it north up")
        transform = np.array([[scale[0], 0, x - column * scale[0]], [0, -scale[1], y + row * scale[1]]])
    elif matrix is not None:
        transform = np.reshape(np.array(matrix, dtype=float), (4, 4))[:2, [0, 1, 3]]
    elif ties is not None:
        raise InputError(f"{path} is placed by control points, not on a grid: resample it, with gdalwarp for example")
    else:
        return _world_file(path)
    keys = list(page.tags.valueof(_GEO_KEYS, ()))
    if any(keys[at] == _RASTER_TYPE and keys[at + 3] == _PIXEL_IS_POINT for at in range(4, len(keys) - 3, 4)):
        return transform, "pixel is point"
    transform[:, 2] += transform[:, :2].sum(axis=1) / 2
    return transform, "pixel is area"


def _world_file(path: Path) -> tuple[np.ndarray | None, str]:
    for world in (path.with_suffix(suffix) for suffix in (".tfw", ".TFW", ".tifw", ".wld")):
        if world.is_file():
            try:
                terms = np.array(world.read_text().replace(",", ".").split(), dtype=float)
                return terms.reshape(3, 2).T, f"placed by {world.name}"
            except ValueError as error:
                raise InputError(f"{world} must hold the six numbers of a world file: correct or remove it") from error
    return None, ""
