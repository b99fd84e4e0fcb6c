"""The command line of a script that holds several studies."""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

Studies = tuple[Callable[[Path], None], ...]


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(values))))


def run(description: str | None, synthetic: Studies, reference: Studies) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("studies", nargs="*", help=", ".join(study.__name__ for study in synthetic + reference))
    parser.add_argument("--cases", type=Path, default=os.environ.get("INVSOLVE_CASES"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for study in synthetic + reference:
        if study.__name__ in arguments.studies or not arguments.studies:
            study(arguments.cases) if study in synthetic or arguments.cases else print(study.__name__, "needs --cases")
