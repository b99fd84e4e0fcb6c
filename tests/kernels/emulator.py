"""Runs the CUDA kernels and their plans on the CPU, as C++, so that their logic is tested without a GPU."""

import ctypes
import functools
import re
import subprocess
from dataclasses import replace
from pathlib import Path

from invsolve.kernels import bridge, plan
from invsolve.kernels.cuda import compiler

SOURCES = Path(compiler.__file__).parent


def source_names():
    return [str(path.relative_to(SOURCES).with_suffix("")) for path in SOURCES.rglob("*.cu") if path.stem != "probe"]


def functions_in(name):
    text = (SOURCES / f"{name}.cu").read_text()
    return re.findall(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)\(", text)


@functools.cache
def _library(name, definitions, folder):
    target = folder / f"{_library.cache_info().misses}.so"
    lines = [f'#include "{Path(__file__).with_suffix(".h")}"', f'#include "{name}.cu"']
    lines += [f"EMULATE({function})" for function in functions_in(name)]
    options = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-w", "-O0", f"-I{SOURCES}"]
    options += [f"-D{macro}={value}" for macro, value in definitions]
    subprocess.run(["g++", *options, "-xc++", "-", "-o", target], input="\n".join(lines), text=True, check=True)
    return ctypes.CDLL(target)


def emulate(monkeypatch, folder):
    """From here on, what is planned for CUDA runs on one CPU thread."""
    run = bridge.run

    def load_kernel(name, function, definitions):
        entry = _library(name, definitions, folder)[f"emulated_{function}"]
        return plan.publish(ctypes.cast(entry, ctypes.c_void_p).value)

    def run_on_cpu(platform, calls, *arguments, **options):
        if platform == "cuda":
            calls = [[replace(c, numbers=[*c.numbers, c.blocks, c.threads], threads=1)] for (c,) in calls]
        return run("cpu", calls, *arguments, **options)

    monkeypatch.setattr(compiler, "_load_kernel", functools.cache(load_kernel))
    monkeypatch.setattr(bridge, "run", run_on_cpu)
