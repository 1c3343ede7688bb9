"""Times the compiled fleet through the Python API, on one core unless a name says otherwise."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from noma_emulator import load_scenario, run
from noma_emulator.agents.file import AgentFile, built_in_names, find_agent
from noma_tools.bench.baseline import DEVICES, numpy_ucb
from noma_tools.bench.timing import Bench, Measurement

_RATE = "M device-steps/s"
_OPTIONS: dict[str, dict[str, Any]] = {
    "Bernoulli traffic": {"traffic": "bernoulli", "arrival_rate": 0.05},
    "periodic traffic": {"traffic": "periodic", "period": 20},
    "alarm traffic": {"traffic": "alarm", "alarm_rate": 0.02, "retry_limit": 20},
    "churn at a rate": {"replace_rate": 0.001},
    "a jammer": {"jammer": [{"slots": [0], "duty": 0.5}]},
    "no fading": {"fading": "none"},
    "Rician fading": {"fading": "rician"},
    "correlated fading": {"fading_correlation": 0.9},
    "shadowing": {"shadowing_db": 8},
    "a gain for each slot": {"slot_spread_db": 6},
    "imperfect cancellation": {"cancellation_residue": 0.05},
    "lost ACKs": {"ack_loss": 0.1},
    "two groups": {"group": [{"devices": 12}, {"devices": 12, "mu": 0.4}]},
}
_PEAK = """\
import psutil, threading, time
from noma_emulator import run
job = threading.Thread(target=run, kwargs={})
job.start()
peak = 0
while job.is_alive():
    peak = max(peak, psutil.Process().memory_info().rss)
    time.sleep(0.002)
print(peak)
"""


def _peak_mb(bench: Bench, **settings: Any) -> float:
    return int(bench.python("-c", _PEAK.format(settings))) / 1e6


def _rate(bench: Bench, jobs: int = 1, **settings: Any) -> float:
    def job(frames: int) -> None:
        run(load_scenario(**settings | {"frames": frames}), jobs=jobs)

    whole = load_scenario(**settings)
    return bench.rate(job, whole.frames) * whole.places * whole.runs / 1e6


def _as_a_users(name: str) -> AgentFile:
    return AgentFile("own.py", find_agent(name).source)


def agents(bench: Bench) -> Iterator[Measurement]:
    numpy = 400 * DEVICES * bench.rate(partial(numpy_ucb, 400), 5000) / 1e6
    yield Measurement("NumPy ucb, 24 devices, 400 runs", numpy, _RATE)
    cases: list[tuple[str, dict[str, Any]]] = [
        *((f"{a}, 24 devices, 400 runs", {"agent": a, "runs": 400}) for a in built_in_names()),
        *((f"{a}, 10,000 devices", {"agent": a, "devices": 10_000}) for a in built_in_names()),
        ("ucb, 24 devices, 1 run", {}),
        ("ucb, 41 devices on 7 slots, 200 runs", {"devices": 41, "slots": 7, "runs": 200}),
        ("ucb, 300 devices on 50 slots, 2 runs", {"devices": 300, "slots": 50, "runs": 2}),
        ("hold, 7001 devices on 997 slots", {"agent": "hold", "devices": 7001, "slots": 997}),
    ]
    for name, settings in cases:
        rate = _rate(bench, **settings)
        yield Measurement(name, rate, _RATE, rate / numpy, "NumPy")


def users_files(bench: Bench) -> Iterator[Measurement]:
    for name in built_in_names():
        ours, theirs = (_rate(bench, agent=each, runs=400) for each in (name, _as_a_users(name)))
        title = f"{name} as a user's file, 24 devices, 400 runs"
        yield Measurement(title, theirs, _RATE, theirs / ours, "built in")


def options(bench: Bench) -> Iterator[Measurement]:
    plain = _rate(bench, runs=200)
    yield Measurement("ucb, 24 devices, 200 runs", plain, _RATE)
    for name, settings in _OPTIONS.items():
        rate = _rate(bench, runs=200, **settings)
        yield Measurement(f"with {name}", rate, _RATE, plain / rate, "the plain time")


def sleepers(bench: Bench) -> Iterator[Measurement]:
    """The ITU-R case: 1.39 packets a frame, from a million devices or from a hundredth as many."""
    cell: dict[str, Any] = {"slots": 12, "edge_snr_db": 10, "traffic": "bernoulli"}
    cell["frames"] = frames = bench.scaled(8_640_000)
    own = _as_a_users("serve")
    for name, agent in (("aloha", "aloha"), ("serve", "serve"), ("serve as a user's file", own)):
        few, many = (
            bench.seconds(
                partial(run, agent=agent, devices=n, arrival_rate=1 / 0.72 / n, **cell),
                partial(run, agent=agent, traffic="bernoulli", frames=1),
            )
            for n in (10_000, 1_000_000)
        )
        title = f"{name}, a million devices, {frames:,} frames"
        yield Measurement(title, many, "s", many / few, "the time of 10,000")
    million = cell | {"agent": "serve", "devices": 1_000_000, "arrival_rate": 1 / 720_000}
    yield Measurement("serve, a million devices", _peak_mb(bench, **million), "MB")


def scale(bench: Bench) -> Iterator[Measurement]:
    large = {"agent": "hold", "devices": 300_000, "slots": 30_000, "frames": 500}
    jobs_by_name: dict[str, Any] = {
        "1600 runs of ucb": {"runs": 1600},
        "one run of 300,000 ucb": {"devices": 300_000, "frames": 500},
        "one run of 300,000 hold": large,
    }
    for name, settings in jobs_by_name.items():
        one, two = (_rate(bench, jobs, **settings) for jobs in (1, 2))
        yield Measurement(f"{name}, two cores", two, _RATE, two / one, "one core")
    small = _rate(bench, agent="hold", devices=30_000, slots=3000, frames=500)
    name = "hold, 300,000 devices on 30,000 slots"
    yield Measurement(name, one, _RATE, 10 * small / one, "the time of a tenth")
    devices, slots = bench.scaled(1_000_000), bench.scaled(100_000)
    name = f"hold, {devices:,} devices on {slots:,} slots"
    rate = _rate(bench, agent="hold", devices=devices, slots=slots, frames=200)
    yield Measurement(name, rate * 1e6 / devices, "frames/s")
    yield Measurement(
        name, _peak_mb(bench, agent="hold", devices=devices, slots=slots, frames=50), "MB"
    )
