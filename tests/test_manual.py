"""Runs each page's `sh` and `python` blocks in order, in a folder with a copy of examples/."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from noma_emulator import load_scenario, urllc
from noma_emulator.aloha.scenario import Cell, Event, Group, Jammer
from noma_tools.sweeps.grid import make_grid
from noma_tools.tuning.running import Question
from noma_tools.tuning.space import space_of
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.S | re.M)
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, *languages)]


@pytest.mark.parametrize("page", pages_with("sh", "python"))
def test_a_pages_commands_and_snippets_run(page, tmp_path, micropython):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = [sysconfig.get_path("scripts"), os.path.dirname(micropython), os.environ["PATH"]]
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": os.pathsep.join(path)}}
    for language, text in blocks(page, "sh", "python"):
        command = ["bash", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)
        assert done.returncode == 0, text + done.stderr.decode()


@pytest.mark.parametrize("page", pages_with("toml"))
def test_a_pages_scenarios_are_valid(page):
    for _, text in blocks(page, "toml"):
        table = tomllib.loads(text)
        if "vary" in table:
            asked = Question(**table.pop("tune", {}))
            assert (grid := make_grid(table, {})).points
            assert not asked.search or (asked.goal() and space_of(grid, asked.search))
        else:
            load = urllc.load_scenario if page.name == "urllc.md" else load_scenario
            assert load(**table).as_table().keys() >= table.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_scenario_key_is_in_the_manual():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")))
    assert {key for model in (Cell, Group, Event, Jammer) for key in model.model_fields} <= words
