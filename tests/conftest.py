"""Fixtures that tests of every layer share."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
MY_AGENT = ROOT / "examples" / "my_agent.py"
NAPPER = ROOT / "tests" / "support" / "napper.py"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.


@pytest.fixture(scope="session")
def micropython():
    """The path of a MicroPython: from MICROPYTHON, from `make test`, or from the PATH."""
    fetched = ROOT / ".micropython" / "micropython"
    name = os.environ.get("MICROPYTHON") or (fetched if fetched.exists() else "micropython")
    if found := shutil.which(name):
        return os.path.abspath(found)
    missing = pytest.fail if os.environ.get("CI") or os.environ.get("MICROPYTHON") else pytest.skip
    return missing(f"no MicroPython at {name}: set MICROPYTHON, or put it on the PATH")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Noma:
    """Runs the command in a process of its own, in the test's folder."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        return [sys.executable, "-m", "noma_tools", *map(str, arguments)]

    def __call__(self, *arguments, status=0, **options):
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "timeout": 300} | options
        done = subprocess.run(
            self.command(*arguments), capture_output=True, encoding="utf-8", **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def noma(tmp_path):
    return Noma(tmp_path)
