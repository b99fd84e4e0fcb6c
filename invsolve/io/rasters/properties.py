"""The number that each feature of a layer gives its cells, from one of its properties or from its place in the file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.inputs import listed, quoted
from invsolve.io.rasters.geojson import Layer, numbered
from invsolve.problem import checks

_MOST_NAMED = 50  # zones, in a warning


def values_of(layer: Layer, key: str, name: str | None, usual_names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Also what to say of them in the file's description. `key` says what they are for."""
    path, features = layer.path, layer.features
    known = list(dict.fromkeys(each for feature in features for each in feature.properties))
    found = [each for sought in ([name] if name else usual_names) for each in known if each.lower() == sought.lower()]
    if name and not found:
        raise InputError(f"{path} has no property {quoted(name)} with values: name one of its own ({listed(known)})")
    if key == "active" and not found:
        return np.ones(len(features)), []
    found = [name] if name in found else found[:1] or [each for each in known if _would_serve(layer, each, key)]
    if len(found) != 1 and key == "zones":
        return _by_order(layer, known), ["zones numbered in the file's order"]
    if len(found) != 1:
        raise InputError(f"{path} has the properties ({listed(known)}): name the one that is the {key} as {path}:NAME")
    column, notes = _column(layer, found[0]), [f"property {quoted(found[0])}"]
    if blank := [feature.number for feature, value in zip(features, column, strict=True) if value == ""]:
        raise InputError(f"{path}, {numbered(blank)}: {quoted(found[0])} is blank; give every polygon a value")
    values = np.array([_number(value) for value in column])
    if key == "zones" and np.isnan(values).any():
        return _by_label(layer, found[0], list(map(str, column))), notes
    if (wrong := np.isnan(values) | ((key == "zones") & (values % 1 != 0))).any():
        place, kind = wrong.argmax(), "a whole number or a name" if key == "zones" else "a number"
        what = f"{quoted(found[0])} is {quoted(column[place])}"
        raise InputError(f"{path}, feature {features[place].number}: {what}; make it {kind}, or name another property")
    return values, notes


def _column(layer: Layer, name: str) -> list[Any]:
    values = (feature.properties.get(name, "") for feature in layer.features)
    return [value.strip() if isinstance(value, str) else value for value in values]


def _number(value: Any) -> float:
    """NaN if it is none. Numbers that came from a CSV file are often text."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if np.isfinite(float(value)) and "_" not in str(value) else np.nan
    return np.nan


def _would_serve(layer: Layer, name: str, key: str) -> bool:
    """A GIS adds an id of its own, which may be 0 throughout: that tells no zones apart, and is no field's value."""
    column = _column(layer, name)
    values = np.array([_number(value) for value in column])
    if key != "zones":
        return not np.isnan(values).any() and name.lower() not in ("id", "fid", "objectid")
    return "" not in column and not (values % 1 > 0).any() and len(set(map(str, column))) >= min(len(column), 2)


def _by_order(layer: Layer, known: Sequence[str]) -> np.ndarray:
    remedy = f"name a property ({listed(known)}) as {layer.path}:NAME" if known else 'give them a property "zone"'
    warn(f"{layer.path}: took each feature as a zone, numbered from 1 in the file's order; to group them, {remedy}")
    return np.array([feature.number for feature in layer.features], float)


def _by_label(layer: Layer, name: str, labels: Sequence[str]) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    legend = checks.listed([f"{number} = {quoted(label)}" for label, number in numbers.items()], _MOST_NAMED)
    warn(f"{layer.path}: numbered the zones by their {quoted(name)}, in the file's order: {legend}")
    return np.array([numbers[label] for label in labels], float)
