"""What a system gives the shell, and the one runner for both."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, Protocol, TypeVar

from noma_emulator.config.command import RUN_KEYS, Command
from noma_emulator.jobs.limits import Plan, cores
from noma_emulator.jobs.workers import Progress, Tick, in_groups
from noma_emulator.results.record import Record
from noma_emulator.results.streams import streaming
from noma_emulator.shell.request import Resolve, S, Source, request_of


class Outcome(Protocol):
    """The result of either system."""

    def summary(self) -> dict[str, Any]: ...

    def save(self, folder: str | Path, *, summary: dict[str, Any] | None = None) -> None: ...


R = TypeVar("R", bound=Outcome)


@dataclass(frozen=True)
class System(Generic[S, R]):
    name: str
    command: str
    """The `noma` command that runs its scenarios."""
    compared: str
    """The key that names what is compared."""
    metrics: Mapping[str, str]
    """The results that are compared in pairs, the main one first, each with its format."""
    number_keys: Mapping[str, type]
    """The keys that take one number, each with `int` or `float`. Agents add their own."""

    resolve: Resolve[S]
    plan: Callable[[S, int], Plan]
    """Splits the runs for so many jobs, or refuses a scenario that cannot run here."""
    simulate: Callable[[S, range, IO[str] | None, int, Tick], R]
    """Makes a batch of the plan, on up to so many cores. Only a batch of one run is traced."""
    merged: Callable[[Sequence[R]], R]
    record: Callable[[R], Record]
    claim: Callable[[Path], None]
    """Makes a folder ready for a result, or refuses it."""
    load_result: Callable[[str | Path], R]

    def run_all(
        self,
        scenarios: Sequence[S],
        jobs: int | None = None,
        progress: Progress | None = None,
        trace: IO[str] | None = None,
    ) -> Iterator[tuple[int, R]]:
        """Yield each scenario's index and result as it ends. `trace` takes the very first run."""
        plans = [self.plan(scenario, cores(jobs)) for scenario in scenarios]
        batches = [each.batches for each in plans]
        if trace and len(first := batches[0][0]) > 1:
            batches[0] = [first[:1], first[1:], *batches[0][1:]]
        spare = max(cores(jobs) // max(sum(map(len, batches)), 1), 1)
        groups = [
            [
                partial(self.simulate, each, runs, None if index or runs[0] else trace, spare)
                for runs in own
            ]
            for index, (each, own) in enumerate(zip(scenarios, batches, strict=True))
        ]
        work = sum(scenario.total_work for scenario in scenarios)
        at_once = min((each.jobs for each in plans), default=1)
        for index, parts in in_groups(groups, at_once, work, progress):
            yield index, self.merged(parts)

    @contextmanager
    def compute(
        self, scenario: S, command: Command, progress: Progress | None = None
    ) -> Iterator[R]:
        """Yield a scenario's result, for the block to save. A refusal comes before any work."""
        self.plan(scenario, cores(command.jobs))
        if command.out:
            self.claim(command.out)
        with streaming(command.trace) if command.trace else nullcontext() as stream:
            file = stream.file if stream else None
            [(_, result)] = self.run_all([scenario], command.jobs, progress, file)
            if file:
                file.close()  # A full disk must show before the result is saved.
            yield result

    def run(
        self, scenario: Source = None, /, *, progress: Progress | None = None, **settings: Any
    ) -> R:
        """Run a scenario file, or the default cell, with any settings overridden.

        `jobs` is the number of cores, which changes no figure but a time. `trace` names a CSV file
        for the first run, and `out` a folder to save in. `progress` is called with the share done.
        """
        request = request_of(scenario, settings, has=RUN_KEYS)
        with self.compute(request.scenario(self.resolve), request.command, progress) as result:
            if request.command.out:
                result.save(request.command.out)
        return result
