"""The second process, which draws a command's figure. Each test forks from a fresh interpreter."""

import subprocess
import sys
from pathlib import Path

import pytest

import invsolve
from invsolve.problem.cgroups import available_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the command forks only on Linux")

SCRIPT = """
import os, signal, warnings
from invsolve.parallel.standby import standing_by, submit

def prepare():
    {prepare}

def work(first):
    {work}
    return "here" if os.getpid() == first else "aside"

with standing_by(prepare):
    for _ in range({calls}):
        print(submit(work, os.getpid())())
try:
    os.wait()
except ChildProcessError:
    print("alone")
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("prepare", "work", "calls", "printed", "complaint"),
    [
        ("pass", "pass", 2, "aside here alone", ""),
        ("signal.pause()", "pass", 0, "alone", ""),
        ("os.kill(os.getpid(), signal.SIGINT)", "pass", 1, "here alone", ""),
        ("pass", "warnings.warn('no glyph')", 1, "here alone", "UserWarning: no glyph"),
        ("pass", "raise OSError('disk full')", 1, "", "OSError: disk full"),
    ],
    ids=["serves once", "not needed", "interrupted", "warns", "raises"],
)
def test_a_call_is_made_aside_or_else_here(prepare, work, calls, printed, complaint):
    finished = python("-c", SCRIPT.format(prepare=prepare, work=work, calls=calls))
    assert finished.stdout.split() == printed.split()
    assert finished.stderr.count(complaint) == 1 if complaint else not finished.stderr


def test_the_commands_figure_is_the_librarys(tmp_path):
    out = tmp_path / "fit.h5"
    finished = python("-X", "importtime", "-m", "invsolve", "fit", "--n", 8, "--backend", "jax", "--out", out)
    assert finished.returncode == 0 and f"wrote {out}" in finished.stdout
    imported = [line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()]
    assert imported.count("matplotlib.figure") == imported.count("jax") == 1
    assert imported.count("numpy") == min(available_cores(), 2)
    invsolve.plot(out, out=tmp_path / "here.png")
    assert (tmp_path / "fit.png").read_bytes() == (tmp_path / "here.png").read_bytes()
