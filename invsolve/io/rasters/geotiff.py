"""GeoTIFF files, through rasterio."""

import os
import shutil
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from rasterio.enums import ColorInterp, MaskFlags

from invsolve.errors import InputError, warn
from invsolve.io.inputs import band_notes, listed, quoted, refusing_damage, require_modest_array, side_car
from invsolve.io.rasters.raster import Axis, Raster, arrange, equals_code, regular_axis, rotated_error

_ORIENTATION, _DEPTH, _NO_DATA = 274, 32997, 42113
_MOST_PAGES = 500


class _Page(rasterio.DatasetReader):
    """Older programs write names in Latin-1, on which rasterio would give up the whole file."""

    def read_crs(self) -> Any:
        with suppress(UnicodeDecodeError):
            return super().read_crs()

    def title(self, index: int) -> str | None:
        with suppress(UnicodeDecodeError):
            return self.descriptions[index - 1]
        return None


def read_geotiff(path: Path, name: str | None, usual_names: Sequence[str]) -> Raster:
    with refusing_damage(path, "TIFF file"), ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # rasterio's, of a file with no georeferencing
        stack.enter_context(rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=False, GDAL_PAM_ENABLED=True))
        pages = _pages(path, stack)
        _check_tags(path)
        band_notes(path)
        alphas = {page: page.count if page.colorinterp[1:][-1:] == (ColorInterp.alpha,) else 0 for page in pages}
        bands = [(page, index) for page in pages for index in page.indexes if index != alphas[page]]
        titles = [page.title(index) for page, index in bands]
        number = _choose_band(path, titles, name or next((usual for usual in usual_names if usual in titles), None))
        page, index = bands[number - 1]
        if "complex" in page.dtypes[0]:
            raise InputError(f"{path} holds complex numbers: save the field as real numbers")
        axes, stored, system = _axes(path, page), page.read(index), page.crs.to_wkt() if page.crs else ""
        values = stored * np.float64(page.scales[index - 1]) + page.offsets[index - 1]
        if MaskFlags.per_dataset in page.mask_flag_enums[index - 1]:  # GDAL would heed only one of these four
            values[page.read_masks(index) == 0] = np.nan
        if (code := page.nodatavals[index - 1]) is not None:
            values[equals_code(stored, code)] = np.nan
        if alphas[page]:
            values[page.read(alphas[page]) == 0] = np.nan
        if file := side_car(path, f"{path.suffix}.msk"):
            with refusing_damage(file, "TIFF mask"):
                mask = _pages(file, stack)[0]
                values[mask.read(min(index, mask.count)) == 0] = np.nan
    if axes is None:
        warn(f"{path} has no georeferencing: took its top row for the highest y, as in a picture")
        return arrange(path, values[::-1], (Axis(), Axis()), [f"TIFF, band {number}, turned so that its top is last"])
    return arrange(path, values, axes, [f"GeoTIFF, band {number}"], system)


def _pages(path: Path, stack: ExitStack) -> list[Any]:
    """GDAL would open a mask or an overview in any format, even one that names other files or URLs.

    So it is shown a folder with only the file, its .aux.xml and its world file.
    """
    folder = Path(stack.enter_context(TemporaryDirectory()))
    world, notes = side_car(path, ".tfw", ".tifw", ".wld"), side_car(path, f"{path.suffix}.aux.xml")
    for suffix, file in {".tif": path, ".tfw": world, ".tif.aux.xml": notes}.items():
        if file:
            (shutil.copyfile if os.name == "nt" else os.symlink)(file.absolute(), folder / f"field{suffix}")
    try:
        pages = [first := stack.enter_context(_Page(f"{folder}/field.tif", driver="GTiff"))]
    except rasterio.RasterioIOError as error:
        if "missing codec" in str(error):
            raise InputError(f"{path} has a compression that GDAL does not read: save it with Deflate") from error
        raise
    for number in range(2, min(len(first.subdatasets), _MOST_PAGES) + 1):
        pages.append(stack.enter_context(_Page(f"GTIFF_DIR:{number}:{first.name}", driver="GTiff")))
    for page in pages:
        if page.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise InputError(f"{path} or its .aux.xml names another file for its overviews: save it without them")
        for shape in ((page.count, *page.shape), (page.count, *page.block_shapes[0])):
            require_modest_array(path, shape)
    return pages


def _check_tags(path: Path) -> None:
    """GDAL passes over orientation, depth and any tag that is cut off, and takes a word as the no-data value 0."""
    with path.open("rb") as stream, warnings.catch_warnings(action="error"):
        head = stream.read(16)
        if head.startswith(b"MM\0+"):  # Pillow does not know big-endian BigTIFF
            return
        tags = ImageFileDirectory_v2(head if head.startswith(b"II+") else head[:8])
        stream.seek(tags.next)
        tags.load(stream)
    float(str(tags.get(_NO_DATA) or 0).replace(",", "."))
    if tags.get(_ORIENTATION, 1) != 1:
        raise InputError(f"{path} is marked as a rotated or mirrored picture: save it with its first row at the top")
    if tags.get(_DEPTH, 1) != 1:
        raise InputError(f"{path} is a TIFF volume: save a 3D field as NetCDF or .npy")


def _choose_band(path: Path, descriptions: list[str | None], name: str | None) -> int:
    titles = [description or str(number) for number, description in enumerate(descriptions, 1)]
    if name is None and len(titles) > 1:
        raise InputError(f"{path} has {len(titles)} bands ({listed(titles)}): name one as {path}:BAND")
    if name is None or (name.isdecimal() and 1 <= int(name) <= len(titles)):
        return int(name or 1)
    if name not in titles:
        raise InputError(f"{path} has no band {quoted(name)}: name one of {listed(titles)}")
    return titles.index(name) + 1


def _axes(path: Path, page: Any) -> tuple[Axis, Axis] | None:
    if page.transform.is_identity and (page.gcps[0] or page.rpcs):
        raise InputError(f"{path} is placed by control points, not on a grid: resample it, with gdalwarp for example")
    with warnings.catch_warnings(record=True, action="always") as not_georeferenced:
        west, dx, x_by_row, north, y_by_column, dy = page.read_transform()
    if not_georeferenced:
        return None
    if abs(x_by_row) * page.height > 1e-3 * abs(dx) or abs(y_by_column) * page.width > 1e-3 * abs(dy):
        raise rotated_error(path)
    return regular_axis("y", north + dy / 2, dy, page.height), regular_axis("x", west + dx / 2, dx, page.width)
