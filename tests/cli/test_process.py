"""What the command sets in its process, and how it ends. Each test has a fresh interpreter."""

import pytest

from tests.cli.test_standby import python


def test_main_limits_idle_threads_as_the_script_does(monkeypatch):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    script = "import os; from invsolve.cli import main; main(['--help']); os.environ['OPENBLAS_THREAD_TIMEOUT']"
    assert python("-c", script).returncode == 0


def test_an_interruption_during_the_imports_has_the_usual_status():
    script = "import signal, invsolve.cli as cli; cli.main = lambda: signal.default_int_handler(2, None); cli.run()"
    assert python("-c", script).returncode == 130


@pytest.mark.parametrize(("given", "added"), [("--xla_dump_to=dump", 1), ("flags.txt", 0)])
def test_the_users_xla_flags_stand(given, added, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", given)
    script = "import os; from invsolve.cli.runtime import prepare_jax as p; p('cpu'); p('cpu')"
    flags = python("-c", f"{script}; print(os.environ['XLA_FLAGS'])").stdout.strip()
    assert flags.endswith(given) and flags.count("autotune") == added
