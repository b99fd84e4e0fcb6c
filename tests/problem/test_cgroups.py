"""Limits of containers and batch jobs, on made-up trees of control groups."""

import math
import os
from unittest import mock

import pytest

from invsolve import Grid, InputError, Problem
from invsolve.cli.runtime import prepare_threads
from invsolve.problem import cgroups
from invsolve.problem.cgroups import available_cores

VERSION_1 = "5:pids:/other\n4:memory:/job/step\n3:cpu,cpuacct:/job/step\n2:cpuset:/other\n0::/\n"
VERSION_2 = "0::/job/step\n"
NO_LIMIT = 2**63 - 4096


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)

    def build(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))

    return build


def memory_1(group, size):
    return {f"memory/{group}/memory.limit_in_bytes": size}


def quota_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": 50_000}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"memory.max": 10**9}),
        (VERSION_2, {"job/step/memory.max": "max\n", "job/memory.max": 10**9, "other/memory.max": 1}),
        (VERSION_2, {"job/step/memory.max": 10**9, "job/memory.max": 10**10}),
        (VERSION_1, memory_1("job/step", NO_LIMIT) | memory_1("job", 10**9) | memory_1("other", 1)),
        (VERSION_1, memory_1(".", 10**9)),
    ],
    ids=["2, container", "2, parent", "2, own", "1, parent", "1, container"],
)
def test_the_least_memory_limit_holds(machine, membership, files):
    machine(membership, files)
    with pytest.raises(InputError, match=r"has 1\.0 GB"):
        Problem(grid=Grid(nx=2000, ny=2000))


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        (VERSION_2, {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 3),
        (VERSION_2, {"job/step/cpu.max": "1000 100000", "job/cpu.max": "400000 100000"}, 1),
        (VERSION_2, {"job/cpu.max": "9900000 100000"}, 16),
        (VERSION_1, quota_1("job/step", -1) | quota_1("job", 200_000) | quota_1("other", 1000), 4),
        (VERSION_1, quota_1(".", 100_000), 2),
        (VERSION_1, quota_1(".", -1), 16),
    ],
)
def test_threads_keep_within_the_least_quota(machine, monkeypatch, membership, files, cores):
    machine(membership, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    assert available_cores() == cores
    with mock.patch.dict(os.environ):
        os.environ.pop("NPROC", None)
        prepare_threads()
        assert int(os.environ.get("NPROC", 16)) == cores


def test_a_system_without_groups_has_no_limits(machine):
    assert cgroups.memory_limit() == cgroups.cpu_quota() == math.inf
