"""CPython, MicroPython with its heap locked, and the compiled fleet make the same choices."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noma_emulator.agents.diagnosis import strict_step
from noma_emulator.agents.file import built_in_names, find_agent
from noma_emulator.agents.strict import StrictRow, strict_module
from noma_emulator.check import replay
from noma_emulator.check.verdict import check_agent

WORD = st.integers(1, 2**30 - 1)


@st.composite
def cases(draw, agent):
    slots, levels = draw(st.just((4, 3)) | st.tuples(st.integers(1, 9), st.integers(1, 5)))
    values = {
        name: draw(st.integers(low, high) | st.sampled_from([low, high, default])) / scale
        for name, scale, default, low, high in agent.declared.values()
    }
    row = agent.settings_row(slots, levels, values)
    state = StrictRow("state", [draw(WORD), draw(WORD)] + [0] * (agent.state_words(row) - 2))
    strict_step(agent, strict_module(agent), "reset", state, row)
    spells = draw(
        st.lists(st.tuples(st.integers(0, 2), st.integers(1, 30)), min_size=5, max_size=25)
    )
    outcomes = [outcome for outcome, length in spells for _ in range(length)]
    return replay.Case(slots, levels, values, state.words, outcomes)


@pytest.mark.parametrize("name", built_in_names())
@settings(max_examples=15)
@given(data=st.data())
def test_the_three_runtimes_agree_on_any_settings_and_acks(name, micropython, data):
    agent = find_agent(name)
    case = data.draw(cases(agent))
    expected = replay.on_cpython(agent, case)
    assert replay.on_fleet(agent, case) == expected
    assert replay.on_micropython(agent, [case], micropython) == [expected]


@pytest.mark.parametrize("name", built_in_names())
def test_every_built_in_agent_passes_the_check_with_its_counters_at_their_limits(name, micropython):
    verdict = check_agent(name, micropython)
    assert verdict.problems == []
    assert "the same choices on CPython, MicroPython and the compiled fleet" in verdict.passed


@pytest.mark.parametrize("short_by", [0, 1, 30])
def test_the_runtimes_agree_as_all_of_ucbs_counters_reach_their_limits(short_by, micropython):
    agent = find_agent("ucb")
    tables = [-16 * 2**24] * 6 + [20 * 2**24] * 7 + [16] * 13 + [2**20 - short_by] * 13
    row = [5, 7, 0, 2**29 - short_by, 6490, 0, *tables]
    case = replay.Case(4, 3, {"gamma": 0.95, "mu": 16, "alpha": 1}, row, [0, 1, 0, 0] * 100)
    for each in (case, replace(case, values={})):
        expected = replay.on_cpython(agent, each)
        assert replay.on_fleet(agent, each) == expected
        assert replay.on_micropython(agent, [each], micropython) == [expected]
