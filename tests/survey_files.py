"""Random resistivity surveys, and plain writers of the four formats."""

import math
from typing import NamedTuple

import numpy as np


class Survey(NamedTuple):
    electrodes: np.ndarray  # x, y and z
    poles: np.ndarray  # a row of A, B, M and N for each reading, from 1, with 0 for a remote one
    rhoa: np.ndarray
    errors: np.ndarray

    @property
    def places(self):
        return [[self.electrodes[pole - 1] if pole else None for pole in reading] for reading in self.poles]

    @property
    def factors(self):
        return np.array([factor(*places) for places in self.places])


def factor(a, b, m, n):
    def inverse(one, other):
        return 0 if one is None or other is None else 1 / math.dist(np.atleast_1d(one), np.atleast_1d(other))

    return 2 * math.pi / (inverse(a, m) - inverse(a, n) - inverse(b, m) + inverse(b, n))


def random_survey(rng, hills=True, lines=1):
    """Uneven spacing, some remote electrodes and some negative values. Every electrode is used."""
    count = int(rng.integers(6, 12))
    x = rng.uniform(-50, 50) + np.cumsum(rng.uniform(1, 2, count))
    z = hills * (rng.uniform(5, 500) + np.cumsum(rng.uniform(-0.4, 0.4, count)))
    electrodes = np.array([(*place, height) for at, height in zip(x, z, strict=True) for place in _across(at, lines)])
    count = len(electrodes)
    poles = [np.roll(np.arange(1, count + 1), -start)[:4] for start in range(count)]
    poles += [(rng.permutation(count)[:4] + 1) * kept for kept in [(1, 1, 1, 1), (1, 0, 1, 1), (1, 0, 1, 0)] * 2]
    rhoa = rng.lognormal(4, 1, len(poles)) * rng.choice([1, 1, 1, -1], len(poles))
    return Survey(electrodes.round(3), np.array(poles), rhoa.round(4), rng.uniform(0.01, 0.05, len(poles)).round(3))


def _across(x, lines):
    return [(x + 0.3 * line**2 / lines**2, 2.5 * line) for line in range(lines)]


def joined(rows, separator=" "):
    return "".join(f"{row if isinstance(row, str) else separator.join(map(str, np.ravel(row)))}\n" for row in rows)


def _text(*cells):
    return [f"{cell:.10g}" if isinstance(cell, float) else str(cell) for cell in cells]


def unified(survey, separator=" "):
    rows = [_text(*poles, *values) for poles, *values in zip(survey.poles, survey.rhoa, survey.errors, strict=True)]
    electrodes = [f"{len(survey.electrodes)}# electrodes", "# x y z", *survey.electrodes]
    return joined([*electrodes, len(rows), "# a b m n rhoa err", *rows, 0], separator)


def res2dinv(survey, separator=" "):
    header = ["Line 1", 1.0, 11, 0, "Type of measurement (0=app. resistivity,1=resistance)", 0, len(survey.rhoa), 1, 0]
    header += ["Error estimate for data present", "Type of error estimate (0=same unit as data)", 0]
    rows = []
    for places, value, error in zip(survey.places, survey.rhoa, survey.errors, strict=True):
        present = [place[[0, 2]] for place in places if place is not None]
        rows.append(_text(len(present), *np.ravel(present), value, error * abs(value)))
    return joined([*header, *rows, 0, 0, 0, 0], separator)


def _coordinates(places, remote):
    return np.array([(remote, 0, 0) if place is None else place for place in places], float)


def syscal(survey, separator=",", new=False):
    names = [f"{axis}{pole} (m)" for axis in "xyz" for pole in "ABMN"] if new else [f"Spa.{n}" for n in range(1, 13)]
    names += ["Rho (Ohm.m)", "Dev. Rho (%)", "VMN (mV)", "IAB (mA)"] if new else ["Rho ", "Dev.", "Vp  ", "In  "]
    rows = [
        _text("Mixed", *_coordinates(places, 9999999).T.ravel(), value, 100 * error, 50 * value / k, 50.0, 0.5)
        for places, value, error, k in zip(survey.places, survey.rhoa, survey.errors, survey.factors, strict=True)
    ]
    return joined([["El-array", *names, "Dev. M"], *rows], separator)


def agi(survey, separator=",", unit="meter"):
    header = ["Advanced Geosciences, Inc. SuperSting R8-IP Resistivity meter. S/N: SS0000000 Type: 3D"]
    header += [f"Firmware version: 01.03.41E Survey period: 20240501 Records: {len(survey.rhoa)}", f"Unit: {unit}"]
    rows = []
    for number, (places, value, error) in enumerate(zip(survey.places, survey.rhoa, survey.errors, strict=True), 1):
        start = _text(number, "USER   ", 20240501, "09:08:26", value / factor(*places), round(1000 * error), 300, value)
        rows.append([*start, "LINE#1 ", *_text(*_coordinates(places, 1e9).ravel()), "Cmd=1", "HV=346"])
    return joined([*header, *rows], separator)


WRITERS = {"unified": unified, "res2dinv": res2dinv, "syscal": syscal, "agi": agi}
