"""Reading a resistivity survey, from a file whose content tells its format."""

import os
import re
import tomllib
from pathlib import Path

import numpy as np

from invsolve.errors import InputError
from invsolve.io.delimited import Text, read_text
from invsolve.io.surveys import agi, res2dinv, syscal, unified
from invsolve.problem.resistivity.survey import ElectrodeSurvey

_FORMATS = (agi, syscal, res2dinv, unified)  # the plainest to tell come first
_NAMES = "the unified format, Res2DInv, a Syscal CSV export or AGI .stg"
_SUFFIXES = (".dat", ".ohm", ".shm", ".stg", ".csv")
_TOML_TABLE = re.compile(r"\s*\[(grid|equation|data)\]")


def read_survey(path: str | os.PathLike[str]) -> tuple[ElectrodeSurvey, str]:
    """The checked survey, and its format in a few words."""
    text = read_text(Path(path), _NAMES)
    for form in _FORMATS:
        if form.recognises(text):
            with np.errstate(all="ignore"):  # what does not come out finite is refused or left out
                return form.read(text)
    if not any(map(str.strip, text.lines)):
        raise InputError(f"{path} is blank: save or copy it again")
    raise InputError(
        f"{path} does not begin as a resistivity survey does: give {_NAMES}, with its header, or a TOML problem file"
    )


def is_survey_file(path: str | os.PathLike[str]) -> bool:
    """Rather than a problem file. One that is neither goes by its suffix."""
    suffix = Path(path).suffix.lower()
    if suffix == ".toml":
        return False
    try:
        text = read_text(Path(path), _NAMES)
    except InputError:
        return suffix in _SUFFIXES
    return not _is_toml(text) and (suffix in _SUFFIXES or any(form.recognises(text) for form in _FORMATS))


def _is_toml(text: Text) -> bool:
    try:
        return bool(tomllib.loads("\n".join(text.lines)))
    except (ValueError, RecursionError):
        return any(map(_TOML_TABLE.match, text.lines))
