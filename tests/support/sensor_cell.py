"""Copies of examples/radio_loop.py on fake boards, against the receiver.

Only the random draws are the emulator's: places, phases, fades, lost ACKs and the agents' seeds.
`python -m tests.support.sensor_cell` prints the table of docs/sensor.md.
"""

import builtins
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np

from noma_emulator import load_scenario, run
from noma_emulator.aloha.frame.batch import Batch
from noma_firmware import Agent
from noma_host import draws
from noma_host.receiver import decode
from tests.support.fake_sensor import FRAME_MS, Board

EXAMPLE = Path(__file__).parents[2] / "examples" / "radio_loop.py"
SCENARIO = EXAMPLE.with_suffix(".toml")
CODE = compile(EXAMPLE.read_text(encoding="utf-8"), EXAMPLE, "exec")
LEVEL_DBM = (0, 6, 13)


def load_example(board, flash, generator=(1, 3), **constants):
    """Return the example as this board imports it, with its saves in the file `flash`."""

    class BoardsAgent(Agent):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, **settings)
            self.state[:2] = array("i", generator)

        def save(self):
            board.saves.append(board.now)
            super().save(flash)

        def load(self):
            return super().load(flash)

    fakes = {"time": board, "machine": board, "noma_firmware": SimpleNamespace(Agent=BoardsAgent)}
    importer = {"__import__": lambda name, *rest: fakes.get(name) or __import__(name, *rest)}
    names = {"__name__": "radio_loop", "__builtins__": vars(builtins) | importer}
    exec(CODE, names)
    names.update(constants)
    return SimpleNamespace(**names)


def play_cell(scenario, folder, ppm=100, constants=None, **changes):
    """Return the boards after the scenario's first run, each with the readings `delivered`.

    Each has a thread, which runs until it needs an ACK. One thread runs at a time. Their clocks
    are spread evenly over `ppm` either way.
    """
    [group], start = scenario.groups, Batch(scenario, agents=False)
    start.open()
    keys, means = start.population.keys, start.population.mean_gains
    phases = (draws.uniform(keys, 0, draws.PHASE) * group.period).astype(int).tolist()
    generators = np.transpose(draws.generator_words(keys)).tolist()
    asks, answers = SimpleQueue(), [SimpleQueue() for _ in phases]
    waiting, boards = {}, []

    def live(n):
        def is_acked(frame, slot, dbm):
            asks.put((frame, n, 1 + slot * len(LEVEL_DBM) + LEVEL_DBM.index(dbm)))
            return answers[n].get(timeout=60)

        board, flash = boards[n], Path(folder, str(n))
        board.is_acked = is_acked
        try:
            board.play(lambda: load_example(board, flash, generators[n], **constants or {}))
        finally:
            asks.put(None)

    def await_ask():
        if ask := asks.get():
            waiting.setdefault(ask[0], {})[ask[1]] = ask[2]

    with ThreadPoolExecutor(len(phases)) as pool:
        lives = []
        for n, error in enumerate(np.linspace(-ppm, ppm, len(phases)).tolist()):
            on_ms = phases[n] * FRAME_MS - 5
            boards.append(Board(scenario.frames, now=on_ms, ppm=error, delivered=set(), **changes))
            lives.append(pool.submit(live, n))
            await_ask()
        while waiting:
            actions = waiting.pop(frame := min(waiting))
            who = list(actions)
            gains = means[who] * draws.exponential(keys[who], frame, draws.FADE)
            heard = draws.uniform(keys[who], frame, draws.ACK_LOSS) >= scenario.ack_loss
            outcomes = decode(list(actions.values()), gains, scenario.slots, scenario.powers)
            for n, outcome, is_heard in zip(who, outcomes, heard, strict=True):
                if outcome == "decoded":
                    boards[n].delivered.add(boards[n].sends[-1][3])
                answers[n].put(outcome == "decoded" and is_heard)
                await_ask()
        for life in lives:
            life.result()
    for board in boards:  # A reading in the last frame is for the one after it.
        board.readings = [ms for ms in board.readings if ms < board.end_ms - FRAME_MS]
    return boards


def measured(boards, battery_wh):
    """Return the delivery ratio, sends and mJ for each reading, and the median life in days."""
    readings = sum(len(board.readings) for board in boards)
    watts = [board.energy_uj() / sum(board.spent_ms.values()) / 1000 for board in boards]
    return (
        sum(len(board.delivered) for board in boards) / readings,
        sum(len(board.sends) for board in boards) / readings,
        sum(board.energy_uj() for board in boards) / readings / 1000,
        battery_wh / np.median(watts) / 24,
    )


def predicted(result):
    """Return the same four of the emulator's run."""
    summary = result.summary()
    readings = summary["packets"]["offered"]
    return (
        summary["delivery_ratio"],
        summary["transmissions"] / readings,
        result.energy_uj.sum() / readings / 1000,
        summary["battery_years"]["median"] * 365.25,
    )


def print_table():
    def row(name, figures):
        print("| {} | {:.2%} | {:.2f} | {:.1f} | {:.0f} |".format(name, *figures), flush=True)

    def play(name, scenario, **options):
        with TemporaryDirectory() as folder:
            row(name, measured(play_cell(scenario, folder, **options), scenario.battery_wh))

    row("the scenario", predicted(run(SCENARIO)))
    play("the example", load_scenario(SCENARIO))
    play("clocks within 1%", load_scenario(SCENARIO), ppm=10_000, constants={"DRIFT_PPM": 10_000})
    rare = {"period": 900, "frames": "12 h"}
    row("every 15 min: the scenario", predicted(run(SCENARIO, **rare)))
    play("every 15 min: the example", load_scenario(SCENARIO, **rare), constants={"PERIOD": 900})


if __name__ == "__main__":
    print_table()
