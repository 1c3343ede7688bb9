"""A measurement, and the two clocks: one for calls, one for commands."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from noma_host.errors import NomaError


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    unit: str
    ratio: float | None = None
    of: str = ""
    """What the ratio is to. It was timed in the same run."""


@dataclass(frozen=True)
class Bench:
    """`scale` shrinks each job, and each timing is the best of `repeats`.

    A shrunk job that gives a rate must take `outlasts` times as long as its set-up.
    """

    folder: Path
    scale: float
    repeats: int
    outlasts: float = 10

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def seconds(
        self, call: Callable[[], object], warm_up: Callable[[], object] | None = None
    ) -> float:
        """Return the best time of a call, after one that is not timed. Without repeats, it is."""
        if self.repeats:
            (warm_up or call)()
        times = []
        for _ in range(self.repeats or 1):
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
        return min(times)

    def rate(self, job: Callable[[int], object], whole: int) -> float:
        """Return the units a second of `job(units)`, set-up included."""
        units = self.scaled(whole)
        least = (
            self.outlasts * self.seconds(partial(job, 1)) if units < whole and self.outlasts else 0
        )
        while (seconds := self.seconds(partial(job, units))) < least and units < whole:
            units = min(4 * units, whole)
        return units / seconds

    def python(self, *arguments: object, **environment: str) -> str:
        """Run Python in a process of its own, and return its output."""
        command = [sys.executable, *map(str, arguments)]
        options: Any = {"cwd": self.folder, "env": os.environ | environment, "encoding": "utf-8"}
        done = subprocess.run(command, capture_output=True, **options)
        if done.returncode:
            raise NomaError(f"{' '.join(command[1:])} failed: {done.stderr.strip()}")
        return str(done.stdout)

    def noma(self, line: str, **environment: str) -> str:
        return self.python("-m", "noma_tools", *line.split(), **environment)

    def noma_json(self, line: str) -> Any:
        return json.loads(self.noma(line + " --json"))
