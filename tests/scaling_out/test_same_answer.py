"""One device, several devices and two processes on loopback. JAX fixes its devices at its start, hence subprocesses."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import invsolve
from tests.api.test_resistivity_fits import LAYERS
from tests.scaling_out import pumping

HERE = Path(__file__).parent


def start(folder, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    path = os.pathsep.join(filter(None, [str(HERE.parents[1]), os.environ.get("PYTHONPATH")]))
    environment = inherited | {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, env=environment, **pipes)


def finish(*processes):
    """The exit status and output of each."""
    try:
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], outputs


def launch(folder, *commands):
    """One process a command, each in a folder named for its rank. They have one cache, empty at first."""
    if sys.platform != "linux":
        pytest.skip("several processes on CPUs are supported on Linux only")
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = {"JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{free.getsockname()[1]}", "JAX_NUM_PROCESSES": "2"}
    cluster["XDG_CACHE_HOME"] = str(folder / "cache")
    processes = []
    for rank, command in enumerate(commands):
        (own := folder / str(rank)).mkdir(exist_ok=True)
        processes.append(start(own, "-m", "invsolve", *command, JAX_PROCESS_ID=str(rank), **cluster))
    return finish(*processes)


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return pumping.write(tmp_path_factory.mktemp("pumping"))


@pytest.fixture(scope="module")
def alone(problem):
    return invsolve.fit(problem, device="cpu", quiet=True)


def assert_same_fit(result, alone):
    assert result.status == alone.status == "converged"
    assert result.summary["cost"] == pytest.approx(alone.summary["cost"], rel=1e-9)
    for name in ("theta", "theta_std", "u", "data/predicted"):
        np.testing.assert_allclose(result.arrays[name], alone.arrays[name], atol=1e-6, strict=True)


def test_several_devices_hold_a_share_each_and_give_the_same_answers(problem, alone):
    folder = problem.parent
    statuses, outputs = finish(start(folder, HERE / "four_devices.py", folder, JAX_NUM_CPU_DEVICES="4"))
    assert statuses == [0], outputs[0]
    fit, forward = (invsolve.load_result(folder / name) for name in ("fit.h5", "forward.h5"))
    assert (fit.summary["devices"], forward.summary["devices"], alone.summary["devices"]) == (4, 3, 1)
    assert_same_fit(fit, alone)
    expected = invsolve.forward(problem, theta=np.zeros(pumping.SHAPE))
    for name in ("u", "data/predicted"):
        np.testing.assert_allclose(forward.arrays[name], expected.arrays[name], atol=1e-6, strict=True)

    findings = json.loads((folder / "findings.json").read_text())
    shares = {"sources": 2, "experiments": 2, "sensors": 2, "rows": 9}
    assert findings["held"] == {name: [count] * 4 for name, count in shares.items()}
    from_sensors, matrix_free, differentiated = np.array(findings["gradients"])
    for gradient in (from_sensors, matrix_free):
        np.testing.assert_allclose(gradient, differentiated, atol=1e-6 * np.abs(differentiated).max())


@pytest.mark.slow
def test_two_processes_give_the_same_fit_and_the_first_alone_reports_it(problem, alone, tmp_path):
    statuses, outputs = launch(tmp_path, *[["fit", problem, "--devices", "4", "--out", "fit.h5"]] * 2)
    assert statuses == [0, 0], outputs
    assert_same_fit(invsolve.load_result(tmp_path / "0/fit.h5"), alone)
    assert "4 × cpu in 2 processes" in outputs[0]
    assert "cost" not in outputs[1] and not list((tmp_path / "1").iterdir())


@pytest.mark.slow
def test_two_processes_can_be_launched_again(problem, tmp_path):
    for _ in range(2):
        statuses, outputs = launch(tmp_path, *[["fit", problem]] * 2)
        assert statuses == [0, 0], outputs


def test_processes_with_different_work_both_stop(problem, tmp_path):
    statuses, outputs = launch(tmp_path, ["fit", problem], ["fit", problem, "--loss", "huber"])
    assert statuses == [2, 2], outputs
    assert all("different problems or options" in output for output in outputs)


@pytest.mark.slow
def test_the_shifts_of_a_pumping_test_are_shared_out(tmp_path):
    path = pumping.write_transient(tmp_path)
    statuses, outputs = launch(tmp_path, *[["fit", path, "--devices", "4", "--out", "fit.h5"]] * 2)
    assert statuses == [0, 0], outputs
    assert_same_fit(invsolve.load_result(tmp_path / "0/fit.h5"), invsolve.fit(path, device="cpu", quiet=True))


@pytest.mark.slow
def test_the_wavenumbers_of_a_survey_are_shared_out(tmp_path):
    electrodes, readings = (np.column_stack([LAYERS[name] for name in names]) for names in ("xz", [*"abmn", "rhoa"]))
    with (path := tmp_path / "line.dat").open("w") as file:
        for table, names in ((electrodes, "x z"), (readings, "a b m n rhoa")):
            np.savetxt(file, table, "%.9g", header=f"{len(table)}\n# {names}", comments="")
    statuses, outputs = finish(start(tmp_path, "-m", "invsolve", "fit", path, "--devices", "3", "--out", "fit.h5"))
    assert statuses == [0], outputs
    shared, alone = invsolve.load_result(tmp_path / "fit.h5"), invsolve.fit(path, device="cpu", quiet=True)
    assert shared.summary["devices"] == 3
    np.testing.assert_allclose(shared.theta, alone.theta, atol=0.01)
