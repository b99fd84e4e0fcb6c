"""VTK images and grids, in the legacy and XML formats. Values are binary, as VTK's text has no NaN."""

import base64
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.export.content import Content, layers, shortened
from invsolve.problem.grid import edges, is_graded


class _Lattice(NamedTuple):
    """VTK's points along x, y and z: the corners of a grid's cells, or its nodes."""

    counts: list[int]
    origin: str
    spacing: str
    holder: str  # of the values: Cell or Point


def as_vtk(content: Content) -> bytes:
    lattice, arrays = _lattice(content), layers(content)
    size = next(iter(arrays.values())).size
    kind, geometry = _legacy_geometry(content, lattice)
    header = [
        "# vtk DataFile Version 3.0",
        shortened(content.title, 250).strip() or "invsolve result",
        "BINARY",
        f"DATASET {kind}",
        f"DIMENSIONS {' '.join(map(str, lattice.counts))}",
    ]
    parts = [line.encode() for line in header] + geometry
    parts.append(f"{lattice.holder.upper()}_DATA {size}".encode())
    # VTK's reader loads one block of SCALARS unless told otherwise, but all the arrays of a FIELD.
    for index, (name, values) in enumerate(arrays.items()):
        if index == 1:
            parts.append(f"FIELD fields {len(arrays) - 1}".encode())
        word = quote(name, safe="")  # the reader undoes this
        line = f"{word} 1 {size} double" if index else f"SCALARS {word} double 1\nLOOKUP_TABLE default"
        parts += [line.encode(), values.astype(">f8").tobytes()]
    return b"\n".join([*parts, b""])


def _legacy_geometry(content: Content, lattice: _Lattice) -> tuple[str, list[bytes]]:
    """Only a structured grid can stand at an angle to the axes."""
    lines = _points(content)
    if (plan := content.on_the_map(lines["x"])) is not None:
        points = np.stack(np.broadcast_arrays(*plan, lines["z"][:, None]), -1)
        return "STRUCTURED_GRID", [f"POINTS {points.size // 3} double".encode(), points.astype(">f8").tobytes()]
    if not is_graded(content.grid):
        return "STRUCTURED_POINTS", [f"ORIGIN {lattice.origin}\nSPACING {lattice.spacing}".encode()]
    parts = []
    for axis, points in lines.items():
        parts += [f"{axis.upper()}_COORDINATES {len(points)} double".encode(), points.astype(">f8").tobytes()]
    return "RECTILINEAR_GRID", parts


def as_vti(content: Content) -> bytes:
    if is_graded(content.grid):
        raise InputError("a VTK image has equal cells, and this grid is graded: export it to .vtr, .vtk, .nc or .csv")
    lattice = _lattice(content)
    return _as_xml(content, "ImageData", {"Origin": lattice.origin, "Spacing": lattice.spacing}, {})


def as_vtr(content: Content) -> bytes:
    return _as_xml(content, "RectilinearGrid", {}, _points(content))


def _as_xml(content: Content, kind: str, placing: dict[str, str], points: dict[str, np.ndarray]) -> bytes:
    lattice, arrays = _lattice(content), layers(content)
    if content.on_the_map(np.zeros(1)) is not None:
        warn("this format has the section at y = 0, with x along the line: .vtk puts it at the survey's own x and y")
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


def _points(content: Content) -> dict[str, np.ndarray]:
    grid = content.grid
    lines = edges(grid) if grid.centering == "cell" else grid.coordinates
    return dict(zip("xyz", _along_xyz(content, lines, np.zeros(1)), strict=True))


def _lattice(content: Content) -> _Lattice:
    grid, on_cells = content.grid, content.grid.centering == "cell"
    lows = [getattr(grid, axis)[0] for axis in grid.axes]
    origin = lows if on_cells else [float(centres[0]) for centres in grid.coordinates]
    return _Lattice(
        _along_xyz(content, [count + on_cells for count in grid.shape], 1),
        " ".join(map(repr, _along_xyz(content, origin, 0.0))),
        " ".join(map(repr, _along_xyz(content, grid.spacing, 1.0))),
        "Cell" if on_cells else "Point",
    )


def _along_xyz(content: Content, by_axis: Sequence[Any], flat: Any) -> list[Any]:
    """A 2D grid lies `flat` along z, or along y if it is a section, which then stands upright."""
    found = list(by_axis[::-1])
    if len(found) == 2:
        found.insert(1 if content.is_a_section else 2, flat)
    return found
