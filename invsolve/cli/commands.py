"""The subcommands, and how their errors and warnings reach the user."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from invsolve.cli import check, compare, design, fit, forward, generate, inspect, sample, version
from invsolve.cli.runtime import UNREADABLE_ENTRY, drop_unreadable_entry
from invsolve.errors import InputError, InvsolveWarning, is_out_of_memory

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_OUT_OF_MEMORY = (
    "out of memory: use a coarser grid, fewer readings or --dtype float32; "
    "on a GPU, stop the other programs that use it, or pass --device cpu"
)


@click.group(
    commands=[
        fit.fit,
        forward.forward,
        check.check,
        design.command,
        sample.sample,
        generate.generate,
        compare.compare,
        inspect.inspect,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@version.option
def invsolve() -> None:
    """Recover κ, f, S or c of S ∂u/∂t − ∇·(κ∇u) + c·u = f from readings of u, such as those of a pumping test."""


def execute(arguments: Sequence[str] | None) -> int:
    """Returns the exit status. A failure that a user can mend is one line, not a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every encoding has θ, or the letters of a label
    with warnings.catch_warnings():
        warnings.simplefilter("always", InvsolveWarning)
        warnings.filterwarnings("always", UNREADABLE_ENTRY)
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
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return _fail(_OUT_OF_MEMORY, _FAILED)


def _fail(message: str, status: int) -> int:
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if not drop_unreadable_entry(str(message)):
        print(f"warning: {message}", file=sys.stderr)
