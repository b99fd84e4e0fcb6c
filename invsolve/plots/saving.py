"""Writing a figure to a file."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from invsolve.errors import InputError
from invsolve.io.output import write_atomically

_FORMATS = ("png", "pdf", "svg", "jpg")


def figure_format(path: Path) -> str:
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"cannot draw {path}: its name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def save_figure(figure: Figure, path: Path) -> None:
    kind, image = figure_format(path), io.BytesIO()
    quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if kind == "png" else {}
    figure.savefig(image, format=kind, dpi=110, **quick)
    write_atomically(path, image.getbuffer())
