import re

import pytest

from noma_emulator import InputError, check_agent, run
from noma_firmware import Agent
from tests.conftest import NAPPER
from tests.support import napper


@pytest.fixture
def changed(tmp_path):
    """Writes the napper with one line changed, and returns its path and that line's number."""

    def write(old, new):
        source = NAPPER.read_text()
        (tmp_path / "mine.py").write_text(source.replace(old, new))
        return tmp_path / "mine.py", source[: source.index(old)].count("\n") + 1

    return write


def test_an_agent_with_all_three_calls_agrees_on_the_three_runtimes(micropython):
    verdict = check_agent(NAPPER, micropython)
    assert verdict.problems == []
    assert "the same state however its silent frames are split" in verdict.passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(state[CLOCK] + frames) % 1009", "frames % 1009", "line 16: .*leave another state"),
        (
            "(state[CLOCK] + frames) % 1009",
            "(state[CLOCK] + frames * 99) % 1009",
            "line 18: integer overflow",
        ),
        ("return state[NAP]", "return 2 * state[NAP]", "line 28: .*but 0 after only"),
    ],
)
def test_check_finds_what_goes_wrong_only_in_a_long_or_a_split_silence(changed, old, new, message):
    [problem] = check_agent(changed(old, new)[0]).problems
    assert re.search(message, problem)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return state[NAP]", "state[NEWS] = 0; return 0", "must only read"),
        ("return state[NAP]", "return state[NAP] - 1", "may_sleep returned -1"),
        ("max(state[NAP] - frames, 0)", "0 // (frames < 900)", "(?s)ZeroDivision.*in frame"),
    ],
)
def test_a_fault_in_a_new_call_stops_a_run_with_its_line(changed, old, new, message):
    path, line = changed(old, new)
    with pytest.raises(InputError) as error:
        run(agent=path, traffic="periodic", period=1000)
    assert str(error.value).startswith(f"mine.py, line {line}: ")
    assert re.search(message, str(error.value))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def reset(", "def wait(state, settings): pass\ndef reset(", "both wait and elapse"),
        ("def elapse(", "def elapsed(", "needs elapse"),
        ("settings, packets)", "packets)", r"queue_changed\(state, settings, packets\)"),
    ],
)
def test_an_interface_that_cannot_work_is_refused(changed, old, new, message):
    with pytest.raises(InputError, match=message):
        run(agent=changed(old, new)[0])


@pytest.mark.parametrize("name", ["hold", "share", napper])
def test_the_library_may_sleep_at_once_for_as_long_as_it_would_stay_idle(name):
    stepping, sleeping = Agent(name, seed=1), Agent(name, seed=1)
    for turn in range(150):
        for _ in range(frames := sleeping.may_sleep()):
            assert not stepping.choose()
            stepping.learn(False)
        sleeping.wait(frames + turn)
        for _ in range(turn):
            stepping.wait()
        for agent in (stepping, sleeping):
            agent.choose()
            agent.learn(turn % 20 == 0)
        assert stepping.state == sleeping.state


def test_a_silence_of_years_reaches_an_agent_in_parts_that_a_board_can_hold():
    agent = Agent(napper, seed=1)
    agent.wait(2_000_000_000)
    assert agent.state[napper.CLOCK] == 2_000_000_000 % 1009
