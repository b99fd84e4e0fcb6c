"""NumPy's .npy and .npz files. Headers are read first, and nothing is unpickled."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from invsolve.errors import InputError
from invsolve.io.rasters.variables import Variable, unusable_type


@contextmanager
def npy_variables(path: Path) -> Iterator[dict[str, Variable]]:
    yield {"": _variable(lambda: path.open("rb"))}


@contextmanager
def npz_variables(path: Path) -> Iterator[dict[str, Variable]]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        if not members:
            raise InputError(f"{path} is a workbook or an archive without NumPy arrays: unpack it, or save it as CSV")
        yield {name.removesuffix(".npy"): _variable(partial(archive.open, name)) for name in members}


def _variable(opened: Callable[[], IO[bytes]]) -> Variable:
    def read() -> np.ndarray:
        with opened() as stream:
            return npy.read_array(stream, allow_pickle=False)

    with opened() as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    if min(shape, default=0) < 0:
        raise ValueError("negative length")
    return Variable(shape, read, unusable_type(dtype))
