"""Writing a result in the formats of other programs."""

import os
from pathlib import Path

from invsolve.errors import InputError, warn
from invsolve.io.export.content import select
from invsolve.io.export.esri import as_esri, projection_beside
from invsolve.io.export.geotiff import as_geotiff
from invsolve.io.export.netcdf import as_netcdf
from invsolve.io.export.spreadsheet import as_csv
from invsolve.io.export.vtk import as_vti, as_vtk, as_vtr
from invsolve.io.inputs import side_car
from invsolve.io.output import write_atomically
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result

_WRITERS = {
    **{".csv": as_csv, ".nc": as_netcdf, ".tif": as_geotiff, ".tiff": as_geotiff, ".asc": as_esri},
    **{".vtk": as_vtk, ".vti": as_vti, ".vtr": as_vtr},
}


def export_result(result: Result, path: str | os.PathLike[str], field: str | None = None) -> None:
    """Write the format that the suffix names. If that fails, whatever was at `path` is left whole.

    `field` picks one array ("theta"), one experiment or sample of it ("u:W1"), or a table: "readings",
    "samples", "flows", "estimates" or "electrodes".
    """
    path = Path(path)
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"cannot export to {path}: end its name with one of {', '.join(_WRITERS)}")
    check_output_of(result, path)
    content = select(result, field)
    files = {path: writer(content)} | (projection_beside(path, content.crs) if writer is as_esri else {})
    for file, written in files.items():
        write_atomically(file, written)
    if stale := side_car(path, *(path.suffix + ending for ending in (".ovr", ".msk", ".aux.xml"))):
        warn(f"{stale} is left from an earlier file, and a GIS will apply it to this one: remove it")
