"""Times the commands, the schedulers, PettingZoo and the serial link."""

import shutil
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from noma_emulator import urllc
from noma_host.urllc.cell import DEEP, LEARNERS, SCHEDULERS, can_train_deep
from noma_tools.bench.timing import Bench, Measurement


def _afresh(bench: Bench, line: str, **environment: str) -> None:
    shutil.rmtree(bench.folder / "out", ignore_errors=True)
    bench.noma(line, **environment)


def start_up(bench: Bench) -> Iterator[Measurement]:
    for line in ("--help", "run --agent ucb", "run", "urllc --frames 1000", "check hold"):
        yield Measurement(f"noma {line}", bench.seconds(partial(bench.noma, line)), "s")
    cold = partial(_afresh, bench, "run --agent ucb", NUMBA_CACHE_DIR="out")
    yield Measurement(
        "noma run --agent ucb, the first time", bench.seconds(cold, lambda: None), "s"
    )


def commands(bench: Bench) -> Iterator[Measurement]:
    def traced(devices: int, frames: int) -> None:
        line = f"run --agent bap-ql --devices {devices} --frames {frames} --trace out/trace.csv"
        _afresh(bench, line)

    for devices, frames in ((24, 100_000), (5000, 2000)):
        rate = devices * bench.rate(partial(traced, devices), frames)
        yield Measurement(f"noma run --trace, {devices} devices", rate / 1e6, "M rows/s")
    lines = {
        "a run of 24 devices": "run --agent hold --runs 20",
        "a run of 100,000 devices": "run --agent hold --devices 1e5 --slots 1e4 --frames 200",
        "a sweep of 6 points": "sweep --vary agent=ucb,hold --vary devices=9,31,70 --runs 50",
        "a sweep of 1000 small points": "sweep --vary seed=1:1000 --frames 200",
    }
    for name, line in list(lines.items())[:: 1 if bench.scale == 1 else 2]:
        yield Measurement(name, bench.seconds(partial(_afresh, bench, f"{line} --out out")), "s")
        yield Measurement(
            f"the report of {name}", bench.seconds(partial(bench.noma, "report out")), "s"
        )


def schedulers(bench: Bench) -> Iterator[Measurement]:
    def scored(name: str, frames: int) -> None:
        urllc.run(scheduler=name, frames=frames, jobs=1)

    episodes = bench.scaled(500)
    for name in SCHEDULERS:
        if name not in LEARNERS:
            rate = bench.rate(partial(scored, name), 200_000)
            yield Measurement(f"{name}, 20 users", 1e6 / rate, "µs a whole frame")
        elif name != DEEP or can_train_deep():
            train = partial(urllc.run, scheduler=name, frames=1, jobs=1)
            seconds = bench.seconds(partial(train, episodes=episodes), partial(train, episodes=1))
            yield Measurement(f"{name}, training {episodes} x 500 steps", seconds, "s")
    for users, subchannels, frames in ((20, 5, 100_000), (1000, 200, 500)):
        cell = {"users": users, "subchannels": subchannels, "frames": bench.scaled(frames)}
        decision_us = urllc.run(urllc.load_scenario(**cell), jobs=1).decision_us[0]
        yield Measurement(f"greedy, {users} users", decision_us, "µs a decision")


def pettingzoo(bench: Bench) -> Iterator[Measurement]:
    if not find_spec("pettingzoo"):
        return
    from noma_emulator.pettingzoo import CellEnv

    def episode(devices: int, frames: int) -> None:
        env = CellEnv(devices=devices, frames=frames, seed=0)
        env.reset()
        actions = {agent: number % 13 for number, agent in enumerate(env.agents)}
        while env.agents:
            env.step(actions)

    for devices, frames in ((24, 20_000), (5000, 200)):
        rate = bench.rate(partial(episode, devices), frames)
        yield Measurement(f"PettingZoo, {devices} devices", rate, "frames/s")


def link(bench: Bench) -> Iterator[Measurement]:
    for boards, devices in ((1, 24), (8, 2000)):
        line = (
            f"trial --virtual-boards {boards} --devices {devices} --frames {bench.scaled(10_000)}"
        )
        summary = bench.noma_json(line)
        runtime = summary["boards"][0]["runtime"].split()[0]
        name = f"trial, {boards} of {devices} devices on {runtime}"
        yield Measurement(name, summary["frames_per_second"], "frames/s")
