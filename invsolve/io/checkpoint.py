"""The checkpoint file: a fit's journal as plain HDF5 arrays, and the inputs that it holds for."""

import json
from collections.abc import Mapping
from pathlib import Path

from invsolve.errors import InputError
from invsolve.inference.journal import Saved
from invsolve.io import hdf5

Inputs = Mapping[str, str]


def write_checkpoint(path: Path, inputs: Inputs, journal: Saved) -> None:
    arrays = {f"{loop}/{number}": leaf for loop, leaves in journal.items() for number, leaf in enumerate(leaves)}
    loops = {loop: len(leaves) for loop, leaves in journal.items()}
    hdf5.write_arrays(path, arrays, {}, {"inputs": json.dumps(dict(inputs)), "loops": json.dumps(loops)})


def read_inputs(path: Path) -> Inputs:
    try:
        with hdf5.opened(path) as file:
            return dict(json.loads(file.attrs["inputs"]))
    except InputError as error:
        raise _unusable(path) from error


def read_journal(path: Path, inputs: Inputs) -> Saved:
    try:
        with hdf5.opened(path) as file:
            if json.loads(file.attrs["inputs"]) != inputs:  # another run has just replaced it
                raise ValueError
            arrays, loops = hdf5.read_arrays(path, hdf5.datasets(file)), json.loads(file.attrs["loops"])
            return {loop: [arrays[f"{loop}/{number}"] for number in range(count)] for loop, count in loops.items()}
    except InputError as error:
        raise _unusable(path) from error


def _unusable(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is no checkpoint: delete it, or leave resume out, to start afresh")
