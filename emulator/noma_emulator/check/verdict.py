"""Puts an agent through every check."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import AgentFile, find_agent
from noma_emulator.agents.playing import ACKED, LOST, NO_PACKET, Player, Turn
from noma_emulator.agents.strict import strict_module
from noma_emulator.check import replay
from noma_emulator.check.ageing import aged
from noma_emulator.check.allocation import source_problems
from noma_emulator.check.replay import Case
from noma_emulator.check.sleeping import check_silence
from noma_emulator.config.settings import read_text
from noma_emulator.jobs.workers import Progress
from noma_firmware.rows import MOST_FRAMES_AT_ONCE
from noma_host.errors import InputError

_CELLS = ((4, 3), (1, 1), (2, 5), (13, 2))
_LARGE_CELL = (1000, 3)
_AT_RANDOM, _SELDOM = "ACKs at random", "long silences"
_LUCK = {
    _AT_RANDOM: (ACKED, LOST, ACKED, LOST, NO_PACKET),
    "every packet acknowledged": (ACKED,),
    "no packet acknowledged": (LOST,),
    "nothing to send": (NO_PACKET,),
    _SELDOM: (ACKED, LOST, NO_PACKET),
}
_LONG_SILENCES = (0, 200, 6000, MOST_FRAMES_AT_ONCE)
_REPLAYED_SILENCES = (0, 1, 7, 200, 6000, 1_000_000)
_MOST_SETTINGS_ALONE = 5
_FRAMES = 600
_REPLAYED_FRAMES = 200
_SHARE_OF_LIVES = 0.6
"""Of the time that a check takes."""


@dataclass
class Verdict:
    agent: str
    passed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    state_bytes: int | None = None
    """At 4 slots and 3 levels."""

    @property
    def fit(self) -> bool:
        return not self.problems


def _setups(agent: AgentFile) -> Iterator[Case]:
    """Yield several cells, then the paper's with each setting at each end of its range."""
    has_table = agent.state_words(agent.settings_row(*_LARGE_CELL, {})) > _LARGE_CELL[0]
    for slots, levels in _CELLS if has_table else (*_CELLS, _LARGE_CELL):
        yield Case(slots, levels, {}, [], [])
    ends = {name: (s.value(s.low), s.value(s.high)) for name, s in agent.declared.items()}
    if len(ends) <= _MOST_SETTINGS_ALONE:
        mixes = [{name: end} for name, both in ends.items() for end in dict.fromkeys(both)]
    else:  # By the bits of their numbers, any two settings meet in all four pairs of ends.
        bits = range((len(ends) - 1).bit_length() + 1)
        mixes = [
            {
                name: both[number >> bit & 1 ^ side]
                for number, (name, both) in enumerate(ends.items())
            }
            for bit, side in product(bits, (0, 1))
        ]
    yield from (Case(*_CELLS[0], values, [], []) for values in mixes)


def _replayed_turns(player: Player, dice: random.Random) -> list[Turn]:
    turns = []
    for outcome in dice.choices(_LUCK[_AT_RANDOM], k=_REPLAYED_FRAMES):
        turns.append(player.draw_turn(outcome, dice, _REPLAYED_SILENCES))
        check_silence(player, turns[-1].silence, dice)
        turns[-1] = turns[-1]._replace(silence=min(turns[-1].silence, MOST_FRAMES_AT_ONCE >> 1))
        player.live(turns[-1])
    return turns


