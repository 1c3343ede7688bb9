"""Computes scenarios on the cores or on a cluster. A search asks for them as it goes.

A search is a function of its seed and of the records that it gets. So to resume is to start it
again, and answer from the folder for as long as that has the points.
"""

import hashlib
import json
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from noma_emulator.config.resolved import Resolved
from noma_emulator.jobs.workers import Progress
from noma_emulator.results import ledger
from noma_emulator.results.record import Record
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.systems import EitherSystem
from noma_tools.sweeps.cluster import Keep, on_cluster
from noma_tools.sweeps.table import point_path, read_point

T = TypeVar("T")

Asking = Generator[Any, Record, T]
"""Yields each scenario that it needs, is sent that one's record, and returns its answer."""


def other_seed(seed: int, purpose: object) -> int:
    """Return a seed that follows from another, and that nobody would pick by hand."""
    return int.from_bytes(hashlib.sha256(f"{seed} {purpose}".encode()).digest()[:5], "big")


def computed(
    system: EitherSystem,
    keep: Keep,
    todo: Sequence[Resolved],
    jobs: int | None,
    cluster: str | None,
    progress: Progress | None,
) -> Iterator[tuple[int, Record]]:
    """Yield each scenario's index and record as it ends."""
    if cluster and todo:
        yield from on_cluster(cluster, system, keep, todo, progress)
    elif todo:
        for number, result in system.run_all(todo, jobs, progress):
            yield number, keep(result)


@dataclass(frozen=True)
class Points:
    """Computes no scenario twice. With a folder, each record is saved as it ends."""

    system: EitherSystem
    keep: Keep
    folder: Path | None
    jobs: int | None
    cluster: str | None
    _known: dict[str, Record] = field(default_factory=dict, init=False)

    def records(self, scenarios: Sequence[Resolved], progress: Progress | None) -> list[Record]:
        names = [fingerprint(each) for each in scenarios]
        for name in {*names} - self._known.keys():
            if self.folder and (record := read_point(self.folder, name)):
                self._known[name] = record
        todo = {n: each for n, each in zip(names, scenarios, strict=True) if n not in self._known}
        order, where = list(todo), (self.jobs, self.cluster, progress)
        for number, record in computed(self.system, self.keep, list(todo.values()), *where):
            text = json.dumps(record)
            if self.folder:
                ledger.write_whole(point_path(self.folder, order[number]), text)
            self._known[order[number]] = json.loads(text)
        return [self._known[name] for name in names]

    def answers(self, askers: Sequence[Asking[T]], progress: Progress | None = None) -> list[T]:
        """Return each one's answer. They go in step, so that their scenarios run side by side.

        `progress` hears of each step apart.
        """
        answers: dict[int, T] = {}
        replies: dict[int, Any] = dict.fromkeys(range(len(askers)))
        while replies:
            asked = {}
            for number, reply in replies.items():
                try:
                    asked[number] = askers[number].send(reply)
                except StopIteration as end:
                    answers[number] = end.value
            replies = dict(zip(asked, self.records(list(asked.values()), progress), strict=True))
        return [answers[number] for number in range(len(askers))]
