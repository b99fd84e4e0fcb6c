"""How a comparison is timed, what it returns, and its record on disk."""

import json
import statistics
import subprocess
import sys
import timeit
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

_FOLDER = Path(__file__).with_name("results")
_ROUNDS = 5


@dataclass(frozen=True)
class Race:
    """The seconds that each package took for the same work. One of them is "invsolve"."""

    work: str
    seconds: dict[str, float]
    agreement: str

    def save(self, name: str) -> None:
        _FOLDER.mkdir(exist_ok=True)
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        (_FOLDER / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def recorded_races() -> list[Race]:
    return [Race(**json.loads(path.read_text(encoding="utf-8"))) for path in sorted(_FOLDER.glob("*.json"))]


def run_python(arguments: list[object]) -> str:
    finished = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"{arguments} failed:\n{finished.stderr}")
    return finished.stdout


def in_turns(commands: dict[str, list[object]]) -> dict[str, float]:
    """Each package's median seconds."""
    rounds = [
        [timeit.timeit(partial(run_python, each), number=1) for each in commands.values()] for _ in range(_ROUNDS)
    ]
    return {name: round(statistics.median(times), 2) for name, *times in zip(commands, *rounds, strict=True)}