def _live(agent: AgentFile, setup: Case, luck: str, patient: bool = False) -> list[Case]:
    """Live one whole life under a board's rules. Return its start and its end, to be replayed."""
    dice, silences = random.Random(0), _LONG_SILENCES if luck == _SELDOM else (0,)
    settings = agent.settings_row(setup.slots, setup.levels, setup.values)
    when, age = f"within {_FRAMES} frames", 0
    try:
        player = Player(agent, strict_module(agent), settings)
        young = player.copy()

        def play() -> int:
            return player.live(player.draw_turn(dice.choice(_LUCK[luck]), dice, silences))

        for _ in range(_FRAMES):
            play()
        when = f"after more than {_FRAMES} frames"
        for age in aged(agent, player.state, settings, _FRAMES, play, patient):
            when = f"after about {float(f'{age:.2g}'):,.0f} frames"
        return [
            replace(setup, row=list(each.state.words), turns=_replayed_turns(each, dice))
            for each in (young, player)
        ]
    except InputError as error:
        if age and not patient:  # Make sure that the winding itself is not to blame.
            return _live(agent, setup, luck, patient=True)
        values = {"slots": setup.slots, "levels": setup.levels} | setup.values
        given = ", ".join(f"{name} = {value:g}" for name, value in values.items())
        when = "" if luck == _SELDOM else f" {when},"
        raise InputError(f"{error}\nThis happens{when} with {luck}, and {given}.") from None


def _fleet_cases(agent: AgentFile, cases: list[Case]) -> list[Case]:
    """Return the cases for each way in which the fleet can run the agent."""
    if any(hasattr(agent.module, name) for name in ("wait", "elapse", "queue_changed")):
        return [*cases, *map(replay.saturated, cases[:: len(_LUCK)])]
    return [*map(replay.saturated, cases)]


def _compare(agent: AgentFile, runtime: str, ours: list[Any], theirs: list[Any]) -> None:
    if ours != theirs:
        raise InputError(
            f"{agent.name}: {runtime} does not make CPython's choices. An agent must depend only "
            "on its two rows and its ACKs, and take its random numbers from noma_firmware.rng."
        )


def _examine(
    agent: AgentFile, micropython: str | None, verdict: Verdict, progress: Progress
) -> None:
    verdict.state_bytes = 4 * agent.state_words(agent.settings_row(*_CELLS[0], {}))
    if agent.row_type != "i":
        raise InputError(f"{agent.name}: its row holds floats. Move it to fixed point.")
    verdict.problems += source_problems(agent)
    if verdict.problems:
        return
    lucks = [luck for luck in _LUCK if luck != _SELDOM or hasattr(agent.module, "elapse")]
    lives, planned = [], list(product(_setups(agent), lucks))
    for done, (setup, luck) in enumerate(planned):
        progress(_SHARE_OF_LIVES * done / len(planned))
        lives += _live(agent, setup, luck)
    cases = _fleet_cases(agent, lives)
    expected = [replay.on_cpython(agent, case) for case in cases]
    verdict.passed += [
        "no floats",
        "no integer overflow, even with its counters wound forward",
        "no index outside its rows",
        "only valid actions",
    ]
    if hasattr(agent.module, "elapse"):
        verdict.passed += ["the same state however its silent frames are split"]
    progress((1 + _SHARE_OF_LIVES) / 2)
    _compare(agent, "the compiled fleet", expected, [replay.on_fleet(agent, c) for c in cases])
    if micropython:
        _compare(agent, "MicroPython", expected, replay.on_micropython(agent, cases, micropython))
        verdict.passed += ["no allocation, with MicroPython's heap locked"]
        verdict.passed += ["the same choices on CPython, MicroPython and the compiled fleet"]
    else:
        verdict.passed += ["no allocation that its source shows"]
        verdict.passed += ["the same choices on CPython and the compiled fleet"]
        verdict.not_checked += ["MicroPython: put `micropython` on the PATH, or set MICROPYTHON"]


def check_agent(
    name: str | Path, micropython: str | None = None, progress: Progress = lambda share: None
) -> Verdict:
    """Return whether an agent is fit for a board. `micropython` is a desktop interpreter."""
    if str(name).lower().endswith(".py"):
        read_text(Path(name))  # A file that cannot be read is bad input, not an unfit agent.
    else:
        find_agent(name)
    verdict = Verdict(Path(name).name)
    try:
        _examine(find_agent(name), micropython, verdict, progress)
    except InputError as error:
        verdict.problems.append(str(error))
    return verdict
