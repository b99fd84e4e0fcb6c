"""Real processes, stopped by real signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import invsolve

OPTIONS = {"model": "cubic", "n": 48, "backend": "jax", "device": "cpu"}
ARGUMENTS = [f"--{name}={value}" for name, value in OPTIONS.items()]


def stopped(folder, number, delay):
    """Resumes the fit, and sends the signal `delay` seconds after its first new checkpoint."""

    def written():
        return [(path, path.stat().st_mtime_ns) for path in folder.glob("outputs/*.checkpoint")]

    before = written()
    line = [sys.executable, "-m", "invsolve", "fit", *ARGUMENTS, "--resume", "--checkpoint-every=0"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(invsolve.__file__).parents[1]), *sys.path])}
    with subprocess.Popen(line, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        while written() == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(delay)
        process.send_signal(number)
        told = process.communicate()[1]
    return process.returncode, told


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.slow
def test_a_fit_that_is_killed_and_then_terminated_goes_on_to_the_same_answer(tmp_path, rng, command):
    status, told = stopped(tmp_path, signal.SIGKILL, rng.uniform(0, 0.1))
    assert status == -signal.SIGKILL and "starts afresh" in told
    status, told = stopped(tmp_path, signal.SIGTERM, rng.uniform(0, 0.1))
    assert status == 130 and "resuming from" in told
    (partial,) = tmp_path.glob("outputs/*.h5")
    assert invsolve.load_result(partial).status == "interrupted" and partial.with_suffix(".png").exists()

    refused = command(f"fit {' '.join(ARGUMENTS)} --resume --seed 1")
    assert refused.status == 2 and "seed (was 0, now 1)" in refused.err
    assert command(f"fit {' '.join(ARGUMENTS)} --resume").status == 0
    (whole,) = set(tmp_path.glob("outputs/*.h5")) - {partial}
    assert {path.suffix for path in (tmp_path / "outputs").iterdir()} == {".h5", ".png"}
    resumed, unbroken = invsolve.load_result(whole), invsolve.fit(quiet=True, **OPTIONS)
    assert resumed.summary["resumed"]
    assert resumed.summary["cost"] == pytest.approx(unbroken.summary["cost"], rel=1e-6, abs=0)
    np.testing.assert_allclose(resumed.parameters["p"], unbroken.parameters["p"], atol=1e-6)
