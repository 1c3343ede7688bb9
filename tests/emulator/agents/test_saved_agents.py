"""An agent that was saved keeps its code, whatever has become of today's."""

import pickle

import pytest

from noma_emulator import run, trial
from noma_emulator.agents.file import AgentFile, built_in_names, find_agent
from noma_firmware import rng
from noma_host.boards.remote import MAX_SOURCE_BYTES
from noma_host.errors import InputError
from tests.support.wired_board import assert_same

RNG = "noma_firmware/rng.py"
ALWAYS = "(draw(state) >> 6) < probability_q24", "True"
OWN = """\
import noma_firmware.rows
import noma_firmware.fixed as fixed
from noma_firmware import rng as dice
from noma_firmware.bands import *
def state_words(settings): return 2
def reset(state, settings): pass
def learn(state, settings, ack): pass
def choose(state, settings):
    return int(dice.chance(state, 0)) * (noma_firmware.rows.LEVELS + fixed.isqrt(band_of(0, 3)))
"""


@pytest.fixture
def saved(tmp_path):
    def save(agent, path="", old="", new=""):
        """Write an agent's inputs with one edit, and find it there."""
        for name, text in agent.sources().items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            assert name != path or old in text
            (tmp_path / name).write_text(text.replace(old, new, 1) if name == path else text)
        return find_agent(agent.name if agent.is_built_in else tmp_path / agent.name, tmp_path)

    return save


@pytest.mark.parametrize(
    ("old", "new"),
    [("import const", "import (\n    const,  # A comment.\n)"), ("Return 30", "Give 30")],
)
def test_it_is_todays_agent_if_only_comments_docstrings_or_layout_differ(saved, old, new):
    assert saved(find_agent("hold"), RNG, old, new) == find_agent("hold")


def test_an_agent_that_was_not_saved_is_todays(saved, tmp_path):
    saved(find_agent("aloha"), RNG, *ALWAYS)
    assert find_agent("q1", tmp_path) == find_agent("q1")


def test_it_runs_with_the_helpers_that_it_had(saved):
    today = find_agent("aloha")
    agent = pickle.loads(pickle.dumps(saved(today, RNG, *ALWAYS)))
    assert agent.name == "aloha"
    assert agent.code_digest != today.code_digest
    assert agent.sources() == today.sources() | {RNG: today.sources()[RNG].replace(*ALWAYS)}
    assert run(agent=agent, devices=5, frames=100, p=0).summary()["transmissions"] == 5 * 100
    assert not rng.chance([1, 1], 0)


def test_it_keeps_the_settings_that_it_had(saved):
    path = "noma_firmware/agents/gradient_eps.py"
    agent = saved(find_agent("gradient-eps"), path, '"epsilon"', '"wander"')
    assert "wander" in agent.resolve({})


def test_a_damaged_helper_is_refused_with_its_line(saved):
    with pytest.raises(InputError, match=r"noma_firmware/rng.py, line \d+: "):
        saved(find_agent("aloha"), RNG, "def draw", "def")


def test_a_board_gets_it_with_its_helpers_however_it_imports_them(saved, micropython, monkeypatch):
    monkeypatch.setenv("MICROPYTHON", micropython)
    agent = saved(AgentFile("own.py", OWN), RNG, *ALWAYS)
    done = trial(agent=agent, devices=2, frames=20, virtual_boards=1)
    assert "MicroPython" in done.boards[0]["runtime"]
    assert done.summary["transmissions"] == 2 * 20


def test_a_saved_agent_that_builds_on_another_chooses_as_it_did(saved):
    agent = saved(find_agent("gradient-eps"), RNG, "_LOW_10 =", "UNUSED = 0\n_LOW_10 =")
    assert not agent.is_built_in
    done = trial(agent=agent, frames=100, virtual_boards=1)
    assert_same(done.result, run(agent="gradient-eps", frames=100))


@pytest.mark.parametrize("name", built_in_names())
def test_each_built_in_agent_would_fit_in_a_boards_memory(saved, name):
    agent = saved(find_agent(name), RNG, *ALWAYS)
    assert len(agent.board_source.encode()) <= MAX_SOURCE_BYTES
