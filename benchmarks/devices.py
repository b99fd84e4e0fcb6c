"""Time fits on the CPU, on the GPU and with the default device, as whole processes with warm caches.

    python -m benchmarks.devices                              # a small, a middling and a large fit
    python -m benchmarks.devices tomography tank --rounds 3   # these two are in the folder INVSOLVE_CASES

A device is given up on once it has taken half as long again as the default, and its time is then printed with ">".
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from invsolve import load_result

EXAMPLES, CASES = Path(__file__).parents[1] / "problems", Path(os.environ.get("INVSOLVE_CASES", ""))
FITS = {
    **{f"source-{n}": ["--n", n] for n in (512, 1024, 2048, 4096)},
    **{f"coefficient-{n}": ["--unknown", "coefficient", "--n", n] for n in (128, 512, 1024, 2048)},
    **{name: [EXAMPLES / f"{name}.toml"] for name in ("pumping", "layers", "oude-korendijk", "lauswiesen")},
    **{name: [CASES / name / "problem.toml"] for name in ("tomography", "blocks")},
    **{name: [CASES / "resistivity" / f"{name}.dat"] for name in ("gallery", "crosshole2d", "gallery3d")},
    **{name: ["--model", name] for name in ("cubic", "gamma", "epidemic", "flow")},
    "bedrock": [EXAMPLES.parent / "data" / "bedrock" / "bedrock.dat"],
    "tank": [CASES / "tank" / "target1.toml"],
}
USUAL = ("pumping", "source-512", "bedrock")
DEVICES = ("auto", "cpu", "gpu")
_PATIENCE = 1.5


def seconds(name: str, device: str, folder: Path, limit: float | None = None) -> float:
    """Infinite beyond the limit."""
    arguments = ["fit", *FITS[name], "--device", device, "--quiet", "--out", folder / f"{name}-{device}.h5"]
    began = time.perf_counter()
    try:
        finished = subprocess.run(
            [sys.executable, "-m", "invsolve", *map(str, arguments)], capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return math.inf
    if finished.returncode:
        raise RuntimeError(f"{name} failed on {device}:\n{finished.stderr}")
    return time.perf_counter() - began


def main(names: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        with ThreadPoolExecutor(os.cpu_count()) as pool:  # to fill the caches
            list(pool.map(lambda pair: seconds(*pair, folder), product(names, DEVICES[1:])))
        print(f"{'fit':<18}{''.join(f'{device:>9}' for device in DEVICES)}  auto takes  over the better", flush=True)
        for name in names:
            runs: dict[str, list[float]] = {device: [] for device in DEVICES}
            for device in DEVICES * rounds:  # in turns
                limit = None if device == "auto" else _PATIENCE * max(runs["auto"])
                runs[device].append(seconds(name, device, folder, limit))
            times = {device: statistics.median(each) for device, each in runs.items()}
            auto, limit = times["auto"], _PATIENCE * min(runs["auto"])
            cells = [f"{time:.2f}" if time < math.inf else f">{limit:.2f}" for time in times.values()]
            taken = load_result(folder / f"{name}-auto.h5").summary["device"]
            ratio = auto / min(limit, times["cpu"], times["gpu"])
            print(f"{name:<18}{''.join(f'{cell:>9}' for cell in cells)}  {taken:>10}  {ratio:15.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fits", nargs="*", default=USUAL, help=", ".join(FITS))
    parser.add_argument("--rounds", type=int, default=1, help="each time is the median of so many runs")
    options = parser.parse_args()
    if unknown := set(options.fits) - set(FITS):
        parser.error(f"there is no fit named {', '.join(unknown)}")
    main(options.fits, options.rounds)
