"""What the docs show works."""

import doctest
import importlib
import os
import re
import shlex
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from invsolve.cli import invsolve, main
from tests.measured import measured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("invsolve/**/*.py")) if ">>> " in path.read_text("utf-8")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstring_examples(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(ROOT / "docs/python.md", "python")), names)
    assert names["solution"].converged and names["result"].status == "converged"


def test_the_commands_shown_are_accepted():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    shown = [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"invsolve \w", line)]
    assert shown
    for name, *arguments in shown:
        invsolve.commands[name].make_context(name, arguments)


def test_the_readme_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("problems", "data"):
        shutil.copytree(ROOT / folder, folder)
    np.savetxt("u.csv", measured()[1], delimiter=",")
    lines = [line for block in blocks(ROOT / "README.md", "sh") for line in block.splitlines()]
    shown = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("invsolve ")]
    assert len(shown) > 3
    for arguments in shown:
        shortened = ["--sizes", "16", "--solver", "jacobi"] if arguments == ["compare"] else []
        with mock.patch.dict(os.environ):
            assert main(arguments + shortened) == 0, arguments
