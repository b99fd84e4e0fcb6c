"""Arrays that name their axes, such as xarray's and pandas', put in the grid's order: [z, y, x], each ascending."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.axes import axis_called, axis_order, points_down, says_degrees


class Label(NamedTuple):
    """What an array says about one of its axes."""

    name: str
    axis: str | None = None
    centres: np.ndarray | None = None
    in_degrees: bool = False
    downward: bool = False  # the centres are depths
    size: int = 0


Labels = Mapping[str, tuple[Label, ...]]  # by the field's key


def is_labelled(value: Any) -> bool:
    return _is_frame(value) or (isinstance(dims := getattr(value, "dims", None), tuple) and len(dims) in (2, 3))


def in_grid_order(name: str, value: Any, points: Sequence[np.ndarray] = ()) -> tuple[Any, tuple[Label, ...]]:
    """The field, and the label of each of its axes. Anything without labels comes back as it is.

    Depths are turned into heights if that fits the grid's `points`.
    """
    if not is_labelled(value):
        return value, ()
    is_frame = _is_frame(value)
    labels = list(map(_frame_label, value.axes)) if is_frame else [_label(value, dim) for dim in value.dims]
    labels = [label._replace(size=size) for label, size in zip(labels, value.shape, strict=True)]
    if are_spatial(labels) and (order := axis_order([label.axis for label in labels])) and order != sorted(order):
        value = value.T if is_frame else value.transpose(*(value.dims[index] for index in order))
        labels = [labels[index] for index in order]
    for index, label in enumerate(_turned_up(labels, points)):
        if label.centres is not None and not (np.diff(label.centres) >= 0).all():  # float32 may round neighbours alike
            ascending = np.argsort(label.centres)
            if not (np.diff(label.centres[ascending]) > 0).all():
                raise InputError(f"the {label.name} coordinates of {name} repeat or are missing: mend or drop them")
            value = value.take(ascending, axis=index) if is_frame else value.isel({value.dims[index]: ascending})
            label = label._replace(centres=label.centres[ascending])
        labels[index] = label
    return value, tuple(labels)


def with_heights(part: Any, points: Sequence[np.ndarray]) -> Any:
    """A part of a problem, or a copy whose fields have their depths turned into heights to fit the grid's `points`."""
    for key, inner in vars(part).items():
        if hasattr(inner, "_labels") and (upright := with_heights(inner, points)) is not inner:  # a further prior
            part = copy.copy(part)
            vars(part)[key] = upright
    for key, labels in part._labels.items():
        turned = _turned_up(labels, points)
        if axes := tuple(index for index, label in enumerate(labels) if label is not turned[index]):
            for index in axes:
                turned[index] = turned[index]._replace(centres=np.flip(np.asarray(turned[index].centres)))
            part = copy.copy(part)
            vars(part).update({key: np.flip(getattr(part, key), axes), "_labels": part._labels | {key: tuple(turned)}})
    return part


def _turned_up(labels: Sequence[Label], points: Sequence[np.ndarray]) -> list[Label]:
    turned = list(labels)
    for index, (label, expected) in enumerate(zip(labels, points, strict=False)):
        if label.downward and (depths := label.centres) is not None and len(depths) == len(expected) > 1:
            upward, downward = (np.abs(np.sort(sign * depths) - expected).max() for sign in (-1, 1))
            if upward <= min(downward, 1.01 * (expected[1] - expected[0])):
                turned[index] = label._replace(centres=-depths, downward=False)
    return turned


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
            downward = points_down(str(key), coordinate.attrs, lines[0])
            found.append((rank, Label(str(key), axis, lines[0], in_degrees, downward)))
    return min(found, key=lambda pair: pair[0])[1] if found else Label(str(dim), axis_called(dim))


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 2


def _frame_label(index: Any) -> Label:
    """Without a name, labels are coordinates only if they are in order and do not just number the rows."""
    name = "" if index.name is None else str(index.name)
    try:
        centres = np.array(index.astype(str), float)  # the headers of a CSV file are text
    except (TypeError, ValueError):
        return Label(name, axis_called(name))
    steps = np.diff(centres)
    are_numbers = (np.abs(steps) == 1).all() and (centres % 1 == 0).all()
    if not axis_called(name) and (are_numbers or not ((steps > 0).all() or (steps < 0).all())):
        return Label(name)
    return Label(name, axis_called(name), centres, says_degrees(name), points_down(name, {}, centres))
