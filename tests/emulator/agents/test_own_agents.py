import re

import numpy as np
import pytest

from noma_emulator import load_result, run, trial
from noma_emulator.check.verdict import check_agent
from noma_emulator.trials.outcome import TrialError
from noma_host.errors import InputError

TEMPLATE = """\
from micropython import const
from noma_firmware.rng import below, chance
{top}
def state_words(settings): return 4
def reset(state, settings): pass
def learn(state, settings, ack): pass
def choose(state, settings):
    state[2] = min(state[2] + 1, 100_000)
    {line}
    return 1 + below(state, 1)
"""


@pytest.fixture
def agent(tmp_path):
    def write(line="pass", top=""):
        (tmp_path / "mine.py").write_text(TEMPLATE.format(line=line, top=top))
        return tmp_path / "mine.py"

    return write


def test_its_own_settings_reach_it_in_their_scale(agent):
    path = agent(
        "return int(chance(state, settings[2]))", "SETTINGS = [('q', 1 << 24, 0, 0, 1 << 24)]"
    )
    result = run(agent=path, q=0.3, devices=1, slots=1, edge_snr_db=100)
    assert result.throughput[0] == pytest.approx(0.3, abs=0.02)
    assert result.scenario["q"] == 0.3


def test_an_edit_is_never_served_from_the_cache(agent):
    for action in (0, 1):
        path = agent("return ACTION", f"ACTION = const({action})")
        assert run(agent=path, devices=1, slots=1, edge_snr_db=100).throughput[0] == action


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if state[2] > 900: state[4] = 1", r"state\[4\] is outside the row"),
        ("if state[2] > 900: state[3] = state[-1]", r"state\[-1\] is outside the row"),
        ("if state[2] > 900: return 13", "choose returned 13"),
        ("if state[2] > 900: state[3] = 1 << 30", "integer overflow"),
        ("state[3] = 1 // (901 - state[2])", "ZeroDivisionError"),
        ("state[3] = (state[2] // 901 * 2**40) * 2**30 % 7", "integer overflow"),
        ("while state[2] > 900: pass", "does not end"),
    ],
)
def test_a_late_fault_stops_the_fleet_with_its_line_and_frame(agent, line, message):
    with pytest.raises(InputError, match=rf"(?s)mine.py, line 9: .*{message}.*frame 900 of run 0"):
        run(agent=agent(line), frames=1000)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("state[3] = 0.5", "a float is stored"),
        ("return 1.0", "choose returned 1.0"),
        ("settings[0] = 1", "must not be written"),
        ("state[3] = oops", "NameError"),
        ("state[3] = (", "never closed"),
        ("import random", "would ignore the seed"),
        ("print(state[2])", "every device would print"),
        ("state[3] = len(dir())", "cannot be compiled"),
    ],
)
def test_an_agent_that_cannot_run_is_refused_with_its_line(agent, line, message):
    with pytest.raises(InputError, match=f"mine.py, line 9: .*{message}"):
        run(agent=agent(line), frames=10)


def test_an_edit_to_a_table_that_it_loads_is_never_served_from_the_cache(agent, tmp_path, noma):
    path = agent("return int(TABLE[1500])", "import numpy; TABLE = numpy.load('table.npy')")
    for action in (0, 1):
        np.save(tmp_path / "table.npy", action * (np.arange(3000) == 1500))
        assert noma.json("run", "--agent", path, "--frames", 1)["transmissions"] == 24 * action


def test_it_may_import_the_micropython_module(agent, micropython):
    path = agent("return ACTION", "import micropython; ACTION = micropython.const(1)")
    assert check_agent(path, micropython).problems == []


def test_a_trial_whose_agent_fails_saves_the_frames_before(agent, tmp_path):
    with pytest.raises(TrialError, match="line 9") as failure:
        trial(agent=agent("if state[2] > 400: return 13"), virtual_boards=1, out=tmp_path / "out")
    assert "resume" not in str(failure.value)
    assert load_result(tmp_path / "out").frames == 400


def test_a_missing_function_is_named(tmp_path):
    (tmp_path / "half.py").write_text("def state_words(settings): return 2")
    with pytest.raises(InputError, match=r"must define the function reset\(state, settings\)"):
        run(agent=tmp_path / "half.py")


def test_a_draft_with_a_floating_point_row_runs_and_is_labelled(agent):
    path = agent("state[3] += 0.25\n    if state[3] > 12.5: return 0", 'ROW_TYPE = "d"')
    result = run(agent=path, devices=1, frames=100, edge_snr_db=100)
    assert result.delivered.sum() == 50
    assert result.summary()["not_fit_for_a_board"] == ["mine.py"]
    assert "holds floats" in check_agent(path).problems[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("state[3] = int(state[2] / 2)", "/ makes a float"),
        ("state[3] = int(float(state[2]))", "a float"),
        ("state[3] = divmod(state[2], 3)[0]", "allocates memory"),
        ("state[3] = [1, 2][state[2] & 1]", "allocates memory for a list"),
        ("state[3] = (state[2] * state[2]) & 255", "integer overflow"),
        ("state[3] = state[2] & 0xFFFFFFFF", "integer overflow"),
        (
            "state[3] += 1",
            "(?s)integer overflow.*after about 1,300,000,000 frames",
        ),  # 4 frames in 5
        ("state[3] = state[settings[0]]", "outside the row"),
        ("state[3] = (settings[0] << 21) >> 21", "(?s)integer overflow.*slots = 1000"),
        ("return 12", "(?s)choose returned 12.*slots = 1"),
        ("state[3] = below(state, 1 << 25)", "integer overflow"),
    ],
)
def test_check_names_the_line_at_fault(agent, line, message):
    [problem] = check_agent(agent(line)).problems
    assert re.search(message, problem)
    assert problem.startswith("mine.py, line 9: ")


@pytest.mark.parametrize(
    "line",
    [
        "state[3] = 0 if state[3] == 77_777 else state[3] + 1",
        "state[3] = (state[3] + 1) % 110",
        "state[state[3] >> 20 | 3] = state[3] + 1 if state[3] != 50 * 60 else 0",
        "state[3] = min(state[3] + 1, 32767); state[3] = state[3] + state[3] * state[3] % 1",
    ],
)
def test_check_passes_a_counter_that_wraps_or_saturates(agent, line, micropython):
    assert check_agent(agent(line), micropython).problems == []


def test_check_finds_an_allocation_that_only_micropython_shows(agent, micropython):
    path = agent("state[3] = pair(1, 2)", "pair = lambda *both: both[0]")
    [problem] = check_agent(path, micropython).problems
    assert "allocates memory" in problem


def test_check_finds_choices_that_differ_between_runtimes(agent):
    [problem] = check_agent(agent("state[3] = ~(state[2] > 5)")).problems
    assert "does not make CPython's choices" in problem
