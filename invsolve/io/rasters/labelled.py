"""A field from a file of named arrays, with its axes told by its dimensions or by the x and y beside it."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from invsolve.errors import InputError
from invsolve.io.inputs import quoted
from invsolve.io.rasters.raster import Axis, Raster, arrange, axis_names, rotated_error
from invsolve.io.rasters.variables import Variable, axis_called, choose, leaf, require_field, text_of, unpacked
from invsolve.problem.checks import describe_shape

_NOT_SPACE = ("time", "t", "band", "experiment", "sample", "step")


def read_labelled(
    path: Path, form: str, variables: Mapping[str, Variable], name: str | None, usual_names: Sequence[str]
) -> Raster:
    name = choose(path, variables, name, usual_names)
    variable = variables[name]
    require_field(path, name, variable)
    dimensions = variable.dimensions or ("",) * len(variable.shape)
    axes = [_axis(path, variables, dimension, n) for dimension, n in zip(dimensions, variable.shape, strict=True)]
    kept = _spatial(path, name, variable.shape, dimensions, axes)
    values = unpacked(path, variable).reshape([variable.shape[index] for index in kept])
    axes = [axes[index] for index in kept]
    _refuse_rotation(path, variables, variable)
    if all(axis.centres is None for axis in axes):
        axes = _from_neighbours(path, variables, name, values.shape, axes)
    return arrange(path, values, axes, [f"{form}, variable {quoted(name)}" if name else form])


def _axis(path: Path, variables: Mapping[str, Variable], dimension: str, count: int) -> Axis:
    scale = variables.get(dimension)
    if scale is None or scale.shape != (count,) or scale.unusable:
        return Axis(axis_called(dimension))
    names = [text_of(scale.attributes.get(key, "")) for key in ("axis", "standard_name")] + [dimension]
    return Axis(next(filter(None, map(axis_called, names)), None), unpacked(path, scale))


def _spatial(path: Path, name: str, shape: Sequence[int], dimensions: Sequence[str], axes: Sequence[Axis]) -> list[int]:
    """Which axes to keep: a single time or band is no axis of the field."""
    kept = list(range(len(shape)))
    for index, (count, dimension) in enumerate(zip(shape, dimensions, strict=True)):
        if leaf(dimension) in _NOT_SPACE:
            if count > 1 or len(kept) == 2:
                raise InputError(
                    f"{path}: {quoted(name)} runs along {quoted(dimension)} ({count} long), which is not x, y or z: "
                    "save a single 2D or 3D field"
                )
            kept.remove(index)
    for index in list(kept):
        if len(kept) > 3 and shape[index] == 1 and axes[index].name not in ("x", "y"):
            kept.remove(index)
    if len(kept) > 3:
        raise InputError(f"{path} holds {describe_shape(tuple(shape))} values: save a single 2D or 3D field")
    return kept


def _refuse_rotation(path: Path, variables: Mapping[str, Variable], variable: Variable) -> None:
    """GDAL and rioxarray keep a raster's affine transform in the variable that holds its projection."""
    projection = variables.get(text_of(variable.attributes.get("grid_mapping", "spatial_ref")))
    terms = text_of(projection.attributes.get("GeoTransform", "")).split() if projection else []
    if len(terms) == 6 and max(abs(float(terms[2])), abs(float(terms[4]))) > 1e-9 * abs(float(terms[1])):
        raise rotated_error(path)


def _from_neighbours(
    path: Path, variables: Mapping[str, Variable], name: str, shape: tuple[int, ...], axes: list[Axis]
) -> list[Axis]:
    """Coordinates saved beside the field: vectors of centres or of edges, or the arrays that meshgrid makes."""
    names, group = axis_names(len(shape)), name.rpartition("/")[0]
    beside: dict[str, Variable] = {}
    for key in sorted(variables, key=lambda key: leaf(key) in names):  # x itself wins over lon
        plain = leaf(key) in (*names, "lon", "lat", "longitude", "latitude", "easting", "northing")
        if plain and key != name and key.rpartition("/")[0] == group and not variables[key].unusable:
            beside[axis_called(key) or ""] = variables[key]
    if not {"x", "y"} <= set(beside):
        return axes
    vectors, places = {}, {axis.name: index for index, axis in enumerate(axes) if axis.name}
    for axis, variable in beside.items():
        if variable.shape == shape and min(shape) > 1:
            places[axis], vectors[axis] = _along_one_axis(path, unpacked(path, variable))
        elif sum(n > 1 for n in variable.shape) <= 1:
            vectors[axis] = unpacked(path, variable).ravel()
    # The usual order is tried first, so another is taken only where the lengths or the meshes demand it.
    for extra in (0, 1):
        for order in permutations(names):
            fits = all(len(vector) == shape[order.index(axis)] + extra for axis, vector in vectors.items())
            if fits and all(order[index] == axis for axis, index in places.items()):
                centres = {axis: (line[1:] + line[:-1]) / 2 if extra else line for axis, line in vectors.items()}
                return [Axis(axis, centres.get(axis)) for axis in order]
    sizes = " and ".join(f"{axis} has {describe_shape(variable.shape)}" for axis, variable in beside.items())
    raise InputError(
        f"{path}: {quoted(name)} has {describe_shape(shape)} values, but {sizes}: save coordinates that fit it, or none"
    )


def _along_one_axis(path: Path, mesh: np.ndarray) -> tuple[int, np.ndarray]:
    spreads = [float(np.ptp(mesh, axis=index).max()) for index in range(mesh.ndim)]
    index = int(np.argmax(spreads))
    if sorted(spreads)[-2] > 0.01 * spreads[index] / mesh.shape[index]:
        raise rotated_error(path)
    return index, np.moveaxis(mesh, index, 0).reshape(mesh.shape[index], -1)[:, 0]
