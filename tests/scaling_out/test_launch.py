"""Recognising launchers, and refusing what cannot be split. Nothing here opens a connection."""

import os
import threading
import warnings
from unittest import mock

import jax
import numpy as np
import pytest

import invsolve
from invsolve.cli import main
from invsolve.cli.runtime import prepare_devices
from invsolve.parallel import cluster

ADDRESS = {"JAX_COORDINATOR_ADDRESS": "127.0.0.1:7000"}
AT_THE_ADDRESS = {"coordinator_address": "127.0.0.1:7000", "coordinator_bind_address": "127.0.0.1:7000"}
BY_HAND = {"JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2"}
SLURM = {"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "2"}
SHELL = {"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "5000", "SLURM_TASK_PID": "0"}
OPEN_MPI_5 = {"OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
OPEN_MPI_4 = OPEN_MPI_5 | {"OMPI_MCA_orte_hnp_uri": "1.0;tcp://127.0.0.1:7000"}


@pytest.fixture(autouse=True)
def initialize(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "OMPI_"))}
    with mock.patch.dict(os.environ, plain, clear=True), mock.patch("jax.distributed.initialize") as initialize:
        yield initialize


@pytest.mark.parametrize(
    ("variables", "method", "more"),
    [
        (BY_HAND | ADDRESS, "deactivate", AT_THE_ADDRESS),
        (SLURM, "slurm", {}),
        (SLURM | {"SLURM_STEP_ID": "7", "SLURM_TASK_PID": "0"}, "slurm", {}),
        (SLURM | ADDRESS, "slurm", AT_THE_ADDRESS),
        (OPEN_MPI_4 | {"SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"}, "ompi", {}),
        (OPEN_MPI_5 | ADDRESS, "deactivate", AT_THE_ADDRESS | {"local_device_ids": [1]}),
    ],
)
def test_jax_is_never_left_to_search_for_the_launcher(initialize, variables, method, more):
    os.environ.update(variables)
    cluster.join()
    initialize.assert_called_once_with(num_processes=3, process_id=2, cluster_detection_method=method, **more)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SLURM_NTASKS": "8", "SLURM_PROCID": "0"},
        {"SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"},
        SHELL,
        SLURM | {"SLURM_STEP_ID": "4294967290"},
        SLURM | {"SLURM_STEP_ID": "-5"},
    ],
    ids=["no launcher", "batch script", "one task", "srun's shell", "salloc's shell", "script sent from a step"],
)
def test_one_process_joins_nothing(initialize, variables):
    os.environ.update(variables)
    cluster.join()
    initialize.assert_not_called()


def test_an_srun_from_within_a_shell_is_a_launch():
    os.environ.update(SHELL | {"SLURM_TASK_PID": str(os.getpid())})
    assert cluster.launch() == ("slurm", 3, 0)


def test_even_a_silent_process_says_that_it_waits(initialize, monkeypatch):
    os.environ.update(SLURM)
    told = threading.Event()
    initialize.side_effect = lambda **_: told.wait(30)
    monkeypatch.setattr(cluster, "_SILENT_SECONDS", 0)
    with warnings.catch_warnings():
        warnings.showwarning = show = mock.Mock(side_effect=lambda *_: told.set())
        assert prepare_devices(None) == ("all", True)
        cluster.join()
    assert "SLURM_STEP_NUM_TASKS is 3" in str(show.call_args.args[0])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (ADDRESS, "set JAX_NUM_PROCESSES"),
        (BY_HAND, "HOST:PORT"),
        (OPEN_MPI_5, "HOST:PORT"),
        (BY_HAND | {"JAX_COORDINATOR_ADDRESS": "localhost"}, "HOST:PORT"),
        (BY_HAND | ADDRESS | {"JAX_PROCESS_ID": "3"}, "less than"),
        (ADDRESS | {"JAX_NUM_PROCESSES": "2"}, "JAX_PROCESS_ID must be a whole number"),
    ],
)
def test_an_incomplete_launch_is_refused(initialize, variables, message):
    os.environ.update(variables)
    with pytest.raises(invsolve.InputError, match=message):
        cluster.join()
    initialize.assert_not_called()


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("fit --devices 2", {}, "one experiment, and cannot be split"),
        ("fit", SLURM, "one experiment, and cannot be split"),
        ("fit --model gamma --devices all", {}, "gamma model cannot be split"),
        ("fit --model gamma", SLURM, "gamma model cannot be split"),
        ("fit --devices 0", {}, "neither a positive whole number"),
        ("forward any.toml --devices some", {}, "neither a positive whole number"),
    ],
)
def test_what_cannot_be_split_is_refused_before_joining(initialize, capsys, arguments, variables, message):
    os.environ.update(variables)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    initialize.assert_not_called()


def test_python_refuses_one_experiment_and_devices_that_are_not_there():
    grid, wells = invsolve.Grid(nx=8, ny=8), {"x": [0.3, 0.6], "y": [0.5, 0.5], "rate": [1, 1]}
    with pytest.raises(invsolve.InputError, match="one experiment"):
        invsolve.forward(invsolve.Problem(grid=grid, equation=invsolve.Equation(wells=wells)), devices=2)
    two = invsolve.Problem(grid=grid, equation=invsolve.Equation(wells=wells | {"experiment": ["a", "b"]}))
    count = len(jax.devices("cpu")) + 1
    with pytest.raises(invsolve.InputError, match=f"set JAX_NUM_CPU_DEVICES={count}"):
        invsolve.forward(two, device="cpu", devices=count)
    with pytest.raises(invsolve.InputError, match="devices"):
        invsolve.forward(two, devices=np.float64(2.5))
