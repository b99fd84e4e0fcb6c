"""`python four_devices.py FOLDER`: the work that needs a JAX started with four devices. Its findings go there."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import jax
import numpy as np

import invsolve
from invsolve.inference import error_bars
from invsolve.inference.curvature import RowBlocks
from tests.scaling_out.pumping import SHAPE

folder, findings = Path(sys.argv[1]), {}
laplace = error_bars.laplace


def observed(jacobian, *arguments):
    inner = jacobian.jacobian
    stacks = {
        "sources": inner.survey.equation.layout.inflow,
        "experiments": inner.fields,
        "sensors": inner.sensors,
        "rows": RowBlocks(jacobian)[0],
    }
    findings["held"] = {name: [len(shard.data) for shard in stack.addressable_shards] for name, stack in stacks.items()}
    weights = np.random.default_rng(0).standard_normal(len(jacobian.scale))
    gradient = jax.grad(lambda unknowns: inner.survey.predict(unknowns) @ (jacobian.scale * weights))
    findings["gradients"] = [
        np.asarray(values).tolist()
        for values in (
            jacobian.transposed(weights),
            replace(jacobian, jacobian=inner._replace(sensors=None)).transposed(weights),
            jax.jit(gradient)(inner.unknowns)["coefficient"].ravel(),
        )
    ]
    return laplace(jacobian, *arguments)


with mock.patch.object(error_bars, "laplace", observed):
    invsolve.fit(folder / "problem.toml", devices=4, backend="fused", quiet=True).save(folder / "fit.h5")
invsolve.forward(folder / "problem.toml", theta=np.zeros(SHAPE), devices=3, backend="jax").save(folder / "forward.h5")
(folder / "findings.json").write_text(json.dumps(findings))
