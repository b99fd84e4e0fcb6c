"""VTK images and rectilinear grids, in the legacy and XML formats. Values are binary, as VTK's text has no NaN."""

import base64
import struct
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from invsolve.errors import InputError
from invsolve.io.export.content import Content, layers, shortened
from invsolve.problem.grid import Grid, edges, is_graded


class _Lattice(NamedTuple):
    """VTK's points along x, y and z: the corners of a grid's cells, or its nodes."""

    counts: list[int]
    origin: str
    spacing: str
    holder: str  # of the values: Cell or Point


def as_vtk(content: Content) -> bytes:
    lattice, arrays = _lattice(content.grid), layers(content)
    size = next(iter(arrays.values())).size
    is_even = not is_graded(content.grid)
    header = [
        "# vtk DataFile Version 3.0",
        shortened(content.title, 250).strip() or "invsolve result",
        "BINARY",
        f"DATASET {'STRUCTURED_POINTS' if is_even else 'RECTILINEAR_GRID'}",
        f"DIMENSIONS {' '.join(map(str, lattice.counts))}",
    ]
    parts = [line.encode() for line in header]
    if is_even:
        parts.append(f"ORIGIN {lattice.origin}\nSPACING {lattice.spacing}".encode())
    else:
        for axis, points in _points(content.grid).items():
            parts += [f"{axis.upper()}_COORDINATES {len(points)} double".encode(), points.astype(">f8").tobytes()]
    parts.append(f"{lattice.holder.upper()}_DATA {size}".encode())
    # VTK's reader loads one block of SCALARS unless told otherwise, but all the arrays of a FIELD.
    for index, (name, values) in enumerate(arrays.items()):
        if index == 1:
            parts.append(f"FIELD fields {len(arrays) - 1}".encode())
        word = quote(name, safe="")  # the reader undoes this
        line = f"{word} 1 {size} double" if index else f"SCALARS {word} double 1\nLOOKUP_TABLE default"
        parts += [line.encode(), values.astype(">f8").tobytes()]
    return b"\n".join([*parts, b""])


def as_vti(content: Content) -> bytes:
    if is_graded(content.grid):
        raise InputError("a VTK image has equal cells, and this grid is graded: export it to .vtr, .vtk, .nc or .csv")
    lattice = _lattice(content.grid)
    return _as_xml(content, "ImageData", {"Origin": lattice.origin, "Spacing": lattice.spacing}, {})


def as_vtr(content: Content) -> bytes:
    return _as_xml(content, "RectilinearGrid", {}, _points(content.grid))


def _as_xml(content: Content, kind: str, placing: dict[str, str], points: dict[str, np.ndarray]) -> bytes:
    lattice, arrays = _lattice(content.grid), layers(content)
    extent = " ".join(f"0 {count - 1}" for count in lattice.counts)
    root = Element("VTKFile", type=kind, version="1.0", byte_order="LittleEndian", header_type="UInt64")
    piece = SubElement(SubElement(root, kind, {"WholeExtent": extent} | placing), "Piece", Extent=extent)
    _add_arrays(SubElement(piece, f"{lattice.holder}Data", Scalars=next(iter(arrays))), arrays)
    if points:
        _add_arrays(SubElement(piece, "Coordinates"), points)
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True)


def _add_arrays(parent: Element, arrays: dict[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        array = SubElement(parent, "DataArray", type="Float64", Name=name, format="binary")
        array.text = base64.b64encode(struct.pack("<Q", 8 * values.size) + values.astype("<f8").tobytes()).decode()


def _points(grid: Grid) -> dict[str, np.ndarray]:
    lines = dict(zip(grid.axes, edges(grid) if grid.centering == "cell" else grid.coordinates, strict=True))
    return {axis: lines.get(axis, np.zeros(1)) for axis in "xyz"}


def _lattice(grid: Grid) -> _Lattice:
    on_cells, flat = grid.centering == "cell", 3 - len(grid.shape)
    lows = [getattr(grid, axis)[0] for axis in grid.axes]
    origin = lows if on_cells else [float(centres[0]) for centres in grid.coordinates]
    return _Lattice(
        [count + on_cells for count in reversed(grid.shape)] + [1] * flat,
        " ".join(map(repr, origin[::-1] + [0.0] * flat)),
        " ".join(map(repr, [*grid.spacing[::-1], *[1.0] * flat])),
        "Cell" if on_cells else "Point",
    )
