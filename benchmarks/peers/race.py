"""What each comparison returns, and its record on disk."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

_FOLDER = Path(__file__).with_name("results")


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
