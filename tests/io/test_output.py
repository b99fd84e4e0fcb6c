import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from invsolve.errors import InputError
from invsolve.io.output import check_writable, fresh_path, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, limits and signals")

PRELUDE = """
import os, resource, signal, sys
from pathlib import Path
from invsolve.io.output import check_writable, write_atomically
path = Path(sys.argv[1])
def attempt(action, *arguments):
    try:
        action(path, *arguments)
    except Exception as error:
        print(type(error).__name__, error)
"""


def in_own_process(code, path):
    return subprocess.run([sys.executable, "-c", PRELUDE + code, path], capture_output=True, text=True, timeout=60)


@pytest.fixture
def earlier(write):
    return write("earlier", "result.h5")


@posix_only
def test_a_full_disk_is_found_early_and_leaves_the_earlier_file_whole(earlier):
    code = """
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
attempt(write_atomically, bytes(5000))
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
attempt(check_writable)
"""
    late, early = in_own_process(code, earlier).stdout.splitlines()
    assert late.startswith("OSError") and f"cannot write {earlier}" in late and "unchanged" in late
    assert early.startswith(f"InputError cannot write {earlier}")
    assert (earlier.read_text(), list(earlier.parent.iterdir())) == ("earlier", [earlier])


@posix_only
@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444)], ids=["folder", "file"])
def test_what_is_read_only_is_found_early_and_left_whole(folder_mode, file_mode):
    code = """
if os.getuid() == 0:  # whom no permission stops
    os.setuid(65534)
attempt(check_writable)
attempt(write_atomically, b"later")
"""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        path = Path(folder, "result.h5")
        path.write_text("earlier")
        path.chmod(file_mode)
        path.parent.chmod(folder_mode)
        early, late = in_own_process(code, path).stdout.splitlines()
        assert early.startswith("InputError cannot write") and late.startswith("PermissionError")
        assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])


@posix_only
def test_a_kill_in_mid_write_leaves_the_earlier_file_whole(earlier):
    code = """
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system ends the process at the thousandth byte
write_atomically(path, bytes(5000))
"""
    assert in_own_process(code, earlier).returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in earlier.parent.glob(".*.part")] == [1000]
    assert earlier.read_text() == "earlier"
    write_atomically(earlier, b"later")
    assert (earlier.read_text(), list(earlier.parent.iterdir())) == ("later", [earlier])


@posix_only
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_part_stays_as_long_as_its_writer_lives(earlier, is_killed):
    code = """
sys.addaudithook(lambda event, _: event == "os.rename" and input("about to rename\\n"))
write_atomically(path, b"later")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code, earlier], **pipes) as writer:
        writer.stdout.readline()
        (part,) = earlier.parent.glob(".*.part")
        check_writable(earlier)
        os.utime(part, (0, 0))
        check_writable(earlier)
        assert part.exists()
        if is_killed:
            writer.kill()
        writer.communicate(b"\n")
    check_writable(earlier.with_name("another.h5"))
    assert (earlier.read_text(), list(earlier.parent.iterdir())) == ("earlier" if is_killed else "later", [earlier])


def test_a_part_from_another_machine_is_given_a_day(tmp_path):
    """Its lock may not be seen from here."""
    for name, hours in {".invsolve-elsewhere-1.part": 23, ".invsolve-elsewhere-2.part": 25, "users.part": 25}.items():
        (tmp_path / name).write_text("part")
        os.utime(tmp_path / name, (time.time() - 3600 * hours,) * 2)
    check_writable(tmp_path / "result.h5")
    assert {path.name for path in tmp_path.iterdir()} == {".invsolve-elsewhere-1.part", "users.part"}


@posix_only
def test_a_part_that_is_removed_before_it_is_locked_is_made_again(earlier):
    code = """
from invsolve.io.scratch import remove_abandoned
rivals = [remove_abandoned]
sys.addaudithook(lambda event, _: event == "fcntl.flock" and rivals and rivals.pop()(path.parent))
write_atomically(path, b"later")
assert not rivals
"""
    assert in_own_process(code, earlier).returncode == 0
    assert (earlier.read_text(), list(earlier.parent.iterdir())) == ("later", [earlier])


@posix_only
def test_two_writers_of_one_name_never_show_a_mixture(earlier):
    code = PRELUDE + "while True: write_atomically(path, sys.argv[2].encode() * 200_000)"
    writers = [subprocess.Popen([sys.executable, "-c", code, earlier, letter]) for letter in "ab"]
    whole, seen, deadline = {b"a" * 200_000, b"b" * 200_000}, set(), time.monotonic() + 60
    try:
        while not whole <= seen and time.monotonic() < deadline:
            seen.add(earlier.read_bytes())
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()
    assert (seen | {earlier.read_bytes()}) - {b"earlier"} == whole


@pytest.mark.parametrize("name", [".", "result.h5/inside.h5", "new/" + "n" * 300, "a\0b"], ids=range(4))
def test_an_impossible_name_is_found_early(earlier, name):
    with pytest.raises(InputError, match=r"^cannot write"):
        check_writable(earlier.parent / name)


def test_checking_leaves_nothing_and_writing_makes_the_folders(tmp_path):
    path = tmp_path / "new/deeper/result.h5"
    check_writable(path)
    assert not list(tmp_path.iterdir())
    write_atomically(path, b"new")
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_an_input_is_recognised_under_any_name(earlier, tmp_path):
    (tmp_path / "soft").symlink_to(earlier)
    (tmp_path / "hard").hardlink_to(earlier)
    for name in ("result.h5", "soft", "hard", "new/../result.h5"):
        with pytest.raises(InputError, match=r"^\S+ is also an input, which would be lost: choose another name$"):
            check_writable(tmp_path / name, [tmp_path / "absent", earlier])


@posix_only
def test_writing_keeps_links_permissions_and_pipes(earlier, tmp_path):
    earlier.chmod(0o600)
    (tmp_path / "link").symlink_to(earlier)
    write_atomically(tmp_path / "link", b"later")
    assert (earlier.read_text(), earlier.stat().st_mode & 0o777) == ("later", 0o600)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a file"):
        write_atomically(tmp_path / "pipe", b"later")


def test_runs_of_the_same_second_get_names_of_their_own(monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "20260101-000000")
    assert len({fresh_path("outputs", "fit", ".h5") for _ in range(100)}) == 100
