import warnings

import pytest

from invsolve.errors import InputError, InvsolveWarning


@pytest.fixture
def write(tmp_path):
    """Puts text or bytes in a file, line ends untouched."""

    def write(content, name="input.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def fuzz(write, rng):
    """Reads damaged copies of a file. Each must be read, or refused in one line that names it."""
    splinters = [b",", b";", b"\n", b'"', b" ", b"\t", b"#", b"-", b"e9", b".", b"\0", b"\xff", b"nan", b"x", b"("]

    def damaged(content):
        at = int(rng.integers(len(content)))
        match int(rng.integers(5)):
            case 0:
                return content[:at]
            case 1:
                return content[:at] + content[at + int(rng.integers(1, 12)) :]
            case 2:
                return content[:at] + splinters[rng.integers(len(splinters))] + content[at:]
            case 3:
                return content[:at] + b"\xff\xff\xff\x7f" + content[at + 4 :]
            case _:
                return content[:at] + rng.bytes(1) + content[at + 1 :]

    def fuzz(content, read, rounds):
        refused = 0
        for _ in range(rounds):
            once = damaged(content)
            path = write(damaged(once) if once and rng.random() < 0.3 else once, "damaged")
            with warnings.catch_warnings(action="ignore", category=InvsolveWarning):
                try:
                    read(path)
                except InputError as error:
                    assert "\n" not in str(error) and str(path) in str(error)
                    refused += 1
        return refused

    return fuzz
