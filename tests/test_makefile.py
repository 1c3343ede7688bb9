"""What `make` does where a machine lacks something. Nothing is installed or fetched."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def make(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "pyproject.toml").write_text('requires-python = ">=3.99"\n')
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": False}
    options["env"] = {"PATH": os.environ["PATH"]}
    return lambda *words: subprocess.run(["make", *words], **options)


def test_too_old_a_python_is_named_and_leaves_nothing_in_the_way(make, tmp_path):
    done = make("demo", f"PYTHON={sys.executable}")
    assert done.returncode
    assert "is not Python 3.99 or newer" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_the_tests_run_even_if_micropython_cannot_be_fetched(make, tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/pytest").symlink_to(shutil.which("true"))
    done = make("test", "--old-file=.venv/dev", "GET_MICROPYTHON=false")
    assert done.returncode == 0
    assert "without a 32-bit MicroPython" in done.stdout
