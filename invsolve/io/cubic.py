"""Reading the cubic model's arrays, out and A."""

import numpy as np

from invsolve.errors import InputError
from invsolve.io.fields import FieldFile, named_arrays, read_raster
from invsolve.io.inputs import refusing_damage
from invsolve.io.rasters.variables import unpacked
from invsolve.problem.checks import describe_shape
from invsolve.problem.options import PathLike

_NAMES_OF_OUT = ("out", "data/observed")
_NAMES_OF_A = ("A", "a", "data/A")
_INTERIOR = (slice(1, -1),) * 3


def read_cubic(data: PathLike, factor: float | PathLike | None) -> tuple[np.ndarray, np.ndarray]:
    """A and out, halo included. Without a `factor`, A comes from the same file as out."""
    file = FieldFile.named(data)
    out = read_raster(file, _NAMES_OF_OUT).values
    if out.ndim != 3 or min(out.shape) < 3:
        raise InputError(
            f"{file.path} holds {describe_shape(out.shape)} values, but the cubic model needs a 3D array "
            "at least 3 cells wide, its halo included"
        )
    if isinstance(factor, float):
        a, origin = np.array(factor), "factor"
    else:
        source = FieldFile(file.path, None) if factor is None else FieldFile.named(factor)
        a = _beside(source) if factor is None else read_raster(source, _NAMES_OF_A).values
        origin = f"{source.path}"
    if a.shape not in ((), out.shape):
        raise InputError(f"{origin}: A is {describe_shape(a.shape)} but out is {describe_shape(out.shape)}")
    a = np.broadcast_to(a, out.shape).copy()
    with np.errstate(all="ignore"):
        ratio = np.where(a == 0, np.nan, out / a)
    for place, name, values in ((file.path, "out", out), (origin, "A", a), (file.path, "out / A", ratio)):
        if len(infinite := np.argwhere(np.isinf(values[_INTERIOR]))):
            raise InputError(f"{place}: {name} is infinite at {(infinite[0] + 1).tolist()}; write NaN for a gap")
    if np.isnan(ratio[_INTERIOR]).all():
        raise InputError(f"{file.path}: no interior cell has both a value of out and an A other than 0")
    return a, out


def _beside(file: FieldFile) -> np.ndarray:
    """A, from the file that holds out. It may be one number."""
    name = "A"  # of a column, in a table of points
    advice = f"{file.path} holds no A beside out: save it there under that name, or give it as the option factor"
    if found := named_arrays(file.path):
        form, opened = found
        with refusing_damage(file.path, f"{form} file"), opened(file.path) as variables:
            name = next((name for name in _NAMES_OF_A if name in variables), "")
            if not name:
                raise InputError(advice)
            if np.prod(variables[name].shape) == 1 and not variables[name].unusable:
                return unpacked(file.path, variables[name]).reshape(())
    return read_raster(file._replace(dataset=name)).values
