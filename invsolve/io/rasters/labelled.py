"""A field from a file of named arrays, with its axes told by its dimensions or by the x and y beside it."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.inputs import listed, quoted
from invsolve.io.rasters.raster import Axis, Raster, arrange, axis_names, rotated_error
from invsolve.io.rasters.variables import Variable, choose, leaf, require_field, unpacked
from invsolve.problem.axes import about_unknown_axes, axis_called, only_counts, points_down, says_degrees
from invsolve.problem.checks import describe_shape

ORDER_IN_DOUBT = "its lengths do not tell the order of its axes; took [{}]; to settle it, save x, y and z as meshes"
_NOT_SPACE = ("time", "t", "band", "experiment", "sample", "step")
_BESIDE = ("x", "y", "z", "lon", "lat", "longitude", "latitude", "easting", "northing")


def read_labelled(
    path: Path, form: str, variables: Mapping[str, Variable], name: str | None, usual_names: Sequence[str]
) -> Raster:
    name = choose(path, variables, name, usual_names)
    variable = variables[name]
    require_field(path, name, variable)
    dimensions = variable.dimensions or ("",) * len(variable.shape)
    axes, unused = _from_dimensions(path, variables, variable, dimensions)
    kept = _spatial(path, name, variable.shape, dimensions, axes)
    values = unpacked(path, variable).reshape([variable.shape[index] for index in kept])
    axes = [axes[index] for index in kept]
    mapping = variables.get(variable.text("grid_mapping").partition(":")[0] or "spatial_ref", variable)
    _refuse_rotation(path, mapping)
    if all(axis.centres is None for axis in axes):
        axes = _from_neighbours(path, variables, name, values.shape, axes, form.startswith("MATLAB"))
    if unused and any(axis.centres is None for axis in axes):
        warn(f"{path}: ignored the coordinates {listed(unused)}; give each of x, y and z as a vector of that name")
    else:
        warn(*about_unknown_axes(path, [leaf(dimensions[index]) for index in kept], values.shape, axes))
    system = mapping.text("crs_wkt") or mapping.text("spatial_ref") or mapping.text("epsg_code")
    return arrange(path, values, axes, [f"{form}, variable {quoted(name)}" if name else form], system)


def _axis(name: str, scale: Variable, centres: np.ndarray | None = None) -> Axis:
    """What a variable of coordinates says of itself, by the CF conventions."""
    said = {key: scale.text(key).lower() for key in ("axis", "standard_name", "units", "positive")}
    hints = said["axis"], said["standard_name"], name, said["units"].partition("_")[2]  # as in degrees_east
    called = next(filter(None, map(axis_called, hints)), None)
    return Axis(called, centres, says_degrees(leaf(name), said["units"]), points_down(leaf(name), said, centres))


def _from_dimensions(
    path: Path, variables: Mapping[str, Variable], field: Variable, dimensions: Sequence[str]
) -> tuple[list[Axis], list[str]]:
    """Each dimension's own coordinates, or else auxiliary ones. And those that the field lists in vain."""
    axes, unused = [Axis(axis_called(dimension)) for dimension in dimensions], []
    for index, dimension in enumerate(dimensions):
        if (scale := variables.get(dimension)) and scale.shape == (field.shape[index],) and not scale.unusable:
            axes[index] = _axis(dimension, scale, unpacked(path, scale))
    declared = [leaf(word) for word in field.text("coordinates").split()]
    for key, scale in sorted(variables.items(), key=lambda item: _axis(*item).degrees):  # lengths win over degrees
        offered = leaf(key) in (*declared, *_BESIDE) or scale.text("axis")
        if not offered or scale is field or scale.unusable or max(scale.shape, default=1) == 1:
            continue
        called = _axis(key, scale).name or ("z" if scale.text("positive") else None)
        if called and called not in set(axis_names(len(axes))) - {axis.name for axis in axes if not _is_free(axis)}:
            continue
        shared = called and scale.dimensions and set(scale.dimensions) <= set(dimensions) - {""}
        line = _along_one_axis(unpacked(path, scale)) if shared else None
        if line and _is_free(axes[index := dimensions.index(scale.dimensions[line[0]])]):
            axes[index] = _axis(key, scale, line[1])
        elif leaf(key) in declared:
            unused.append(key)
    return axes, unused


