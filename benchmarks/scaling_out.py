"""The same fit on one device, on several, and in two processes on loopback: its answer, and what each device holds.

python benchmarks/scaling_out.py PROBLEM.toml [DEVICES]
"""

import json
import os
import socket
import subprocess
import sys
from typing import Any
from unittest import mock

import numpy as np

_REPORT = "report: "


def fit(problem: str, devices: int) -> None:
    """Prints the estimate, and the bytes on this process's fullest device when the uncertainty is worked out."""
    import invsolve
    from invsolve.inference import curvature, error_bars
    from invsolve.inference.linearise import ScaledJacobian

    held, laplace = {}, error_bars.laplace

    def measured(jacobian: Any, *arguments: Any) -> Any:
        rows = list(curvature.RowBlocks(jacobian))  # type: ignore[call-overload]
        inner = jacobian.jacobian
        for name, stacks in (("experiments", [inner.fields]), ("sensors", [inner.sensors]), ("rows", rows)):
            held[name] = sum(max(shard.data.nbytes for shard in stack.addressable_shards) for stack in stacks)
        block = ScaledJacobian.rows.lower(jacobian, np.arange(len(rows[0]))).compile()  # type: ignore[attr-defined]
        held["scratch"] = block.memory_analysis().temp_size_in_bytes
        return laplace(jacobian, *arguments)

    with mock.patch.object(error_bars, "laplace", measured):
        result = invsolve.fit(problem, device="cpu", devices=devices, quiet=True)
    print(f"\n{_REPORT}{json.dumps({'cost': result.summary['cost'], 'theta': result.theta.tolist(), 'held': held})}")


def run(problem: str, devices: int, processes: int) -> dict[str, Any]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        variables = os.environ | {
            "JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{free.getsockname()[1]}",
            "JAX_NUM_PROCESSES": str(processes),
            "JAX_NUM_CPU_DEVICES": str(devices // processes),
            "JAX_PLATFORMS": "cpu",
        }
    command = [sys.executable, __file__, "--fit", problem, str(devices)]
    first, *others = (
        subprocess.Popen(
            command,
            env=variables | {"JAX_PROCESS_ID": str(rank)},
            stdout=subprocess.DEVNULL if rank else subprocess.PIPE,
            text=True,
        )
        for rank in range(processes)
    )
    output = first.communicate()[0]
    if any([process.wait() for process in (first, *others)]):  # noqa: C419  (all must be waited for)
        sys.exit("a fit failed")
    return next(json.loads(line.removeprefix(_REPORT)) for line in output.splitlines() if line.startswith(_REPORT))


def compare(problem: str, devices: str = "4") -> None:
    alone = run(problem, 1, 1)
    print("devices processes cost-change theta-RMS-change", *(f"{name}-MB" for name in alone["held"]))
    for count, processes in ((1, 1), (int(devices), 1), (2, 2)):
        found = alone if count == 1 else run(problem, count, processes)
        change = np.sqrt(np.nanmean(np.subtract(found["theta"], alone["theta"]) ** 2))
        sizes = (f"{size / 1e6:.3g}" for size in found["held"].values())
        print(count, processes, f"{abs(found['cost'] / alone['cost'] - 1):.1e} {change:.1e}", *sizes, flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(__doc__)
    if sys.argv[1] == "--fit":
        fit(sys.argv[2], int(sys.argv[3]))
    else:
        compare(*sys.argv[1:])
