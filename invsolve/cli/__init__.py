"""The `invsolve` command. Each subcommand imports JAX only once its options have been read."""

import gc
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from invsolve import __version__
from invsolve.cli import check, compare, design, fit, forward, generate, inspect
from invsolve.errors import InputError, InvsolveWarning

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


@click.group(
    commands=[
        fit.fit,
        forward.forward,
        check.check,
        design.design,
        generate.generate,
        compare.compare,
        inspect.inspect,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(__version__, prog_name="invsolve")
def invsolve() -> None:
    """Recover the source f or the coefficient κ of −∇·(κ∇u) = f from observations of u."""


def run() -> None:
    """The console script. Collecting garbage among the libraries' long-lived objects would cost over a second."""
    gc.set_threshold(500_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure that a user can mend is one line, not a traceback."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", InvsolveWarning)
        warnings.showwarning = _show_warning
        try:
            return invsolve.main(arguments, "invsolve", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return _BAD_INPUT
        except click.ClickException as error:
            return _fail(error.format_message(), error.exit_code)
        except InputError as error:
            return _fail(str(error), _BAD_INPUT)
        except click.Abort:
            return _fail("interrupted", _INTERRUPTED)
        except OSError as error:
            return _fail(str(error), _FAILED)
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
                raise
            return _fail("out of memory: use a smaller grid", _FAILED)


def _fail(message: str, status: int) -> int:
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
