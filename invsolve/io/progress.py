"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

Show = Callable[[str, float], None]


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Show]:
    """Yields `show(text, fraction done)`. The bar never moves back.

    It moves only on a terminal. Its last state stays if the work ends well, so that an error stands alone.
    """
    console = Console(stderr=True)
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("starting", total=1)
    with bar if console.is_interactive and not quiet else nullcontext():
        yield lambda text, done: bar.update(task, description=text, completed=max(done, bar.tasks[0].completed))
    if not quiet:
        console.print(bar)
