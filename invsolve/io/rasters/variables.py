"""Files of named arrays: choosing one, and reading it by the CF conventions that NetCDF made common."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.io.inputs import listed, quoted, require_modest_array
from invsolve.io.rasters.raster import equals_code
from invsolve.problem.axes import axis_called
from invsolve.problem.checks import describe_shape

# What NetCDF leaves in the places that were never written. Bytes have no such value.
_UNWRITTEN = {"i2": -32767, "i4": 1 - 2**31, "i8": 2 - 2**63, "u2": 2**16 - 1, "u4": 2**32 - 1, "u8": 2**64 - 2}
_UNWRITTEN_FLOAT = 9.969209968386869e36


@dataclass(frozen=True)
class Variable:
    """An array that has not been read yet."""

    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]
    unusable: str = ""  # what it holds, if not real numbers
    dimensions: tuple[str, ...] = ()  # the name of each axis, "" where it has none
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def text(self, attribute: str) -> str:
        return text_of(self.attributes.get(attribute, ""))


def unusable_type(dtype: np.dtype) -> str:
    kinds = {"O": "Python objects or text", "c": "complex numbers", "S": "text", "U": "text", "V": "records"}
    return "" if dtype.kind in "fiub" else kinds.get(dtype.kind, f"{dtype} values")


def with_netcdf_fill(attributes: Mapping[str, Any], dtype: np.dtype) -> dict[str, Any]:
    default = _UNWRITTEN_FLOAT if dtype.kind == "f" else _UNWRITTEN.get(dtype.str[1:])
    return ({} if default is None else {"_FillValue": default}) | dict(attributes)


def text_of(attribute: object) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)


def leaf(name: str) -> str:
    return name.rpartition("/")[2].lower()


def choose(path: Path, variables: Mapping[str, Variable], name: str | None, usual_names: Sequence[str]) -> str:
    """The one named, or else the first of `usual_names`, or else the only one that could be a field."""
    usable = {key: variable for key, variable in variables.items() if not variable.unusable}
    coordinates = {leaf(word) for variable in usable.values() for word in variable.text("coordinates").split()}
    coordinates |= {"z" for key, variable in usable.items() if leaf(key) == "x" and len(variable.shape) == 3}  # meshes
    arrays = [key for key in usable if len(usable[key].shape) > 1 and not leaf(key).endswith(("_bnds", "_bounds"))]
    arrays = [key for key in arrays if axis_called(key, exactly=True) not in ("x", "y")]
    fields = [key for key in arrays if sum(n > 1 for n in variables[key].shape) > 1 and leaf(key) not in coordinates]
    if name is not None:
        if name not in variables:
            near = difflib.get_close_matches(name, variables, 1)
            remedy = f"did you mean {quoted(near[0])}?" if near else "name one of those"
            raise InputError(f"{path} has no variable {quoted(name)}, only {listed(fields or variables)}: {remedy}")
        return name
    candidates = [key for key in usual_names if key in arrays][:1] or fields or arrays or list(variables)
    if len(candidates) == 1:
        return candidates[0]
    if not arrays:
        raise InputError(
            f"{path} holds no 2D or 3D array of numbers (it has: {listed(variables)}): save the field as one"
        )
    raise InputError(f"{path} holds several fields ({listed(candidates)}): name one as {path}:NAME")


def require_field(path: Path, name: str, variable: Variable) -> None:
    subject = f"{path}: {quoted(name)}" if name else f"{path}"
    if variable.unusable:
        raise InputError(f"{subject} holds {variable.unusable}: save the field as a plain array of real numbers")
    long_axes = sum(n > 1 for n in variable.shape)
    if len(variable.shape) < 2 or long_axes > 3 or 0 in variable.shape:
        held = f"{describe_shape(variable.shape)} values" if variable.shape else "a single number"
        raise InputError(f"{subject} holds {held}, but a field is a 2D or 3D array: save it as [y, x] or [z, y, x]")


def unpacked(path: Path, variable: Variable) -> np.ndarray:
    """The values in float64, scaled, with NaN for no data."""
    require_modest_array(path, variable.shape)
    stored, attributes = np.asarray(variable.read()), variable.attributes

    def numbers(name: str) -> list[float]:
        return np.asarray(attributes.get(name, []), dtype=float).ravel().tolist()

    gaps = np.zeros(stored.shape, bool)
    for code in numbers("_FillValue") + numbers("missing_value"):
        gaps |= equals_code(stored, code)
    lows, highs = numbers("valid_range")[:1] or numbers("valid_min"), numbers("valid_range")[1:] or numbers("valid_max")
    if stored.dtype.kind == "i" and variable.text("_Unsigned").lower() == "true":
        stored = stored.view(stored.dtype.str.replace("i", "u"))
        lows, highs = ([limit % 256**stored.itemsize for limit in limits] for limits in (lows, highs))
    gaps |= (stored < max(lows, default=-np.inf)) | (stored > min(highs, default=np.inf))
    values = np.where(gaps, np.nan, stored.astype(float))
    for factor in numbers("scale_factor")[:1]:
        values *= factor
    for offset in numbers("add_offset")[:1]:
        values += offset
    return values
