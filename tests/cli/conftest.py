import os
import shlex
from typing import NamedTuple
from unittest import mock

import pytest

from invsolve.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `invsolve ARGUMENTS` in an empty folder, and undoes what it sets in the environment."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        with mock.patch.dict(os.environ):
            return Finished(main(shlex.split(arguments)), *capsys.readouterr())

    return run
