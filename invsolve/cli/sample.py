"""`invsolve sample`."""

import signal
from pathlib import Path
from typing import Any

import click

from invsolve.cli import options
from invsolve.cli.runtime import prepare_jax
from invsolve.cli.summary import report
from invsolve.io.output import fresh_path
from invsolve.problem.options import Options
from invsolve.problem.sampling import Sampling
from invsolve.workflow.signals import handled_by


@click.command()
@click.argument("result", type=Path, metavar="RESULT.h5")
@click.option("--draws", type=int, default=Sampling.draws, metavar="N", help="How many to keep, over all the chains.")
@click.option("--chains", type=int, default=Sampling.chains, metavar="K", help="A GPU runs them as one batch.")
@click.option("--warmup", type=int, default=Sampling.warmup, metavar="N", help="Each chain's steps of tuning.")
@options.seed
@options.backend
@options.device
@options.out("FILE.h5", "The result, with the draws.")
@options.checkpoints
@options.quiet
def sample(
    result: Path,
    draws: int,
    chains: int,
    warmup: int,
    out: Path | None,
    resume: bool,
    checkpoint_every: float | None,
    quiet: bool,
    **given: Any,
) -> int:
    """Draw from a fit's exact posterior by MCMC. Writes a result and, beside it, a figure."""
    asked = Sampling(draws, chains, warmup)
    prepare_jax(given["device"])
    with handled_by(signal.default_int_handler, [signal.SIGINT, signal.SIGTERM]):
        from invsolve.api.sample import sample_and_write
        from invsolve.workflow.checkpoints import Checkpoints

        fresh = fresh_path("outputs", "sample", ".h5")
        checkpoints, out = Checkpoints(out, fresh.parent, resume, checkpoint_every, quiet, "sample"), out or fresh
        sampled, written = sample_and_write(result, asked, Options(**given), out, checkpoints, quiet)
        return report(sampled.summary, out, quiet or not written)
