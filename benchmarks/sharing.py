"""`python -m benchmarks.sharing ARGUMENT...` times `invsolve fit ARGUMENT...` alone, and two of it at once."""

import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.problem_files import run


def seconds_for(fits: int, arguments: tuple[str, ...]) -> float:
    """Until the last of them ends."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(fits) as pool:
        return max(pool.map(lambda n: run("fit", *arguments, "--out", Path(folder, f"{n}.h5"))[0], range(fits)))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def main(rounds: int, arguments: tuple[str, ...]) -> None:
    seconds_for(1, arguments)  # to fill the caches
    times = [(seconds_for(1, arguments), seconds_for(2, arguments)) for _ in range(rounds)]
    alone, together = map(statistics.median, zip(*times, strict=True))
    click.echo(f"alone {alone:.1f} s, two at once {together:.1f} s ({together / alone:.2f}×)")


if __name__ == "__main__":
    main()
