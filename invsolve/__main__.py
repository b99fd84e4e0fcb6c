"""`python -m invsolve`."""

from invsolve.cli import run

run()
