"""The checkpoint file: a fit's journal as plain HDF5 arrays, and the inputs that it holds for."""

import json
from collections.abc import Mapping
from pathlib import Path

from invsolve.inference.journal import Saved
from invsolve.io import hdf5

Inputs = Mapping[str, str]
_REMEDY = "delete it, or leave resume out, to start afresh"


def write_checkpoint(path: Path, inputs: Inputs, journal: Saved) -> None:
    arrays = {f"{loop}/{number}": leaf for loop, leaves in journal.items() for number, leaf in enumerate(leaves)}
    loops = {loop: len(leaves) for loop, leaves in journal.items()}
    hdf5.write_arrays(path, arrays, {}, {"inputs": json.dumps(dict(inputs)), "loops": json.dumps(loops)})


def read_inputs(path: Path) -> Inputs:
    with hdf5.opened(path, _REMEDY) as file:
        return dict(json.loads(file.attrs["inputs"]))


def read_journal(path: Path, inputs: Inputs) -> Saved:
    with hdf5.opened(path, _REMEDY) as file:
        if json.loads(file.attrs["inputs"]) != inputs:  # another run has just replaced it
            raise ValueError
        arrays, loops = hdf5.read_arrays(path, hdf5.datasets(file)), json.loads(file.attrs["loops"])
        return {loop: [arrays[f"{loop}/{number}"] for number in range(count)] for loop, count in loops.items()}
