"""Turns one target of the Kuopio Tomography Challenge 2023 into a problem file.

    python problems/kuopio.py TrainingData/ref.mat TrainingData/data1.mat outputs/kuopio
    invsolve fit outputs/kuopio/data1.toml

The measurements are by M. Räsänen, P. Kuusela, J. Jauhiainen, M. Arif, K. Scheel, T. Savolainen and A. Seppänen, and
are no part of invsolve. Get them, and their terms, from https://zenodo.org/records/8252370.
"""

import csv
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
import scipy.io

CELLS, RADIUS = 64, 0.115  # m
# An electrode is a point just inside the wall. The first is at the top, and they go anticlockwise.
ANGLES = np.radians(90 + 11.25 * np.arange(32))
ELECTRODES = np.round(0.112 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), 10) + 0.0

PROBLEM = """\
# Measured by M. Räsänen and others for the Kuopio Tomography Challenge 2023: https://zenodo.org/records/8252370
title = "Kuopio Tomography Challenge 2023: {name}"

[grid]
nx = {cells}
ny = {cells}
x = [-{radius}, {radius}]
y = [-{radius}, {radius}]
active = "tank.npy"

[equation]
coefficient = "unknown"
wells = "{name}-currents.csv"

[boundary]
default = {{ flux = 0.0 }}

[data]
points = "{name}-voltages.csv"

[prior]
kind = "matern"
median = 0.8
std = 1.0
length = 0.03
"""
MAT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__.splitlines()[0] + " REFERENCE is ref.mat, the tank with only water in it.")
@click.argument("reference", type=MAT_FILE)
@click.argument("target", type=MAT_FILE)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def convert(reference: Path, target: Path, folder: Path) -> None:
    empty_currents, empty_pairs, baseline = read(reference, "Injref", "Uelref")
    currents, pairs, voltages = read(target, "Inj", "Uel")
    if not (np.array_equal(np.sign(currents), np.sign(empty_currents)) and np.array_equal(pairs, empty_pairs)):
        raise click.UsageError(f"{target} and {reference} use different electrodes: take both from one folder")

    # A point is too poor a model of an electrode that carries current, so its readings are left out.
    usable = ((currents != 0) @ (pairs != 0).T == 0) & np.isfinite(voltages + baseline)
    sigma = 0.01 * np.abs(baseline) + 0.002 * np.abs(baseline[usable]).max()
    plus, minus = ELECTRODES[pairs.argmax(axis=1)], ELECTRODES[pairs.argmin(axis=1)]
    readings = [
        (f"I{i + 1}", *plus[j], *minus[j], voltages[i, j], baseline[i, j], sigma[i, j]) for i, j in np.argwhere(usable)
    ]
    wells = [(f"I{i + 1}", *ELECTRODES[e], currents[i, e]) for i, e in np.argwhere(currents) if usable[i].any()]

    folder.mkdir(parents=True, exist_ok=True)
    name, centres = target.stem, RADIUS * ((2 * np.arange(CELLS) + 1) / CELLS - 1)
    np.save(folder / "tank.npy", np.hypot(*np.meshgrid(centres, centres)) < RADIUS)
    write(folder / f"{name}-currents.csv", "experiment,x,y,rate", wells)
    write(folder / f"{name}-voltages.csv", "experiment,x,y,x_ref,y_ref,value,baseline,sigma", readings)
    (folder / f"{name}.toml").write_text(PROBLEM.format(name=name, cells=CELLS, radius=RADIUS), "utf-8")
    click.echo(f"wrote {folder / name}.toml, with {len(readings):,} readings")


def read(path: Path, currents_name: str, voltages_name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Currents [injection, electrode], measured pairs [pair, electrode] and voltages [injection, pair]."""
    names = currents_name, "Mpat", voltages_name
    try:
        content = scipy.io.loadmat(path)
        currents, pairs, voltages = (np.asarray(content[name], float) for name in names)
        voltages = voltages.reshape(currents.shape[1], pairs.shape[1])
    except (KeyError, ValueError, OSError, NotImplementedError, scipy.io.matlab.MatReadError) as error:
        expected = f"a MATLAB file with {', '.join(names)} of matching sizes"
        raise click.UsageError(f"{path} is not {expected}: give ref.mat first, then a target's file") from error
    if not len(currents) == len(pairs) == len(ELECTRODES) or (np.abs(pairs).sum(0) != 2).any() or pairs.sum(0).any():
        raise click.UsageError(f"{path} does not hold differences between pairs of {len(ELECTRODES)} electrodes")
    return currents.T, pairs.T, voltages


def write(path: Path, header: str, rows: Iterable[tuple]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])


if __name__ == "__main__":
    convert()
