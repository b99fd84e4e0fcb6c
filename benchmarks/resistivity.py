"""Measured resistivity surveys, beside pyGIMLi: `python -m benchmarks.resistivity --help`. Needs Linux.

The surveys are those in INVSOLVE_CASES/resistivity. pyGIMLi needs `pip install '.[peers]'`, and TetGen for 3D.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np

from benchmarks.peers import chart
from benchmarks.peers.race import Race
from benchmarks.problem_files import run
from invsolve import Problem, Result, fit, forward, load_result
from invsolve.problem.cgroups import available_cores
from invsolve.problem.choices import DEVICES
from tests import grounds

TIMED = ("bedrock.dat", "crosshole2d.dat", "gallery3d.dat")
LEFT_OUT = ("gallery.dat", "slagdump.ohm", "bedrock.dat", "crosshole2d.dat")
_LAYERS = (0.5, 1, 2)
PYGIMLI = Path(__file__).with_name("peers") / "pygimli_fit.py"

Cost = tuple[float, int]  # seconds, and the most bytes held

files = click.argument("files", nargs=-1)
repeats = click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
python = click.option("--python", default=sys.executable, help="An interpreter that has pyGIMLi.  [default: this one]")


@click.group()
@click.option("--cases", envvar="INVSOLVE_CASES", required=True, show_envvar=True, type=click.Path(exists=True))
@click.pass_context
def main(context: click.Context, cases: str) -> None:
    context.obj = Path(cases, "resistivity").resolve()


@main.command()
@files
@repeats
@python
@click.pass_obj
def race(folder: Path, files: tuple[str, ...], repeats: int, python: str) -> None:
    """Time both as whole processes, in turn, and redraw the chart of docs/performance.md."""
    row("survey", "invsolve, s", "GB", "pyGIMLi, s", "GB", "ratio")
    for name in files or TIMED:
        _, result = invsolve_fit(folder / name, "--device", "cpu")  # fills the cache of compiled code
        if "theta_std" not in result.arrays:
            raise click.ClickException(f"invsolve gave no uncertainty for {name}")
        ours, theirs = [], []
        for _ in range(repeats):
            ours.append(invsolve_fit(folder / name, "--device", "cpu")[0])
            cost, model = pygimli_fit(python, folder / name)
            theirs.append(cost)
        seconds = {"invsolve": median_seconds(ours), "pyGIMLi": median_seconds(theirs)}
        row(name, *describe(ours), *describe(theirs), f"{seconds['pyGIMLi'] / seconds['invsolve']:.2f}")
        work = f"Resistivity, {name}, whole process, on {available_cores()} CPU cores; only invsolve gives error bars"
        misfits = f"RMS misfit {result.summary['relative_rms']:.2%}, and {model['relative_rms']:.2%} by pyGIMLi"
        Race(work, seconds, misfits).save(f"resistivity-{Path(name).stem}")
    chart.redraw()


@main.command()
@files
@repeats
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.pass_obj
def alone(folder: Path, files: tuple[str, ...], repeats: int, device: str) -> None:
    """Time invsolve as a whole process. The first run fills the cache of compiled code."""
    row("survey", "first run, s", "warm, s", "GB on the host", "status", "RMS misfit")
    for name in files or TIMED:
        (first, _), result = invsolve_fit(folder / name, "--device", device)
        costs = [invsolve_fit(folder / name, "--device", device)[0] for _ in range(repeats)]
        row(name, f"{first:.1f}", *describe(costs), result.summary["status"], f"{result.summary['relative_rms']:.2%}")


@main.command()
@files
@click.option("--peer", is_flag=True, help="Run pyGIMLi too.")
@python
@click.pass_obj
def left_out(folder: Path, files: tuple[str, ...], peer: bool, python: str) -> None:
    """Predict every fifth reading from the others, and give the relative errors."""
    row("survey", "package", "RMS", "median")
    for name in files or LEFT_OUT:
        scores = {"invsolve": fit(folder / name, holdout="5th", quiet=True).summary["holdout"]}
        if peer:
            scores["pyGIMLi"] = pygimli_fit(python, folder / name, "--holdout")[1]
        for package, score in scores.items():
            row(name, package, f"{score['relative_rms']:.2%}", f"{score['relative_median']:.2%}")


@main.command()
@files
@click.pass_obj
def formats(folder: Path, files: tuple[str, ...]) -> None:
    """Fit each field file in formats/, as a whole process."""
    row("file", "electrodes", "readings", "first value, Ω·m", "status", "RMS misfit", "seconds")
    for path in [folder / "formats" / name for name in files] or sorted(folder.glob("formats/*")):
        (seconds, _), result = invsolve_fit(path)
        observed, summary = result.arrays["data/observed"], result.summary
        read = len(result.arrays["problem/electrodes/x"]), len(observed), f"{observed[0]:.6g}"
        row(path.name, *read, summary["status"], f"{summary['relative_rms']:.2%}", f"{seconds:.1f}")


@main.command()
@click.pass_obj
def accuracy(folder: Path) -> None:
    """The worst reading against closed forms, on chosen grids. The contrast is 10 each way."""
    holes = {"2.5D": grounds.boreholes(), "3D": grounds.boreholes(((0, 0), (5, 0), (1, 4)))}
    row("arrays", "uniform", *(f"a layer of {count} spacings" for count in _LAYERS), "a contact")
    for name, table in {"2.5D": grounds.line(), "3D": grounds.area(count=12, lines=6)}.items():
        problem = grounds.problem_of(table)
        layers = (worst(problem, table, grounds.layered, 2.0 * count) for count in _LAYERS)
        row(f"on the ground, {name}", worst(problem, table, grounds.layered, 2.0, [1]), *layers, "")
    for name, table in holes.items():
        problem = grounds.problem_of(table)
        uniform, contact = (worst(problem, table, grounds.divided, 3.0, ratios) for ratios in ([1], [0.1, 10]))
        row(f"cross-hole, {name}", uniform, *[""] * len(_LAYERS), contact)
    expected = np.genfromtxt(folder / "slagdump_factors.csv", delimiter=",", names=True)["k"]
    errors = forward(grounds.problem_of(folder / "slagdump.ohm", 1.0)).arrays["data/factor"] / expected - 1
    print(f"factors of slagdump.ohm: {np.sqrt(np.mean(errors**2)):.2%} RMS, {np.abs(errors).max():.2%} at worst")


def worst(problem: Problem, table: dict, ground: Callable, place: float, ratios: Sequence[float] = (0.1, 10)) -> str:
    errors = []
    for ratio in ratios:
        kappa, potential = ground(problem, 500.0, 500.0 * ratio, place)
        errors.append(
            forward(problem, theta=np.log(kappa)).arrays["data/predicted"] / grounds.apparent(table, potential)
        )
    return f"{np.abs(np.array(errors) - 1).max():.1%}"


def invsolve_fit(survey: Path, *options: str) -> tuple[Cost, Result]:
    with tempfile.TemporaryDirectory() as folder:
        return run("fit", survey, *options, "--out", out := Path(folder, "fit.h5")), load_result(out)


def pygimli_fit(python: str, survey: Path, *options: str) -> tuple[Cost, dict[str, np.ndarray]]:
    with tempfile.TemporaryDirectory() as folder:
        out, began = Path(folder, "model.npz"), time.perf_counter()
        finished = subprocess.run([python, PYGIMLI, survey, out, *options], capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if finished.returncode:
            sys.exit(finished.stderr)
        with np.load(out) as model:
            return (seconds, int(model["peak_bytes"])), dict(model)


def median_seconds(costs: list[Cost]) -> float:
    return round(statistics.median(seconds for seconds, _ in costs), 2)


def describe(costs: list[Cost]) -> tuple[str, str]:
    seconds, peaks = zip(*costs, strict=True)
    return f"{median_seconds(costs):.1f} ({min(seconds):.1f} to {max(seconds):.1f})", f"{max(peaks) / 1e9:.2f}"


def row(*cells: object) -> None:
    print("|", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
