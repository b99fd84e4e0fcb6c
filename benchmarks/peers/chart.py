"""The chart of docs/performance.md: one panel of bars for each race."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers.race import Race, recorded_races


def describe(race: Race, package: str) -> str:
    seconds = race.seconds[package]
    time = f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    return time if package == "invsolve" else f"{time}, {seconds / race.seconds['invsolve']:.3g}× as long"


def draw(races: Sequence[Race]) -> Figure:
    heights = [len(race.seconds) + 1 for race in races]
    figure = Figure(figsize=(8, 0.42 * sum(heights)), layout="constrained")
    for axes, race in zip(figure.subplots(len(races), squeeze=False, height_ratios=heights)[:, 0], races, strict=True):
        packages = sorted(race.seconds, key=race.seconds.__getitem__, reverse=True)
        colours = ["tab:blue" if package == "invsolve" else "0.7" for package in packages]
        bars = axes.barh(packages, [race.seconds[package] for package in packages], color=colours)
        axes.bar_label(bars, [describe(race, package) for package in packages], padding=4)
        axes.set_title(race.work, loc="left", fontsize="medium")
        axes.set(xlim=(0, 1.3 * max(race.seconds.values())), xticks=[])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def redraw() -> None:
    draw(recorded_races()).savefig(Path(__file__).parents[2] / "docs" / "peers.png", dpi=110)
