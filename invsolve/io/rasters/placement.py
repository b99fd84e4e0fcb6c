"""Whether a raster lies on a grid."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.rasters.raster import Raster, describe_extent
from invsolve.problem.axes import depth_warning
from invsolve.problem.checks import describe_shape
from invsolve.problem.grid import Grid, is_graded, widths

_TOLERANCE = 0.05  # of a cell: a rounded cell size adds up along a row
_WIDEST_TOLERANCE = 0.3  # for float32 coordinates; short of the half cell between corners and centres


def with_axes(raster: Raster, ndim: int) -> Raster:
    """A single layer is the same field in 2D and in 3D."""
    if raster.values.ndim == 3 and ndim == 2 and len(raster.values) == 1:
        return replace(raster, values=raster.values[0], coordinates=raster.coordinates[1:])
    return raster


def lies_on(coordinates: Sequence[np.ndarray | None], grid: Grid) -> bool:
    return all(map(_agrees, coordinates, grid.coordinates, widths(grid)))


def is_even(centres: np.ndarray | None) -> bool:
    if centres is None or len(centres) < 3:
        return True
    even, spacing = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    return _agrees(centres, even, float(spacing))


def placed_on(path: Path, raster: Raster, grid: Grid) -> Raster:
    """The raster with the grid's axes, unless its shape or its extent is another."""
    raster = with_axes(raster, len(grid.shape))
    if grid.nz == 1 and raster.values.ndim == 2:
        raster = replace(raster, values=raster.values[np.newaxis], coordinates=(None, *raster.coordinates))
    if raster.values.shape == grid.shape and raster.downward in grid.axes:
        axis, index = raster.downward, grid.axes.index(raster.downward)
        before, depths, after = raster.coordinates[:index], raster.coordinates[index], raster.coordinates[index + 1 :]
        upward = (*before, -np.asarray(depths)[::-1], *after)
        if lies_on(upward, grid):
            values, description = np.flip(raster.values, index).copy(), f"{raster.description}; {axis} = −depth"
            return Raster(values, upward, description, crs=raster.crs)
        if lies_on(raster.coordinates, grid):
            warn(depth_warning(path, axis))
    if raster.values.shape == grid.shape and lies_on(raster.coordinates, grid):
        return raster
    extent = describe_extent(raster.coordinates)
    held = f"{describe_shape(raster.values.shape)} values" + (f" with {extent}" if extent else "")
    needed = f"{describe_shape(grid.shape)} ({', '.join(grid.axes)}) with {describe_extent(grid.coordinates)}"
    raise InputError(f"{path} holds {held}, but the grid is {needed}: {_diagnosis(raster, grid)}")


def _agrees(centres: np.ndarray | None, expected: np.ndarray, spacing: np.ndarray | float) -> bool:
    if centres is None:
        return True
    if len(centres) != len(expected):
        return False
    tolerance = _TOLERANCE * spacing
    with np.errstate(over="ignore"):
        single = centres.astype(np.float32)
    if np.array_equal(single, centres):
        tolerance = np.minimum(tolerance + float(np.spacing(np.abs(single).max())), _WIDEST_TOLERANCE * spacing)
    return bool((np.abs(centres - expected) <= tolerance).all())


def _diagnosis(raster: Raster, grid: Grid) -> str:
    shape, coordinates = raster.values.shape, raster.coordinates
    if len(shape) != len(grid.shape):
        return f"give a {len(grid.shape)}D field"
    transposed = f"it looks transposed; save it indexed [{', '.join(grid.axes)}]"
    if shape != grid.shape:
        return transposed if sorted(shape) == sorted(grid.shape) else "resample the field, or change the grid to match"
    if lies_on((*coordinates[:-2], coordinates[-1], coordinates[-2]), grid):
        return transposed
    if is_graded(grid):
        for axis, found, expected, sizes in zip(grid.axes, coordinates, grid.coordinates, widths(grid), strict=True):
            if found is not None and not _agrees(found, expected, sizes):
                i = (np.abs(found - expected) / sizes).argmax()
                return (
                    f"its {axis} = {found[i]:.10g} would fall on {expected[i]:.10g}; resample it onto the graded cells"
                )
    if not all(map(is_even, coordinates)):
        return "its points are unevenly spaced; resample it onto the grid"
    axes = zip(coordinates, grid.coordinates, grid.spacing, strict=True)
    if all(any(_agrees(found, expected + h * shift, h) for shift in (-0.5, 0, 0.5)) for found, expected, h in axes):
        return "they are half a cell apart; check whether the file or the grid takes corners for centres"
    return "give both the same origin, extent and unit"
