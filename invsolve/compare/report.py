"""What the tables of both kinds of comparison share."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from invsolve.io.output import write_atomically
from invsolve.kernels.cpu.schedule import available_cores


def describe_hardware(device: jax.Device) -> str:
    return f"{available_cores()} CPU cores" if device.platform == "cpu" else device.device_kind


def write_csv(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({key: f"{value:.4g}" if isinstance(value, float) else value for key, value in record.items()})
    write_atomically(path, text.getvalue().encode())
