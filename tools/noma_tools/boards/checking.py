"""Proves the firmware on a board: flashes, tries and measures it, and puts its files back.

Meanwhile the board's own main.py and noma_firmware wait in a folder, so all is as on a new board.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import find_agent
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.outcome import TrialError
from noma_emulator.trials.runner import trial
from noma_host.boards.image import MAIN, PACKAGE
from noma_host.errors import InputError, NomaError
from noma_tools.boards.files import Installer
from noma_tools.boards.flashing import flash, telling
from noma_tools.boards.measuring import Measured, measure
from noma_tools.boards.repl import Repl, repl_on

ASIDE = "noma-check"

_SAVED = f"{ASIDE}/agent.state"
_SAVE = f"""
from noma_firmware import Agent
first, second = Agent("ucb"), Agent("ucb")
differed = first.state != second.state
first.save({_SAVED!r})
first.choose()
first.save({_SAVED!r})
print(differed and second.load({_SAVED!r}) and first.state == second.state)
"""


@dataclass(frozen=True)
class Checked:
    port: str
    machine: str | None
    micropython: str | None
    native: str | None
    note: str | None
    """Why native code was not used, if the board has it."""
    as_bytecode: Measured
    as_native: Measured | None
    trials: dict[str, dict[str, Any]]
    """The board's figures in each, as a trial's --json has them."""


def _names(repl: Repl, folder: str = "") -> list[str]:
    return list(repl.run(f"import os; print(os.listdir({folder!r}))"))


def _put_back(repl: Repl) -> None:
    repl.remove([_SAVED, f"{_SAVED}.new"])
    Installer(repl).remove_all()
    taken = _names(repl)
    for name in sorted({MAIN, PACKAGE}.intersection(_names(repl, ASIDE))):
        if name in taken:
            raise InputError(f"{repl.name} has both {name} and {ASIDE}/{name}. Remove one.")
        repl.rename(f"{ASIDE}/{name}", name)
    repl.remove([ASIDE])


@contextmanager
def _as_new(port: str) -> Iterator[None]:
    is_aside = False

    def news() -> str:
        return is_aside * (
            f"The board's own {MAIN} and {PACKAGE} are in its folder {ASIDE}. Move them back, or "
            "run the check again, which does."
        )

    def finish() -> None:
        nonlocal is_aside
        if is_aside:
            with repl_on(port) as repl:
                _put_back(repl)
        is_aside = False

    with telling(news):
        try:
            with repl_on(port) as repl:
                repl.machine()
                if ASIDE in _names(repl):  # A check was cut short.
                    _put_back(repl)
                present = _names(repl)
                own = [name for name in (PACKAGE, MAIN) if name in present]
                repl.make_folders([ASIDE])
                is_aside = True
                for name in own:
                    repl.rename(name, f"{ASIDE}/{name}")
            yield
        except BaseException:
            with suppress(NomaError):  # The first failure is the one to name.
                finish()
            raise
        finish()


def _trials(port: str, folder: Path, say: Callable[[str], None]) -> dict[str, dict[str, Any]]:
    """A trial fails unless each choice, and the state at its end, is the twin's."""
    flashed, sent = folder / "flashed_agent.py", folder / "sent_agent.py"
    for file in (flashed, sent):
        file.write_text(find_agent("hold").source, encoding="utf-8")
    say("adding an agent as a user's")
    flash(port, [flashed])
    trials: dict[str, Callable[..., Any]] = {
        "one device": partial(trial, frames=500),
        "8 devices": partial(trial, agent="q2", per_board=8, frames=100),
        "a user's agent, flashed": partial(trial, agent=flashed, frames=100),
        "a user's agent, sent to RAM": partial(trial, agent=sent, frames=100),
        "granted": partial(granted_trial, frames=50),
    }
    figures = {}
    for number, (name, run) in enumerate(trials.items()):
        say(f"a trial: {name}")
        try:
            done = run(port=port, out=folder / str(number))
        except TrialError as error:
            if error.interrupted:
                raise KeyboardInterrupt from None
            raise NomaError(f"a trial ({name}) failed: {error.cause}") from None
        figures[name] = done.boards[0] | {"frames_per_second": done.summary["frames_per_second"]}
    return figures


def check(port: str, say: Callable[[str], None] = lambda step: None) -> Checked:
    """Raise a NomaError if the board fails. `say` is told each step as it begins."""
    with _as_new(port), tempfile.TemporaryDirectory() as folder:
        say(f"{port}: flashing and measuring bytecode")
        plain = measure(flash(port, bytecode=True))
        say("Ctrl-C, seeds and saving")
        with repl_on(port) as repl:
            if not repl.run(_SAVE):
                raise NomaError(f"on {port}, two agents shared a seed or a save did not load")
        say("flashing and measuring native code")
        flashed = flash(port)
        fast = measure(flashed) if flashed.native else None
        trials = _trials(port, Path(folder), say)
        say("putting the board's files back")
    about = flashed.machine, flashed.micropython, flashed.native, flashed.note
    return Checked(port, *about, plain, fast, trials)


def markdown(checked: Checked) -> str:
    """Return the figures as the manual has them."""
    columns = [each for each in (checked.as_native, checked.as_bytecode) if each]

    def cell(key: str, agent: str = "") -> str:
        first, *rest = (f"{getattr(c.agents[agent] if agent else c, key):,}" for c in columns)
        return first + "".join(f" ({each})" for each in rest)

    code = f"native {checked.native} code, with bytecode in brackets" if checked.native else ""
    lines = [
        f"{checked.port}: {checked.machine}, MicroPython {checked.micropython}. All checks passed.",
        *filter(None, [checked.note]),
        "",
        "| trial | frames | retries | resets | round trip, ms | frames a second |",
        "|---|--:|--:|--:|--:|--:|",
        *(
            f"| {name} | {t['frames']} | {t['retries']} | {t['resets']} "
            f"| {t['round_trip_ms']:.1f} | {t['frames_per_second']:,.0f} |"
            for name, t in checked.trials.items()
        ),
        "",
        f"As {code or 'bytecode'}. All that is flashed: {cell('flash_bytes')} B.",
        f"A whole frame of one ucb device: {cell('frame_us')} µs.",
        "",
        "| agent | state, B | flash, B | RAM, B | step, µs | worst step, µs |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, cost in checked.as_bytecode.agents.items():
        cells = [
            cell(key, name) for key in ("flash_bytes", "ram_bytes", "step_us", "worst_step_us")
        ]
        lines.append(f"| `{name}` | {cost.state_bytes:,} | {' | '.join(cells)} |")
    return "\n".join(lines)
