"""A forked process answers or fails at once. It never waits for JAX's threads, which it has not inherited."""

import json
import os
import subprocess
import sys

import pytest

PROGRAM = """
import json, multiprocessing, subprocess
import jax, numpy as np
from invsolve import *

field = np.ones((40, 40), "float32")
problem = Problem(grid=Grid(nx=4, ny=4), equation=Equation(source=1.0))
own = jax.jit(lambda source: solve(source, backend="jax").u)
calls = {
    "solve": lambda: solve(field, backend="jax").u,
    "sweep": lambda: sweep(field, backend="jax"),
    "fit": lambda: fit(n=8),
    "fit of gamma": lambda: fit(model="gamma"),
    "forward": lambda: forward(problem),
    "predict": lambda: predict(problem),
    "design": lambda: design("any.h5"),
    "cubic": lambda: cubic(np.ones((3, 3, 3), "float32"), 1.0),
    "gamma_logpdf": lambda: gamma_logpdf(1.0, 2.0, 3.0),
    "epidemic_residuals": lambda: epidemic_residuals(None, None, field[:, :3]),
    "flow_residuals": lambda: flow_residuals(None, field[:, :2]),
    "own": lambda: own(field),
}

def attempt(name):
    try:
        return str(np.shape(np.asarray(calls[name]())))
    except RuntimeError as error:
        return str(error)

def in_fork(*names):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(attempt, names).get(60)

early = in_fork("sweep")
attempt("solve")
late = in_fork(*list(calls)[:-1])
attempt("own")
late += in_fork("own")
subprocess.run(["true"], check=True, preexec_fn=lambda: None)
print(json.dumps([early, late, attempt("solve")]))
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_only_a_fork_made_after_jax_has_started_is_refused(tmp_path):
    variables = os.environ | {"JAX_PLATFORMS": "cpu"}
    finished = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=variables, capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()
    early, late, parent = json.loads(finished.stdout)
    assert early == [parent] == ["(40, 40)"]
    assert len(late) == 12 and all("spawn" in message for message in late)
