"""What every reader does with a user's file: find it, bound its size, and refuse it in one line."""

import errno
import math
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

from invsolve.errors import InputError, InvsolveWarning
from invsolve.problem import checks

MOST_VALUES = 2**27  # in one array: 512³, or a GiB of float64
MOST_ROWS = 5_000_000
MOST_CELLS = 50_000_000  # of a text file or a sheet, blanks included
MOST_COLUMNS = 16_384  # of a table, as in a spreadsheet
MOST_TEXT_BYTES = 2**29  # of a text file, or of a workbook once unpacked
MOST_FILE_BYTES = 2**33
_KEEP_LESS = "keep only what is needed, or save a field as .npy"

# Files that users may bring but that nothing here reads, by how they begin.
FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"PAR1": "a Parquet file",
    b"SQLite format": "a database or GeoPackage",
    b"\x80\x04\x95": "a Python pickle, which is never loaded",
    b"\x80\x05\x95": "a Python pickle, which is never loaded",
}


def split_name(name: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """`FILE`, or `FILE:PART` for one sheet, variable or band. A file that has the whole name wins."""
    whole = os.fspath(name)
    if not os.path.exists(whole):  # noqa: PTH110 (never raises)
        for colon in reversed([index for index, character in enumerate(whole) if character == ":"]):
            if os.path.isfile(whole[:colon]):  # noqa: PTH113 (never raises)
                return Path(whole[:colon]), whole[colon + 1 :] or None
    return Path(whole), None


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    try:
        if path.exists() and not path.is_file():
            raise OSError(errno.EINVAL, "it is a folder or a device; give a file's name")
        with path.open("rb") as file:
            start = file.read(1024)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if not start:
        raise InputError(f"{path} is empty: save or copy it again")
    return start


def side_car(path: Path, *endings: str) -> Path | None:
    """The file with the stem of `path` and one of the `endings`, in any letter case, unless it is another file's."""
    for name, file in product([path.stem + ending for ending in endings], sorted(path.parent.glob("*"))):
        owner = path.parent / (file.name[: len(path.stem)] + path.suffix) if file.name.lower() == name.lower() else None
        if owner and file.is_file() and (not owner.exists() or owner.samefile(path)):
            return file
    return None


def band_notes(path: Path) -> dict[str, float]:
    """The first band's Scale, Offset and NoDataValue in a raster's .aux.xml. GDAL would pass over a damaged one."""
    if not (file := side_car(path, f"{path.suffix}.aux.xml")):
        return {}
    with refusing_damage(file, "XML file"):
        tags = ElementTree.fromstring(file.read_text("utf-8-sig", "replace").strip()).findall("PAMRasterBand/*")
        return {tag.tag: float(tag.text or "") for tag in tags[::-1] if tag.tag in ("Scale", "Offset", "NoDataValue")}


def zip_members(path: Path) -> dict[str, int]:
    """The unpacked size of each member of an archive."""
    with refusing_damage(path, "zip archive (.xlsx or .npz)"), zipfile.ZipFile(path) as archive:
        return {member.filename: member.file_size for member in archive.infolist()}


def require_modest_array(path: Path, shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > MOST_VALUES:
        held = f"declares {checks.describe_shape(tuple(shape))} values"
        raise _too_large(path, held, f"{MOST_VALUES:,}", "crop or coarsen the field")


def require_modest_file(path: Path) -> None:
    if (size := path.stat().st_size) > MOST_FILE_BYTES:
        limit = f"{MOST_FILE_BYTES >> 30} GiB"
        raise _too_large(path, f"is {size / 2**30:,.1f} GiB", limit, "save the field in a file of its own")


def require_modest_table(path: Path, rows: int, cells: int) -> None:
    """The counts may be those found so far."""
    for count, limit, unit in ((rows, MOST_ROWS, "rows"), (cells, MOST_CELLS, "cells")):
        if count > limit:
            raise _too_large(path, f"has {count:,} {unit} or more", f"{limit:,}")


def require_modest_text(path: Path, size: int) -> None:
    if size > MOST_TEXT_BYTES:
        raise _too_large(path, f"holds {size >> 20:,} MiB of text", f"{MOST_TEXT_BYTES >> 20} MiB")


def _too_large(path: Path, held: str, limit: str, remedy: str = _KEEP_LESS) -> InputError:
    return InputError(f"{path} {held}, and the limit is {limit}: {remedy}")


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """On a damaged file, a format's library raises whatever its parser trips on."""
    try:
        yield
    except (InputError, InvsolveWarning):
        raise
    except Exception as error:
        raise InputError(f"{path} is a damaged or incomplete {kind}: save or copy it again") from error


def quoted(text: object) -> str:
    """A user's text, short and on one line, for a message."""
    plain = str(text)
    return repr(plain if len(plain) <= 40 else f"{plain[:39]}…")


def listed(names: Iterable[object]) -> str:
    return checks.listed([quoted(name) for name in names], 12) or "none"
