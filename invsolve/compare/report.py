"""What the tables of both kinds of comparison share."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from rich import box
from rich.console import Console
from rich.table import Column, Table

from invsolve.compare.timing import Measurement
from invsolve.io.output import write_atomically
from invsolve.kernels.cpu.schedule import available_cores

_TABLE_WIDTH = 100


def describe_hardware(device: jax.Device) -> str:
    return f"{available_cores()} CPU cores" if device.platform == "cpu" else device.device_kind


def write_csv(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: f"{value:.4g}" if isinstance(value, float) else value for key, value in record.items()})
    write_atomically(path, text.getvalue().encode())


def print_table(
    title: str,
    group: str,
    headings: Sequence[str],
    rows: Sequence[Measurement],
    cells: Callable[[Measurement], list[str]],
    note: str = "",
    padding: tuple[int, int] = (0, 0),
) -> None:
    columns = [Column(heading, justify="right") for heading in headings]
    table = Table(group, "backend", *columns, title=title, box=box.SIMPLE_HEAD, padding=padding)
    for row in rows:
        table.add_row(*cells(row))
    console = Console(highlight=False)
    console.width = max(console.width, _TABLE_WIDTH)  # better to wrap a line than to cut a figure short
    stops = dict.fromkeys(f"stopped {row.group} {row.backend}: {row.skipped}" for row in rows if row.skipped)
    for part in filter(None, [table, *stops, note]):
        console.print(part)
