"""Electrodes from the positions in each reading, numbered along the line."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.problem.resistivity.survey import MOST_ELECTRODES, POLES, ElectrodeSurvey
from invsolve.problem.rows import Rows

FARTHEST = 1e8  # metres: beyond any map's coordinates

_SAME = 0.05  # of the least spacing: positions that are closer differ by rounding
_REMOTE = 10  # times as far from the middle of the survey as any other electrode
_MOST_REMOTE = 4
_MOST_SPELLINGS = 10  # of one electrode's position


def numbered(positions: np.ndarray, rows: Rows, absent: np.ndarray | bool = False) -> ElectrodeSurvey:
    """`positions` has x, y and z of A, B, M and N in each reading, of which the `absent` ones are remote."""
    rows.refuse(
        (np.isnan(positions).any(axis=2) & np.logical_not(absent)).any(axis=1),
        "an electrode's position is missing; fill it in",
    )
    present = ~(absent | _is_code(positions[..., :2]))
    rows.refuse((present & _is_code(positions[..., 2:])).any(axis=1), "an electrode's height is absurd; correct it")
    rows.refuse(~(present[:, :2].any(axis=1) & present[:, 2:].any(axis=1)), "a pair is wholly remote; remove the row")
    places, index, uses = np.unique(positions[present], axis=0, return_inverse=True, return_counts=True)
    leaders = _merged(places, uses, _SAME * _least_spacing(positions, present), rows.origin)
    kept, columns = np.unique(leaders), dict(rows)
    if (far := _are_far(places[kept])).any():
        where = " and ".join("({:g}, {:g}, {:g})".format(*place) for place in places[kept[far]])
        warn(f"{rows.origin}: took {where} for infinitely far, as no other electrode is near; correct it if mistyped")
        if "rhoa" in columns:  # its factor allows for the true distance
            columns = {name: values for name, values in columns.items() if name not in ("r", "u")}
    kept = kept[~far]
    numbers, poles = np.zeros(len(places)), np.zeros(present.shape)
    numbers[kept] = np.arange(1, len(kept) + 1)
    poles[present] = numbers[leaders[index.ravel()]]
    return ElectrodeSurvey(places[kept], replace(rows, columns=dict(zip(POLES, poles.T, strict=True)) | columns))


def _is_code(positions: np.ndarray) -> np.ndarray:
    sizes = np.abs(positions)
    return (np.isin(np.floor(sizes), (99_999, 999_999, 9_999_999, 99_999_999)) | (sizes >= FARTHEST)).any(axis=-1)


def _least_spacing(positions: np.ndarray, present: np.ndarray) -> float:
    """Within a reading, but for a stray few."""
    least = np.full(len(positions), np.inf)
    for one, other in combinations(range(4), 2):
        apart = np.linalg.norm(positions[:, one] - positions[:, other], axis=1)
        least = np.where(present[:, one] & present[:, other] & (apart > 0), np.minimum(least, apart), least)
    return float(np.nan_to_num(np.quantile(least, 0.01, method="lower"), posinf=0.0))


def _merged(places: np.ndarray, uses: np.ndarray, tolerance: float, origin: str) -> np.ndarray:
    """For each place, the index of the most used one within the tolerance."""
    leaders = np.full(len(places), -1)
    for _ in range(MOST_ELECTRODES + _MOST_REMOTE if len(places) <= _MOST_SPELLINGS * MOST_ELECTRODES else 0):
        leader = np.where(leaders < 0, uses, 0).argmax()
        leaders[(leaders < 0) & (np.abs(places - places[leader]) <= tolerance).all(axis=1)] = leader
        if leaders.min() >= 0:
            return leaders
    raise InputError(f"{origin} has electrodes at over {MOST_ELECTRODES:,} places, which is the most: split the survey")


def _are_far(places: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    last = np.sort(distances)[max(len(places) - _MOST_REMOTE - 1, len(places) // 2, 2) :]
    return distances >= last[1:][last[1:] > _REMOTE * last[:-1]].min(initial=np.inf)
