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

from invsolve.cli import main
from invsolve.cli.commands import invsolve
from tests.measured import measured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "outputs/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("invsolve/**/*.py")) if ">>> " in path.read_text("utf-8")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each relative link, as the file that it names and its anchor, which may be empty."""
    for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_resolves(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors(path), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} <= listed


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstring_examples(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.slow
def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(ROOT / "docs/reference/python.md", "python")), names)
    assert names["solution"].converged and names["result"].status == "converged"


def test_the_guide_to_your_own_loss_recovers_the_field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data/tutorial", tmp_path, dirs_exist_ok=True)
    Path("site.toml").write_text(*blocks(ROOT / "docs/guides/tutorial.md", "toml"))
    names = {}
    exec("\n".join(blocks(ROOT / "docs/guides/own-loss.md", "python")), names)
    assert names["chi2"] < 1 and names["correlation"] > 0.9


def test_the_commands_shown_are_accepted():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    shown = [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"invsolve \w", line)]
    assert shown
    for name, *arguments in shown:
        invsolve.commands[name].make_context(name, arguments)


@pytest.mark.slow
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


def test_the_equation_that_the_architecture_page_adds_is_fitted():
    names = {"__name__": "__main__"}
    exec(*blocks(ROOT / "docs/architecture.md", "python"), names)
    found, truth = names["estimate"].unknowns["absorption"], names["truth"]["absorption"]
    assert np.corrcoef(found.ravel(), truth.ravel())[0, 1] > 0.95
