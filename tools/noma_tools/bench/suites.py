"""The benchmark's parts, by name."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from noma_host.errors import unknown
from noma_tools.bench import fleets, interfaces
from noma_tools.bench.timing import Bench, Measurement

SUITES = {
    "agents": fleets.agents,
    "files": fleets.users_files,
    "options": fleets.options,
    "sleepers": fleets.sleepers,
    "scale": fleets.scale,
    "start-up": interfaces.start_up,
    "commands": interfaces.commands,
    "schedulers": interfaces.schedulers,
    "pettingzoo": interfaces.pettingzoo,
    "link": interfaces.link,
}


def measure(only: Collection[str] = (), quick: bool = False) -> Iterator[tuple[str, Measurement]]:
    """Yield each measurement with the name of its suite."""
    for name in only:
        if name.lower() not in SUITES:
            raise unknown("suite", name, SUITES)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), scale=0.05, repeats=1) if quick else Bench(Path(folder), 1, 2)
        for name in [name.lower() for name in only] or SUITES:
            yield from ((name, measurement) for measurement in SUITES[name](bench))
