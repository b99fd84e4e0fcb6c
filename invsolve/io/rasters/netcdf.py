"""Classic NetCDF files, through SciPy."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from invsolve.errors import InputError
from invsolve.io.rasters.variables import Variable, unusable_type, with_netcdf_fill


class _Bounded(io.FileIO):
    """SciPy asks for as many bytes as a header declares, and Python would set them aside before reading."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self._size - self.tell():
            raise EOFError
        return super().read(size)


@contextmanager
def netcdf_variables(path: Path) -> Iterator[dict[str, Variable]]:
    from scipy.io import netcdf_file

    with _Bounded(path) as stream:
        if stream.read(4) == b"CDF\x05":
            raise InputError(f"{path} is in NetCDF's CDF-5 form: convert it with `nccopy -k nc4`")
        stream.seek(0)
        found = dict(netcdf_file(stream, mmap=False).variables)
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
