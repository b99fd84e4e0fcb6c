"""Classic NetCDF files, through SciPy."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from invsolve.errors import InputError
from invsolve.io.rasters.variables import Variable, unusable_type, with_netcdf_fill


@contextmanager
def netcdf_variables(path: Path) -> Iterator[dict[str, Variable]]:
    from scipy.io import netcdf_file

    # SciPy asks for as many bytes as a header declares. A file would set them aside before reading; a map does not.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[:4] == b"CDF\x05":
            raise InputError(f"{path} is in NetCDF's CDF-5 form: convert it with `nccopy -k nc4`")
        found = dict(netcdf_file(content, mmap=False).variables)
    yield {
        name: Variable(
            variable.data.shape,
            partial(np.asarray, variable.data),
            unusable_type(variable.data.dtype),
            variable.dimensions,
            with_netcdf_fill(variable._attributes, variable.data.dtype),
        )
        for name, variable in found.items()
    }
