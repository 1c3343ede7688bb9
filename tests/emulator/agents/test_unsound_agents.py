"""What would stop a board stops a run too, with its line. `# !` marks that line."""

import re

import pytest

from noma_emulator import run
from noma_emulator.agents import guards, watching
from noma_emulator.agents.file import AgentFile
from noma_emulator.check.verdict import check_agent
from noma_host.errors import InputError

TEMPLATE = """\
import itertools
from noma_firmware import rng
{top}
def state_words(settings):
    {sizing}
    return 4
def reset(state, settings):
    {reset}
def learn(state, settings, ack): pass
def choose(state, settings):
    state[2] = min(state[2] + 1, 100_000)
    late = state[2] > 400
    {step}
    return 1
"""
SPIN = "def spin(n):\n    for i in range(n): pass  # !\ndef twirl(n): spin(n)"
FIBONACCI = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)  # !"
GREEDY = "for i in range(3):\n        if state[2] < 401 + i: top, best = i, i\n    "


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(guards, "MAX_LOOP_TURNS", 10_000)
    monkeypatch.setattr(watching, "MAX_LINES", 100_000)


def source(**parts):
    return TEMPLATE.format(**dict.fromkeys(("top", "sizing", "reset", "step"), "pass") | parts)


def assert_stops(parts, problem):
    text = source(**parts)
    line = 1 + text.partition("# !")[0].count("\n")
    with pytest.raises(InputError, match=f"(?s)^mine.py, line {line}: .*{problem}"):
        run(agent=AgentFile("mine.py", text), devices=1, frames=500)


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "N = 1\ndef size():\n    global N\n    N = len('ab')  # !", "sizing": "size()"},
        {"top": "T = {'a': [[0]]}", "sizing": "T['a'][0].append(1)  # !"},
        {"top": "import numpy; T = numpy.zeros(3000)", "sizing": "T[1500] = 1  # !"},
        {"top": "def note(seen=[]):\n    seen += [1]  # !", "sizing": "note()"},
        {"top": "def one(): return 1", "sizing": "choose.calls = one()  # !"},
        {"top": "class Shared: n = 0", "sizing": "Shared.n = 1  # !"},
        {"top": "C = itertools.count()", "sizing": "next(C)  # !"},
        {"top": "from array import array; T = array('i', [0])", "step": "T[0] += 1  # !"},
        {"top": "def note(seen=[0]):\n    seen[0] = 1  # !", "step": "note()"},
        {"step": "global N\n    if late: N = 1  # !"},
        {"step": "if late: choose.calls = 1  # !"},
    ],
)
def test_a_global_that_changes(parts):
    assert_stops(parts, "changes a global")


def test_settings_that_state_words_changes():
    assert_stops({"sizing": "settings[0] = 1  # !"}, "does not support item assignment")


@pytest.mark.parametrize(
    "step",
    [
        GREEDY + "state[3] = best  # !",
        "for i in range(1 - late): pass\n    i += 1  # !",
        "if late: pass\n    else: x = 1\n    state[3] = x  # !",
    ],
)
def test_a_variable_that_is_unset_late_in_a_run(step):
    assert_stops({"step": step}, "UnboundLocalError.*in frame 40[02] of run 0")


def test_an_agent_that_only_looks_unsound_runs():
    top = (
        "len = max = 0\ndef build():\n    global T\n    T = tuple(i for i in range(9))\nbuild()\n"
        + SPIN
    )
    reset = "kept = state[1]\n    state[0] = state[1] = 0\n    state[1] = kept"
    reset += "\n    for i in range(1 << 29): break"
    step = (
        GREEDY + "for j in range(90): twirl(100)\n    return 0 if state[2] > 402 else T[best - 1]"
    )
    agent = AgentFile("mine.py", source(top=top, reset=reset, step=step))
    assert run(agent=agent, devices=1, frames=500).summary()["transmissions"] == 402


@pytest.mark.parametrize(
    "parts",
    [
        {"reset": "for i in range(len(state)):\n        state[i] = 0  # !\n    rng.draw(state)"},
        {"step": "state[1] = -1  # !\n    state[3] = 0"},
    ],
)
def test_a_generator_that_is_overwritten(parts):
    assert_stops(parts, "overwrites the random generator")


@pytest.mark.parametrize(
    "parts",
    [
        {"step": "for i in itertools.count(): pass  # !"},
        {"step": "for i in range(late << 29): pass  # !"},
        {"step": "for i in range(late * 999):\n        for j in range(999): pass  # !"},
        {"top": SPIN, "step": "for i in range(late * 999): twirl(999)"},
        {"top": "while True: pass  # !"},
        {"top": "T = [0 for i in itertools.count() if i < 0]  # !"},
        {"top": FIBONACCI, "sizing": "fib(99)"},
        {"sizing": "for i in range(10**12): pass  # !"},
    ],
)
def test_a_loop_that_does_not_end(parts):
    assert_stops(parts, "does not end")


def test_a_loop_over_a_long_row_is_not_endless():
    text = source(sizing="return 20_000", reset="for i in range(2, len(state)): state[i] = 1")
    assert (
        run(agent=AgentFile("mine.py", text), devices=1, frames=3).summary()["transmissions"] == 3
    )


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"step": "if late: stat[3] = 1  # !"}, "'stat' is not defined. Did you mean 'state'"),
        ({"step": "if late: rng.belw(state, 2)  # !"}, "'belw' .* Did you mean 'below'"),
        ({"top": FIBONACCI, "step": "if late: fib(99)"}, "cannot use recursion"),
        ({"step": "sum(i for i in itertools.count())  # !"}, "Write a loop"),
    ],
)
def test_a_fault_that_shows_in_the_code_of_a_step(parts, problem):
    assert_stops(parts, problem)


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"reset": "state[0] = state[1] = 0"}, "line 8: this overwrites the random generator"),
        ({"top": SPIN, "step": "for i in range(999): twirl(999)"}, "line 4: .* does not end"),
        ({"top": "T = []", "sizing": "T.append(0)"}, "line 5: this changes a global"),
    ],
)
def test_check_names_the_same_lines(tmp_path, parts, problem):
    (tmp_path / "mine.py").write_text(source(**parts).replace("import itertools", ""))
    [found] = check_agent(tmp_path / "mine.py").problems
    assert re.search(problem, found)


def test_a_check_names_a_reset_that_fails_for_only_some_seeds(tmp_path):
    text = source(reset="state[2 + (rng.below(state, 8) == 7) * 2] = 1  # !")
    (tmp_path / "mine.py").write_text(text.replace("import itertools", ""))
    [problem] = check_agent(tmp_path / "mine.py").problems
    line = 1 + text.partition("# !")[0].count("\n")
    assert problem.startswith(f"mine.py, line {line}: state[4] is outside the row")
    assert "This was device" in problem
