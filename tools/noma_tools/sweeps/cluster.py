"""Computes a sweep's points on a Dask cluster. A scenario carries its agents' source with it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from noma_emulator.agents.file import find_agent
from noma_emulator.config.resolved import Resolved
from noma_emulator.jobs.workers import Progress
from noma_emulator.results import store
from noma_emulator.results.record import Record
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.systems import SYSTEMS, EitherSystem
from noma_host.errors import InputError, NomaError

_CONNECT_S = 10

Keep = Callable[[Any], Record]
"""Returns what is kept of a result. A worker must be able to import it."""


def _compute(name: str, keep: Keep, scenario: Resolved, digest: str, version: str) -> Record:
    agents = [group.agent for group in getattr(scenario, "groups", ()) if group.agent.is_built_in]
    same = all(find_agent(agent.name) == agent for agent in agents)
    if not same or (store.package_version(), fingerprint(scenario)) != (version, digest):
        raise InputError(f"a worker has another noma-aloha. Install this one, {version}, on all.")
    [(_, result)] = SYSTEMS[name].run_all([scenario], 1, None)
    return keep(result)


def on_cluster(
    address: str,
    system: EitherSystem,
    keep: Keep,
    scenarios: Sequence[Resolved],
    progress: Progress | None,
) -> Iterator[tuple[int, Record]]:
    """Yield each scenario's index and record as it ends. Dask reruns what a lost worker had."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError('--cluster needs the extra: pip install "noma-aloha[cluster]"') from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        version = store.package_version()
        task = _compute, system.name, keep
        pending = {
            client.submit(*task, each, fingerprint(each), version, pure=False): i
            for i, each in enumerate(scenarios)
        }
        for future in distributed.as_completed(list(pending)):
            try:
                yield pending.pop(future), future.result()
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise NomaError(f"the cluster gave up: {error}. Run again to resume.") from None
            future.release()
            if progress:
                progress(1 - len(pending) / len(scenarios))
