"""VTK image data, in the legacy and the XML format. Values are binary, as VTK's text has no NaN."""

import base64
import struct
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from invsolve.io.export.content import Content, layers, shortened
from invsolve.problem.grid import Grid


class _Lattice(NamedTuple):
    """VTK's points along x, y and z: the corners of a grid's cells, or its nodes."""

    counts: list[int]
    origin: str
    spacing: str
    holder: str  # of the values: Cell or Point


def as_vtk(content: Content) -> bytes:
    lattice, arrays = _lattice(content.grid), layers(content)
    size = next(iter(arrays.values())).size
    header = [
        "# vtk DataFile Version 3.0",
        shortened(content.title, 250).strip() or "invsolve result",
        "BINARY",
        "DATASET STRUCTURED_POINTS",
        f"DIMENSIONS {' '.join(map(str, lattice.counts))}",
        f"ORIGIN {lattice.origin}",
        f"SPACING {lattice.spacing}",
        f"{lattice.holder.upper()}_DATA {size}",
    ]
    parts = [line.encode() for line in header]
    # VTK's reader loads one block of SCALARS unless told otherwise, but all the arrays of a FIELD.
    for index, (name, values) in enumerate(arrays.items()):
        if index == 1:
            parts.append(f"FIELD fields {len(arrays) - 1}".encode())
        word = quote(name, safe="")  # the reader undoes this
        line = f"{word} 1 {size} double" if index else f"SCALARS {word} double 1\nLOOKUP_TABLE default"
        parts += [line.encode(), values.astype(">f8").tobytes()]
    return b"\n".join([*parts, b""])


def as_vti(content: Content) -> bytes:
    lattice, arrays = _lattice(content.grid), layers(content)
    extent = " ".join(f"0 {count - 1}" for count in lattice.counts)
    root = Element("VTKFile", type="ImageData", version="1.0", byte_order="LittleEndian", header_type="UInt64")
    image = SubElement(root, "ImageData", WholeExtent=extent, Origin=lattice.origin, Spacing=lattice.spacing)
    holder = SubElement(SubElement(image, "Piece", Extent=extent), f"{lattice.holder}Data", Scalars=next(iter(arrays)))
    for name, values in arrays.items():
        array = SubElement(holder, "DataArray", type="Float64", Name=name, format="binary")
        array.text = base64.b64encode(struct.pack("<Q", 8 * values.size) + values.astype("<f8").tobytes()).decode()
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True)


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
