"""A damaged entry in a cache of compiled code is compiled again, and replaced."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from invsolve import load_result
from invsolve.kernels.native import compile_function

ADDEND = 0x1122334455667788
DAMAGE = {
    "cut short": lambda whole: whole[: len(whole) // 2],
    "emptied": lambda whole: b"",
    "zeroed": lambda whole: bytes(len(whole)),
    "constant changed": lambda whole: whole.replace(ADDEND.to_bytes(8, sys.byteorder), bytes(8)),
}


def add(number):
    return number + ADDEND


@pytest.mark.parametrize(
    ("ending", "damage"), [("nbi", "cut short"), ("nbi", "emptied"), *(("nbc", d) for d in DAMAGE)]
)
def test_numba(tmp_path, monkeypatch, ending, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_function("int64(int64)", add)
    (entry,) = tmp_path.rglob(f"*.{ending}")
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    mended, again = (compile_function("int64(int64)", add) for _ in range(2))
    assert mended.ctypes(1) == again.ctypes(1) == ADDEND + 1
    assert again.cache_hits == 1


@pytest.mark.slow
def test_jax(tmp_path):
    (tmp_path / "square.toml").write_text("[grid]\nnx = 4\nny = 4\n[equation]\nsource = 1.0\n")
    command = [sys.executable, "-m", "invsolve", "forward", "square.toml", "--out", "u.h5", "--quiet"]
    variables = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"),
        "JAX_ENABLE_COMPILATION_CACHE": "true",
    }

    def run():
        finished = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True)
        assert "cache" not in finished.stderr
        return load_result(tmp_path / "u.h5").arrays["u"]

    first = run()
    damaged = {entry: DAMAGE["cut short"](entry.read_bytes()) for entry in tmp_path.glob("jax/*-cache")}
    for entry, content in damaged.items():
        entry.write_bytes(content)
    np.testing.assert_array_equal(run(), first)
    assert damaged and all(len(entry.read_bytes()) > len(content) for entry, content in damaged.items())
