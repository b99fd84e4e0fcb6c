"""`invsolve generate`."""

from pathlib import Path
from typing import Any

import click

from invsolve.cli import options
from invsolve.cli.runtime import prepare_jax
from invsolve.io.output import check_writable, fresh_path
from invsolve.problem.options import DEFAULT_N, Options


@click.command()
@options.problem
@options.solver
@options.out("FILE.h5", "Where to write.", "data")
@options.quiet
def generate(out: Path | None, quiet: bool, **given: Any) -> None:
    """Write a synthetic θ and u_obs, for `fit --data`."""
    settings = Options(**given)
    prepare_jax(settings.device)
    from invsolve.io.generated import write_generated
    from invsolve.parallel.devices import running_on
    from invsolve.solvers.backends import choose_backend, with_fallback
    from invsolve.workflow.inputs import input_paths, make_input, values_in

    out = out or fresh_path("data", "synthetic", ".h5")
    check_writable(out, input_paths(settings).values())
    with running_on(settings.device, work=values_in(settings, (settings.n or DEFAULT_N) ** 2)) as device:
        drawn = with_fallback(lambda: make_input(None, settings, choose_backend(settings.backend, device)))()
    assert drawn.truth is not None
    write_generated(out, drawn.problem, drawn.truth, drawn.recipe)
    if not quiet:
        click.echo(f"wrote {out}")
