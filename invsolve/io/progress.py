"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

Show = Callable[[str, float], None]


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Show]:
    """Yields `show(text, fraction done)`. The bar never moves back."""
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), disable=quiet, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda text, done: bar.update(task, description=text, completed=max(done, bar.tasks[0].completed))
