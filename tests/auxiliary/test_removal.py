"""A model is one folder and one line."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import invsolve
from invsolve.auxiliary import OPTIONS

PACKAGE = Path(invsolve.__file__).parent
# These two names are also plain words, which the Poisson model needs.
OTHER_MEANINGS = {
    "flow": r"(?<!auxiliary\.)flow(?!_residuals| model)",
    "gamma": r"Gamma\(ν\)|Wenner gamma",
}


def copy_without(model, folder):
    copy = shutil.copytree(PACKAGE, folder / "invsolve", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.rmtree(copy / "auxiliary" / model)
    lines = (copy / "__init__.py").read_text("utf-8").splitlines(keepends=True)
    (export,) = (line for line in lines if f"auxiliary.{model}" in line)
    lines.remove(export)
    (copy / "__init__.py").write_text("".join(lines), "utf-8")
    return copy


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("model", OPTIONS)
def test_nothing_else_names_the_model(model, tmp_path):
    for path in filter(Path.is_file, copy_without(model, tmp_path).rglob("*")):
        text = re.sub(OTHER_MEANINGS.get(model, "^$"), "", path.read_text("utf-8"), flags=re.IGNORECASE)
        assert not re.search(rf"(?<![a-z]){model}(?![a-z])", text, re.IGNORECASE), path


@pytest.mark.parametrize("model", OPTIONS)
def test_the_help_does_without_the_model_and_without_jax(model, tmp_path):
    copy_without(model, tmp_path)
    shown = python(tmp_path, "-X", "importtime", "-m", "invsolve", "fit", "--help")
    assert shown.returncode == 0 and not re.search(r"\| +jax$", shown.stderr, re.MULTILINE)
    assert [name for name in OPTIONS if name not in shown.stdout] == [model]


def test_another_model_still_fits(tmp_path):
    copy_without("cubic", tmp_path)
    fitted = python(tmp_path, "-m", "invsolve", "fit", "--model", "gamma", "--n", "100", "--out", "fit.h5")
    assert fitted.returncode == 0, fitted.stderr
    assert (tmp_path / "fit.png").exists()
    assert "'cubic' is not one of" in python(tmp_path, "-m", "invsolve", "fit", "--model", "cubic").stderr
    names = python(tmp_path, "-c", "import invsolve; print(*invsolve.__all__)").stdout.split()
    assert set(invsolve.__all__) - set(names) == {"cubic"}


def test_the_result_of_a_removed_model_is_refused_in_one_line(tmp_path):
    invsolve.fit(model="gamma", n=100, quiet=True).save(tmp_path / "fit.h5")
    copy_without("gamma", tmp_path)
    refused = python(tmp_path, "-m", "invsolve", "inspect", "fit.h5")
    assert refused.returncode == 2 and "has no gamma model" in refused.stderr
