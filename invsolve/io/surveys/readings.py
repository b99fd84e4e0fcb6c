"""From a file's columns to a checked survey: its values, their factors and their errors."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.io.inputs import quoted
from invsolve.problem.resistivity.survey import POLES, VALUES, ElectrodeSurvey, checked
from invsolve.problem.units import LENGTHS

_METRES = {"m": 1.0, "cm": 0.01, "mm": 1e-3, "km": 1e3, "ft": 0.3048}
_UNITS = {
    **dict.fromkeys(("x", "y", "z", "k"), _METRES),
    "u": {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "μv": 1e-6},
    "i": {"a": 1.0, "ma": 1e-3, "ua": 1e-6, "μa": 1e-6},
    "r": {"ohm": 1.0, "ohms": 1.0, "va": 1.0, "mohm": 1e-3, "kohm": 1e3},
    "rhoa": {f"ohm{name}": _METRES[unit] for name, unit in LENGTHS.items() if unit in _METRES},
    "err": {"1": 1.0, "%": 0.01},
}
_ROUNDING = 1e-3  # of a factor that is worked out from a file's values
_GROSS = 1.25  # times the factors of flat ground, in the median. Steep ground changes single ones by more


def in_si(name: str, unit: str, place: str) -> float:
    """What the unit of this column is in metres, volts, amperes and ohms."""
    key = "".join(letter for letter in unit.casefold().replace("ω", "ohm") if letter.isalnum() or letter == "%")
    key = LENGTHS.get(key, key)
    if key and key not in _UNITS[name]:
        raise InputError(f"{place}: {quoted(unit)} is no unit of {name}; use {' or '.join(list(_UNITS[name])[:5])}")
    return _UNITS[name].get(key, 1.0)


def with_columns(survey: ElectrodeSurvey, columns: Mapping[str, np.ndarray]) -> ElectrodeSurvey:
    return replace(survey, rows=replace(survey.rows, columns=columns))


def completed(survey: ElectrodeSurvey) -> ElectrodeSurvey:
    """Checked, with only a survey's own columns. It may come with `u` and `i` too, and with columns of zeros."""
    columns = {name: values for name, values in survey.rows.items() if name in POLES or np.nan_to_num(values).any()}
    if "r" not in columns and "u" in columns and "i" in columns:
        columns["r"] = columns["u"] / columns["i"]
    if "err" in columns and _is_scatter_of_stacks(columns["err"]):
        columns["deviation"] = columns.pop("err")
    columns["stated"] = columns.pop("k", np.full(len(survey.rows.lines), np.nan))  # it may have gaps
    survey = checked(with_columns(survey, columns))
    columns = {name: values for name, values in survey.rows.items() if name in POLES + VALUES}
    factors = _own_factors(survey)
    if "rhoa" in columns and (factors != survey.flat_factors).any():
        columns["k"] = factors
    return with_columns(survey, columns)


def _is_scatter_of_stacks(errors: np.ndarray) -> bool:
    """Exports pass it off as the error. It is often zero, or else tiny and very uneven."""
    low, middle, high = np.nanquantile(errors, [0.1, 0.5, 0.9])
    return bool(np.nanmin(errors) >= 0 and ((errors == 0).any() or (middle < 0.005 and high > 5 * low)))


def _own_factors(survey: ElectrodeSurvey) -> np.ndarray:
    """Those that the file's values imply, or that it states, or else those of flat ground."""
    rows, flat = survey.rows, survey.flat_factors
    ratios = np.ones(len(flat))
    for factors in (rows["stated"], rows.get("rhoa", np.nan) / rows.get("r", np.nan)):
        ratios = np.where(np.isfinite(ratio := np.abs(factors / flat)) & (ratio > 0), ratio, ratios)
    if not 1 / _GROSS < (usual := np.median(ratios)) < _GROSS:
        warn(
            f"{rows.origin}: its geometric factors are {usual:.3g} times those of its electrodes' positions, "
            "which the fit goes by; check the spacing and its unit"
        )
    return np.where(np.abs(ratios - 1) > _ROUNDING, ratios * flat, flat)
