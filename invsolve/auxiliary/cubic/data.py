"""The cubic model's arrays, out and A: drawn at random, or read from files."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from invsolve.auxiliary.cubic.primitive import INTERIOR
from invsolve.errors import InputError
from invsolve.io.delimited import read_text
from invsolve.io.fields import FieldFile, named_arrays, read_raster
from invsolve.io.rasters.points import point_headers
from invsolve.io.rasters.variables import Variable, unpacked
from invsolve.problem.checks import describe_shape
from invsolve.problem.nodata import refuse_certain_codes
from invsolve.problem.options import PathLike

_NAMES_OF_OUT = ("out", "data/observed")
_NAMES_OF_A = ("A", "data/A")


def draw_cubic(n: int, noise: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """p, A and a noisy out, each n³ inside a halo, and the noise's sigma. `noise` is a fraction of out's RMS."""
    p, a = rng.uniform(1, 2, (n + 2,) * 3), rng.uniform(0.5, 1.5, (n + 2,) * 3)
    exact = (a * p**3)[INTERIOR]
    sigma = noise * float(np.sqrt(np.mean(exact**2)))
    return p, a, np.pad(exact + sigma * rng.normal(size=exact.shape), 1), sigma


def read_cubic(data: PathLike, factor: float | PathLike | None) -> tuple[np.ndarray, np.ndarray]:
    """A and out, halo included. Without a `factor`, A comes from the same file as out."""
    file = FieldFile.named(data)
    contents = _contents(file.path)
    name_of_out, name_of_a = file.dataset or _among(contents, _NAMES_OF_OUT), _among(contents, _NAMES_OF_A)
    if name_of_a and not name_of_out:
        raise InputError(f"{file.path} holds A, but nothing named out: add it, or name it as {file.path}:NAME")
    out = read_raster(FieldFile(file.path, name_of_out)).values
    if out.ndim != 3 or min(out.shape) < 3:
        raise InputError(
            f"{file.path} holds {describe_shape(out.shape)} values, but the cubic model needs a 3D array "
            "at least 3 cells wide, its halo included"
        )
    if isinstance(factor, float):
        a, origin = np.array(factor), "factor"
    elif factor is not None:
        a, origin = read_raster(FieldFile.named(factor), _NAMES_OF_A).values, os.fspath(factor)
    elif name_of_a:
        number, origin = contents[name_of_a], os.fspath(file.path)
        a = read_raster(FieldFile(file.path, name_of_a)).values if number is None else np.array(number)
    else:
        raise InputError(f"{file.path} holds no A beside out: save it there under that name, or give the option factor")
    if a.shape not in ((), out.shape):
        raise InputError(f"{origin}: A is {describe_shape(a.shape)} but out is {describe_shape(out.shape)}")
    a = np.broadcast_to(a, out.shape).copy()
    with np.errstate(all="ignore"):
        ratio = np.where(a == 0, np.nan, out / a)
    for place, name, values in ((file.path, "out", out), (origin, "A", a), (file.path, "out / A", ratio)):
        if len(infinite := np.argwhere(np.isinf(values[INTERIOR]))):
            raise InputError(f"{place}: {name} is infinite at {(infinite[0] + 1).tolist()}; write NaN for a gap")
    for name, values in ((f"out ({file.path})", out), (f"A ({origin})", a)):
        refuse_certain_codes(name, values, "measured")
    if np.isnan(ratio[INTERIOR]).all():
        raise InputError(f"{file.path}: no interior cell has both a value of out and an A other than 0")
    return a, out


def _contents(path: Path) -> dict[str, float | None]:
    """The names of a file's arrays or columns, each with its value if it is one number."""
    with named_arrays(path) as found:
        if found:
            return {name: _single_number(path, variable) for name, variable in found[1].items()}
    return dict.fromkeys(point_headers(read_text(path, ".npz, HDF5, NetCDF, MATLAB or CSV")) or ())


def _single_number(path: Path, variable: Variable) -> float | None:
    return unpacked(path, variable).item() if np.prod(variable.shape) == 1 and not variable.unusable else None


def _among(names: Collection[str], sought: Sequence[str]) -> str | None:
    """The first that is there, in the same letter case if possible."""
    matches = [name for wanted in sought for name in names if name.casefold() == wanted.casefold()]
    return min(matches, key=lambda name: name not in sought, default=None)
