"""Whole runs of problem files: `python -m benchmarks.problem_files examples`, or `memory`. Needs Linux."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from invsolve import forward, load_problem, load_result
from invsolve.report.description import needed_bytes

ROOT = Path(__file__).parents[1]
SIZES = [  # the data (none and forecast are forward solves), the grid, experiments
    ("none", (2048, 2048), 1),
    ("none", (128, 128, 128), 1),
    ("none", (512, 512), 32),
    ("field", (1024, 1024), 1),
    ("field", (64, 64, 64), 1),
    ("points", (192, 192), 8),
    ("points", (32, 32, 32), 8),
    ("forecast", (256, 256), 12),
    ("drawdowns", (96, 96), 4),
]
SENSORS = 40


@click.group()
def main() -> None:
    pass


@main.command()
def examples() -> None:
    """Time each synthetic example, and compare its estimate with the truth."""
    print("| example | steps | seconds | RMS error | RMS of θ about its mean | correlation |")
    for path in sorted(ROOT.glob("problems/*.toml")):
        if not (known := ROOT / "data" / path.stem / "truth.npy").exists():
            continue
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = run("fit", path, "--out", out := Path(folder, "fit.h5"))
            result = load_result(out)
        active = np.isfinite(result.theta)
        theta, truth = result.theta[active], np.load(known)[active]
        figures = np.sqrt(np.mean((theta - truth) ** 2)), truth.std(), np.corrcoef(theta, truth)[0, 1]
        print(
            f"| {path.stem} | {result.summary['steps']} | {seconds:.0f} |", *(f"{x:.3g} |" for x in figures), flush=True
        )


@main.command()
@click.argument("numbers", type=int, nargs=-1)
def memory(numbers: tuple[int, ...]) -> None:
    """Compare the estimate that `check` gives with the peak of the process."""
    print("| data | grid | experiments | estimate, GB | peak, GB |")
    for data, shape, experiments in [SIZES[number] for number in numbers] or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path = write_problem(Path(folder), data, shape, experiments)
            command = ["forward"] if data in ("none", "forecast") else ["fit", "--steps", "4"]
            _, peak = run(*command, path, "--out", Path(folder, "result.h5"))
            estimate = needed_bytes(load_problem(path))
        print(f"| {data} | {shape} | {experiments} | {estimate / 1e9:.1f} | {peak / 1e9:.1f} |", flush=True)


def run(*arguments: object) -> tuple[float, int]:
    """Seconds, and the peak bytes of the command and its standby process. `wait4` would count this process's too."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments), "--quiet"]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    if finished.returncode not in (0, 3):
        sys.exit(finished.stderr)
    return time.perf_counter() - began, 1024 * sum(map(int, finished.stdout.split()[1::3]))


_MEASURED = """
from invsolve.cli import run
try:
    run()
finally:
    print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def write_problem(folder: Path, data: str, shape: tuple[int, ...], experiments: int) -> Path:
    rng, axes, path = np.random.default_rng(0), "xyz"[: len(shape)], folder / "problem.toml"

    is_transient = data in ("forecast", "drawdowns")
    storage, reading = ("\nstorage = 1.0", "time,drawdown") if is_transient else ("", "value")

    def table(name: str, last: str, rows: np.ndarray) -> None:
        np.savetxt(folder / name, rows, "%.8g", ",", header=f"experiment,{','.join(axes)},{last}", comments="")

    def write(coefficient: str, data: str = "") -> None:
        counts = "\n".join(f"n{axis} = {n}" for axis, n in zip(axes, shape, strict=True))
        equation = f'coefficient = "{coefficient}"\nsource = 1.0\nwells = "wells.csv"' + storage
        path.write_text(
            f"[grid]\n{counts}\n[equation]\n{equation}\n[boundary]\nxmin.flux = 0\ndefault.value = 1\n{data}"
        )

    numbers = np.arange(experiments)
    table("wells.csv", "rate", np.c_[numbers, rng.random((experiments, len(shape))), np.full(experiments, -0.1)])
    np.save(
        folder / "kappa.npy",
        np.exp(0.5 * sum(np.sin(5 * i / n) for i, n in zip(np.indices(shape), shape, strict=True))),
    )
    write("kappa.npy")
    if data == "field":
        np.save(folder / "u.npy", forward(path).arrays["u"] + rng.normal(0, 1e-4, shape))
        write("unknown", '[data]\nfield = "u.npy"')
    elif data != "none":
        places = np.c_[numbers.repeat(SENSORS), np.tile(rng.random((SENSORS, len(shape))), (experiments, 1))]
        places = np.c_[places, 10 ** rng.uniform(-2, 1, len(places))] if is_transient else places
        table("points.csv", reading, np.c_[places, np.ones(len(places))])
        write("kappa.npy", '[data]\npoints = "points.csv"')
        values = forward(path).arrays["data/predicted"] + rng.normal(0, 1e-4, len(places))
        table("points.csv", reading, np.c_[places, values])
        write("kappa.npy" if data == "forecast" else "unknown", '[data]\npoints = "points.csv"')
    return path


if __name__ == "__main__":
    main()
