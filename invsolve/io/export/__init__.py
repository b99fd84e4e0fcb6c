"""Writing a result in the formats of other programs."""

import os
from pathlib import Path

from invsolve.errors import InputError
from invsolve.io.export.content import select
from invsolve.io.export.esri import as_esri
from invsolve.io.export.netcdf import as_netcdf
from invsolve.io.export.spreadsheet import as_csv
from invsolve.io.export.vtk import as_vti, as_vtk, as_vtr
from invsolve.io.output import write_atomically
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result

_WRITERS = {".csv": as_csv, ".nc": as_netcdf, ".asc": as_esri, ".vtk": as_vtk, ".vti": as_vti, ".vtr": as_vtr}


def export_result(result: Result, path: str | os.PathLike[str], field: str | None = None) -> None:
    """Write the format that the suffix names. If that fails, whatever was at `path` is left whole.

    `field` picks one array ("theta"), one experiment or sample of it ("u:W1"), or a table: "readings",
    "estimates" or "electrodes".
    """
    path = Path(path)
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"cannot export to {path}: end its name with one of {', '.join(_WRITERS)}")
    check_output_of(result, path)
    write_atomically(path, writer(select(result, field)))
