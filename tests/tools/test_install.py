"""The distribution works outside the checkout. Dependencies come from this environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from noma_emulator import run
from tests.conftest import ROOT


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("firmware", "host", "emulator", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
        call(*git, *arguments)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_from(source, repository, tmp_path):
    pip, options = (sys.executable, "-m", "pip"), ("--no-deps", "--no-build-isolation")
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(*pip, "wheel", *options, "--wheel-dir", tmp_path, repository)
        [package] = tmp_path.glob("*.whl")
    call(*pip, "install", *options, "--target", tmp_path / "site", package)
    # With -S, no .pth file leads back to the checkout.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    noma = sys.executable, "-S", "-m", "noma_tools"
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    summary = call(*noma, "run", "--frames", 200, "--json", "--out", "out", **where)
    assert json.loads(summary) == run(frames=200).summary()
    call(
        *noma,
        *(("report", "out") if source == "wheel" else ("flash", "--to", "out/board")),
        **where,
    )
    assert (tmp_path / "out" / ("report.html" if source == "wheel" else "board/main.py")).exists()
    assert (tmp_path / "site/noma_tools/papers/aloha/penalty.toml").exists()