def _is_free(axis: Axis) -> bool:
    """Whether it has no coordinates, or only counts its points."""
    return axis.centres is None or (not axis.name and only_counts(axis.centres))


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


def _refuse_rotation(path: Path, mapping: Variable) -> None:
    """GDAL and rioxarray keep a raster's affine transform in the variable that holds its projection."""
    terms = mapping.text("GeoTransform").split()
    if len(terms) == 6 and max(abs(float(terms[2])), abs(float(terms[4]))) > 1e-9 * abs(float(terms[1])):
        raise rotated_error(path)


def _from_neighbours(
    path: Path, variables: Mapping[str, Variable], name: str, shape: tuple[int, ...], axes: list[Axis], matlab: bool
) -> list[Axis]:
    """Coordinates saved beside the field: vectors of centres or of edges, or the arrays that meshgrid makes."""
    names, group = axis_names(len(shape)), name.rpartition("/")[0]
    keys: dict[str, str] = {}
    for key in sorted(variables, key=lambda key: leaf(key) in names):  # x itself wins over lon
        plain = leaf(key) in _BESIDE and axis_called(key) in names
        if plain and key != name and key.rpartition("/")[0] == group and not variables[key].unusable:
            keys[axis_called(key) or ""] = key
    if not {"x", "y"} <= set(keys):
        return axes
    vectors, places = {}, {axis.name: index for index, axis in enumerate(axes) if axis.name}
    for axis, key in keys.items():
        if variables[key].shape == shape and min(shape) > 1:
            if not (line := _along_one_axis(unpacked(path, variables[key]))):
                raise rotated_error(path)
            places[axis], vectors[axis] = line
        elif sum(n > 1 for n in variables[key].shape) <= 1:
            vectors[axis] = unpacked(path, variables[key]).ravel()
    usual = ("y", "x", "z")[: len(shape)] if matlab else names  # MATLAB counts rows, columns, layers
    for extra in (0, 1):
        orders = [
            order
            for order in dict.fromkeys([usual, names, *permutations(names)])
            if all(len(vector) == shape[order.index(axis)] + extra for axis, vector in vectors.items())
            and all(order[index] == axis for axis, index in places.items())
        ]
        if len(orders) > 1 and (orders[0] not in (usual, names) or names in orders[1:]):
            warn(f"{path}: {ORDER_IN_DOUBT.format(', '.join(orders[0]))}")
        if orders:
            centres = {axis: (line[1:] + line[:-1]) / 2 if extra else line for axis, line in vectors.items()}
            found = {axis: _axis(keys[axis], variables[keys[axis]], line) for axis, line in centres.items()}
            return [found.get(axis, Axis())._replace(name=axis) for axis in orders[0]]
    sizes = " and ".join(f"{axis} has {describe_shape(variables[key].shape)}" for axis, key in keys.items())
    raise InputError(
        f"{path}: {quoted(name)} has {describe_shape(shape)} values, but {sizes}: save coordinates that fit it, or none"
    )


def _along_one_axis(mesh: np.ndarray) -> tuple[int, np.ndarray] | None:
    """The axis along which it changes, and its values there. None if it changes along several."""
    spreads = [float(np.ptp(mesh, axis=index).max()) for index in range(mesh.ndim)]
    index = int(np.argmax(spreads))
    if sorted([0, *spreads])[-2] > 0.01 * spreads[index] / mesh.shape[index]:
        return None
    return index, np.moveaxis(mesh, index, 0).reshape(mesh.shape[index], -1)[:, 0]
