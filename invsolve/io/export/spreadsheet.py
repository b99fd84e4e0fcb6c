"""CSV: one row for each point of the grid, or for each reading, estimate or electrode."""

import re
from collections.abc import Mapping

import numpy as np

from invsolve.io.export.content import Content, layers

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_ROWS_AT_ONCE = 65536


def as_csv(content: Content) -> bytes:
    if not content.fields:
        return table_as_csv(*content.tables.values())
    grid = content.grid
    meshes = dict(zip(grid.axes, np.meshgrid(*grid.coordinates, indexing="ij"), strict=True))
    columns = {axis: meshes[axis] for axis in reversed(grid.axes)} | layers(content)
    if (plan := content.on_the_map(meshes["x"].ravel())) is not None:
        columns |= {"map_x": plan[0], "map_y": plan[1]}
    return table_as_csv({name: values.ravel() for name, values in columns.items()})


def table_as_csv(columns: Mapping[str, np.ndarray]) -> bytes:
    parts = [",".join(map(_text, columns)).encode() + b"\n"]
    for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
        cells = [_cells(values[start : start + _ROWS_AT_ONCE]) for values in columns.values()]
        parts.append("".join(",".join(row) + "\n" for row in zip(*cells, strict=True)).encode())
    # Excel takes a file for UTF-8 only if it begins with this mark.
    mark = b"" if all(part.isascii() for part in parts) else "\ufeff".encode()
    return b"".join([mark, *parts])


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "U":
        return [_text(text) for text in values.tolist()]
    return ["" if text == "nan" else text for text in map(repr, values.tolist())]


def _text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    if _FORMULA.match(text):
        text = f"'{text}"
    # In some locales a spreadsheet cuts at semicolons whatever the quotes say.
    text = re.sub(r"([;\t\r\n])(?=[ \"]*[=+\-@])", r"\1'", text)
    return text if re.fullmatch(r"[\w.]*", text) else '"' + text.replace('"', '""') + '"'
