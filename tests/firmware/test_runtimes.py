"""CPython, MicroPython with its heap locked, and the compiled fleet make the same choices."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noma_emulator.agents.file import built_in_names, find_agent
from noma_emulator.agents.playing import Player, Turn
from noma_emulator.agents.strict import strict_module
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
    player = Player(agent, strict_module(agent), row)
    player.state.words[:2] = draw(WORD), draw(WORD)
    start, dice, turns = list(player.state.words), draw(st.randoms(use_true_random=True)), []
    spell = st.tuples(st.integers(0, 2), st.integers(1, 30))
    for outcome, length in draw(st.lists(spell, min_size=5, max_size=25)):
        for _ in range(length):
            turn = player.draw_turn(outcome, dice, (0, 3, 6000))
            turns.append(turn._replace(silence=min(turn.silence, 1_000_000)))
            player.live(turns[-1])
    case = replay.Case(slots, levels, values, start, turns)
    return replay.saturated(case) if draw(st.booleans()) else case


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
def test_every_built_in_agent_passes_the_check_with_its_counters_at_their_limits(
    name, micropython, monkeypatch
):
    agent = find_agent(name)
    if len(agent.declared) > 3:  # One at a time takes minutes, so all go to an end together.
        ends = [
            {key: each.value(getattr(each, end)) for key, each in agent.declared.items()}
            for end in ("low", "high")
        ]
        cells = [(4, 3, {}), (1, 1, {}), (1000, 5, {}), *((4, 3, values) for values in ends)]
        setups = [replay.Case(*cell, [], []) for cell in cells]
        monkeypatch.setattr("noma_emulator.check.verdict._setups", lambda _: setups)
    verdict = check_agent(name, micropython)
    assert verdict.problems == []
    assert "the same choices on CPython, MicroPython and the compiled fleet" in verdict.passed


@pytest.mark.parametrize("short_by", [0, 1, 30])
def test_the_runtimes_agree_as_all_of_ucbs_counters_reach_their_limits(short_by, micropython):
    agent = find_agent("ucb")
    tables = [-16 * 2**24] * 6 + [20 * 2**24] * 7 + [16] * 13 + [2**20 - short_by] * 13
    row = [5, 7, 0, 2**29 - short_by, 6490, 0, *tables]
    turns = [*map(Turn, [0, 1, 0, 0] * 100)]
    case = replay.Case(4, 3, {"gamma": 0.95, "mu": 16, "alpha": 1}, row, turns)
    for each in (case, replace(case, values={})):
        expected = replay.on_cpython(agent, each)
        assert replay.on_fleet(agent, each) == expected
        assert replay.on_micropython(agent, [each], micropython) == [expected]
