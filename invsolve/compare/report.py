"""What the tables of both kinds of comparison share."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from rich import box
from rich.console import Console
from rich.table import Column, Table

from invsolve.io.output import write_atomically
from invsolve.problem.cgroups import available_cores

_TABLE_WIDTH = 100
_COLUMNS = {  # heading, scale and format
    "forward_seconds": ("forward\nms", 1e3, ",.3f"),
    "gradient_seconds": ("gradient\nms", 1e3, ",.3f"),
    "speedup": ("× plain", 1, ",.1f"),
    "compile_seconds": ("compile\ns", 1, ".2f"),
    "gradient_bytes": ("memory\nMB", 1e-6, ".2f"),
    "gradient_error": ("gradient\nerror", 1, ".0e"),
}


def describe_hardware(device: jax.Device) -> str:
    return f"{available_cores()} CPU cores" if device.platform == "cpu" else device.device_kind


def write_csv(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: f"{value:.4g}" if isinstance(value, float) else value for key, value in record.items()})
    write_atomically(path, text.getvalue().encode())


def print_table(title: str, group: str, size: str, records: Sequence[Mapping[str, Any]], note: str = "") -> None:
    """`group` is the key of the first column, and `size` the heading of n."""
    shown = [(name, column) for name, column in _COLUMNS.items() if name in records[0]]
    columns = [Column(heading, justify="right") for heading in (size, *(column[0] for _, column in shown))]
    table = Table(group, "backend", *columns, title=title, box=box.SIMPLE_HEAD, padding=0)
    for row in records:
        figures = ["" if row[name] is None else format(row[name] * scale, style) for name, (_, scale, style) in shown]
        table.add_row(row[group], row["backend"], f"{row['n']:,}", *(["skipped"] if row["skipped"] else figures))
    console = Console(highlight=False)
    console.width = max(console.width, _TABLE_WIDTH)  # better to wrap a line than to cut a figure short
    stops = [f"stopped {row[group]} {row['backend']}: {row['skipped']}" for row in records if row["skipped"]]
    for part in filter(None, [table, *dict.fromkeys(stops), note]):
        console.print(part)
