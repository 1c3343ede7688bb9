"""A snapshot loads only into an agent whose words mean the same."""

import importlib
import re
import subprocess
import sys
import zlib
from struct import pack, unpack_from

import pytest

from noma_emulator.agents.file import built_in_names, find_agent
from noma_firmware import Agent
from noma_firmware.agents import ucb
from noma_tools.boards.flashing import flash_folder
from tests.conftest import ROOT

STORED = ROOT / "tests" / "stored" / "format-1" / "agents"
MINE = """
LAYOUT = 1
def state_words(settings): return 4
def reset(state, settings): pass
def choose(state, settings): return 1
def learn(state, settings, ack): state[2] += ack
"""
EDITED = MINE.replace("state[2]", "state[3]")
LOAD_AND_SAVE = (
    "from noma_firmware import Agent\nagent = Agent('mine')\nprint(agent.load())\nagent.save()"
)


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Return a function that writes `mine.py`, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "mine.py").write_text(source)
        importlib.invalidate_caches()
        importlib.import_module("mine")
        return sys.modules.pop("mine")

    return write


def test_a_users_snapshot_loads_until_the_file_changes(imported):
    snapshot = Agent(imported(MINE)).snapshot()
    assert Agent(imported(MINE)).restore(snapshot)
    assert not Agent(imported(EDITED)).restore(snapshot)


def test_old_code_that_saves_after_an_update_does_not_pass_for_the_new(imported):
    running = Agent(imported(MINE))
    updated = Agent(imported(EDITED))
    assert not updated.restore(running.snapshot())


def test_a_users_snapshot_from_the_first_release_still_loads(imported):
    kind = zlib.crc32(pack("<2i", 4, 3), zlib.crc32(b"mine"))  # That release's header.
    body = pack("<2I4i", kind, 0, 1, 2, 30, 40)
    agent = Agent(imported(MINE))
    assert agent.restore(pack("<I", zlib.crc32(body)) + body)
    assert list(agent.state) == [1, 2, 30, 40]


def test_on_a_board_a_snapshot_follows_the_code_whether_copied_or_flashed(micropython, tmp_path):
    def loads():
        command = [micropython, "-c", LOAD_AND_SAVE]
        return subprocess.check_output(command, cwd=board, text=True, timeout=60).strip() == "True"

    board, mine = tmp_path / "board", tmp_path / "mine.py"
    flash_folder(board)
    for source, expected in (MINE, False), (MINE, True), (EDITED, False):
        (board / "mine.py").write_text(source)
        assert loads() == expected
    (board / "mine.py").unlink()
    for source, expected in (EDITED, True), (MINE, False):
        mine.write_text(source)
        flash_folder(board, agents=[mine])
        assert loads() == expected


def test_a_built_in_agent_with_a_new_layout_refuses_the_old(monkeypatch):
    snapshot = Agent("ucb").snapshot()
    monkeypatch.setattr(ucb, "LAYOUT", 2)
    assert not Agent("ucb").restore(snapshot)
    assert Agent("ucb").restore(Agent("ucb").snapshot())


def test_a_built_in_agents_words_do_not_change_without_its_layout():
    """If this fails and a word means something new, raise LAYOUT. Then note the new pair here."""
    found = {}
    for name in built_in_names():
        module = find_agent(name).module
        table = re.sub(r"\s+", " ", module.__doc__.partition("state:")[2])
        found[name] = (module.LAYOUT, zlib.crc32(table.encode()) % 1000)
    assert found == {
        "aloha": (1, 393),
        "backoff": (1, 12),
        "bap-ql": (1, 528),
        "gradient": (1, 367),
        "gradient-eps": (1, 6),
        "hold": (1, 341),
        "q1": (1, 356),
        "q2": (1, 528),
        "serve": (1, 55),
        "share": (2, 838),
        "ucb": (1, 595),
    }


@pytest.mark.parametrize(
    ("file", "settings"),
    [("hold", {}), ("share", {}), ("share-sporadic", {}), ("share-target", {"target": 0.2})],
)
def test_hold_and_share_keep_what_they_had_learned_in_the_first_release(file, settings):
    name, data = file.split("-")[0], (STORED / f"{file}.state").read_bytes()
    words = list(unpack_from(f"<{len(data) // 4 - 3}i", data, 12))
    if name == "share":
        del words[10]  # The timer of its sporadic mode.
    agent = Agent(name, slots=2, **settings)
    assert agent.restore(data)
    assert list(agent.state) == words
    assert not Agent(name, slots=3, **settings).restore(data)
    for _ in range(200):
        agent.choose()
        agent.learn(agent.level == 2)
    assert Agent(name, slots=2, **settings).restore(agent.snapshot())


def test_at_4_slots_only_q1_outgrows_an_esp32s_rtc_memory():
    limit = 2048  # MICROPY_HW_RTC_USER_MEM_MAX in ports/esp32/machine_rtc.c
    assert [name for name in built_in_names() if len(Agent(name).snapshot()) > limit] == ["q1"]
