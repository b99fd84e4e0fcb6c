"""Arrays that name their axes, such as xarray's, put in the grid's order: [z, y, x], each ascending."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.axes import axis_called, says_degrees


class Label(NamedTuple):
    """What an array says about one of its axes."""

    name: str
    axis: str | None = None
    centres: np.ndarray | None = None
    in_degrees: bool = False


Labels = Mapping[str, tuple[Label, ...]]  # by the field's key


def is_labelled(value: Any) -> bool:
    return isinstance(dims := getattr(value, "dims", None), tuple) and len(dims) in (2, 3)


def in_grid_order(name: str, value: Any) -> tuple[Any, tuple[Label, ...]]:
    """The field, and the label of each of its axes. Anything without labels comes back as it is."""
    if not is_labelled(value):
        return value, ()
    labels = {dim: _label(value, dim) for dim in value.dims}
    labels = {dim: labels[dim] for dim in _order(labels)}
    value = value.transpose(*labels)
    for dim, label in labels.items():
        if label.centres is None or (np.diff(label.centres) >= 0).all():  # float32 may round neighbours alike
            continue
        ascending = np.argsort(label.centres)
        if not (np.diff(label.centres[ascending]) > 0).all():
            raise InputError(f"the {label.name} coordinates of {name} repeat or are missing: mend or drop them")
        value, labels[dim] = value.isel({dim: ascending}), label._replace(centres=label.centres[ascending])
    return value, tuple(labels.values())


def labels_by_name(**fields: Any) -> dict[str, tuple[Label, ...]]:
    return {name: in_grid_order(name, value)[1] for name, value in fields.items() if is_labelled(value)}


def are_spatial(labels: Sequence[Label]) -> bool:
    """False if one is time or a band, or if two mean the same."""
    named = [label.axis for label in labels if label.axis]
    return len(set(named)) == len(named) and not any(label.name.lower() in ("time", "t", "band") for label in labels)


def _label(value: Any, dim: Any) -> Label:
    """From the coordinate that runs along `dim` and says most: x itself before lon, and that before a row's number."""
    found = []
    for key, coordinate in getattr(value, "coords", {}).items():
        if dim not in coordinate.dims or coordinate.dtype.kind not in "fiu":
            continue
        lines = np.moveaxis(np.asarray(coordinate, float), coordinate.dims.index(dim), -1).reshape(-1, value.sizes[dim])
        names = [coordinate.attrs.get("axis"), coordinate.attrs.get("standard_name"), key]
        axis = next(filter(None, map(axis_called, names)), None)
        along_others = axis and axis_called(dim) not in (None, axis)  # such as the elevation of each row
        if key == dim or (axis and not along_others and (lines == lines[0]).all() and np.ptp(lines[0]) > 0):
            in_degrees = axis != "z" and says_degrees(f"{key} {names[1] or ''}", coordinate.attrs.get("units", ""))
            rank = str(key).lower() != axis, axis is None, key == dim and coordinate.dtype.kind != "f", key != dim
            found.append((rank, Label(str(key), axis, lines[0], in_degrees)))
    return min(found, key=lambda pair: pair[0])[1] if found else Label(str(dim), axis_called(dim))


def _order(labels: dict[Any, Label]) -> list[Any]:
    """Axes without a known name take the places that the others leave."""
    named = {label.axis: dim for dim, label in labels.items() if label.axis}
    if not are_spatial(list(labels.values())) or (len(labels) == 2 and set(named) == {"z"}):  # r, z may be y, x
        return list(labels)
    unnamed = [dim for dim, label in labels.items() if not label.axis]
    # In a vertical section z takes the place of y.
    wanted = "zyx" if len(labels) == 3 else "yx" if "z" not in named else "zy" if "y" in named else "zx"
    return [named[axis] if axis in named else unnamed.pop(0) for axis in wanted]
