"""A field as read from a file, and putting it in the order [z, y, x] with every axis ascending."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.problem.axes import axis_order, degrees_warning
from invsolve.problem.checks import describe_shape
from invsolve.problem.crs import describe_crs, is_geographic, understood


@dataclass(frozen=True, eq=False)
class Raster:
    values: np.ndarray  # float64, [y, x] or [z, y, x], NaN for no data
    coordinates: tuple[np.ndarray | None, ...]  # the points' centres along each axis, where the file has them
    description: str
    downward: str | None = None  # the axis whose coordinates are depths
    crs: str | None = None


class Axis(NamedTuple):
    """What a file says about one axis of its array."""

    name: str | None = None  # x, y or z
    centres: np.ndarray | None = None
    degrees: bool = False
    downward: bool = False


def axis_names(ndim: int) -> tuple[str, ...]:
    return ("z", "y", "x")[-ndim:]


def regular_axis(name: str, first: float, step: float, count: int, degrees: bool = False) -> Axis:
    return Axis(name, first + step * np.arange(count), degrees)


def arrange(path: Path, values: np.ndarray, axes: Sequence[Axis], notes: Sequence[str], system: str = "") -> Raster:
    """Axes without a name take the places that the named ones leave. `notes` begin the description.

    `system` is the CRS, as the file spells it.
    """
    wanted, named = axis_names(values.ndim), [axis.name for axis in axes if axis.name]
    if (order := axis_order([axis.name for axis in axes])) is None:
        raise InputError(f"{path} has the axes {', '.join(named)}, but a field needs {', '.join(wanted)}: rename them")
    stored = [wanted[order.index(index)] for index in range(values.ndim)]
    values, coordinates = values.transpose(order), [axes[index].centres for index in order]
    changes = [] if order == sorted(order) else [f"stored as [{', '.join(stored)}]"]
    for index, (name, centres) in enumerate(zip(wanted, coordinates, strict=True)):
        if centres is None:
            continue
        ascending = np.argsort(centres)
        if not np.isfinite(centres).all() or not np.diff(centres[ascending]).all():
            raise InputError(f"{path}: its {name} coordinates repeat or are missing; write them again, in float64")
        if (np.diff(ascending) != 1).any():
            values, coordinates[index] = values.take(ascending, index), centres[ascending]
            changes.append(f"{name} turned to ascend")
    gaps = np.count_nonzero(np.isnan(values))
    if gaps == values.size:
        raise InputError(f"{path}: every value of the field is no-data; write the field again, or name another")
    crs, remarks = crs_of(path, system, coordinates[-2:])
    if any(axis.degrees for axis in axes) or is_geographic(crs):
        warn(degrees_warning(path))
    extent = describe_extent(coordinates) or "no coordinates, so the first row is the lowest y"
    size = f"{describe_shape(values.shape)} values" + (f", {gaps} of them no-data" if gaps else "")
    description = "; ".join([*notes, size, extent, *remarks, *changes])
    downward = next((name for name, axis in zip(stored, axes, strict=True) if axis.downward), None)
    return Raster(np.array(values, dtype=float, order="C"), tuple(coordinates), description, downward, crs)


def crs_of(path: Path, system: str, places: Sequence[np.ndarray | None]) -> tuple[str | None, list[str]]:
    """The CRS that a file names for these y and x, and what to say of it in the file's description."""
    if not system or (crs := understood(system)) is None:
        return None, ["a CRS that is local or not understood, and is not used"] * bool(system)
    if is_geographic(crs) and not may_be_degrees(*places):
        warn(
            f"{path} says that it is in degrees, as {describe_crs(crs)}, but its coordinates are too large for that: "
            "took them as projected ones, in the grid's CRS"
        )
        return None, []
    return crs, [describe_crs(crs)]


def may_be_degrees(y: np.ndarray | None, x: np.ndarray | None) -> bool:
    return all(line is None or np.abs(line).max() <= most for line, most in ((y, 90), (x, 360)))


def describe_extent(coordinates: Sequence[np.ndarray | None]) -> str:
    named = reversed(list(zip(axis_names(len(coordinates)), coordinates, strict=True)))
    spans = [f"{name} {centres[0]:.10g} to {centres[-1]:.10g}" for name, centres in named if centres is not None]
    return f"centres {', '.join(spans)}" if spans else ""


def equals_code(stored: np.ndarray, code: float) -> np.ndarray:
    """Where an array holds a no-data code, which a header may give with more or fewer digits than the array."""
    with np.errstate(over="ignore", invalid="ignore"):
        if stored.dtype.kind != "f":
            return stored == code
        # Nothing measured comes near the ends of float32's range, so there a single digit tells the code.
        tolerance = 0.2 if abs(code) > 1e35 else 1e-5 if abs(code) > 1e19 else 0
        same = stored == stored.dtype.type(code)
        return same | (np.abs(stored.astype(float) / code - 1) < tolerance) if tolerance else same


def rotated_error(path: Path) -> InputError:
    return InputError(
        f"{path} is a rotated, sheared or curved raster, and a grid's axes run along x and y: "
        "resample it onto the grid, with gdalwarp for example"
    )
