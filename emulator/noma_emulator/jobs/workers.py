"""Runs tasks on threads, while the calling thread reports progress and answers Ctrl-C."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import TimeoutError as NotYet
from multiprocessing.pool import ThreadPool
from typing import TypeVar

T = TypeVar("T")

Tick = Callable[[float], None]
"""A task calls this with the work that it has just done. It raises if the task is to stop."""
Progress = Callable[[float], None]
"""Called in the caller's thread with the share of the work that is done."""

_SLICE_S = 0.05


class _CancelledError(Exception):
    pass


def slices(start: int, stop: int, first: int = 1) -> Iterator[tuple[int, int]]:
    """Yield ranges that cover start..stop, sized so that the caller spends about 50 ms on each."""
    step = max(first, 1)
    while start < stop:
        began = time.perf_counter()
        yield start, min(start + step, stop)
        start += step
        step = max(1, int(step * min(8, _SLICE_S / max(time.perf_counter() - began, 1e-6))))


def _in_threads(
    tasks: Sequence[Callable[[Tick], T]], jobs: int, work: float, progress: Progress | None = None
) -> Iterator[tuple[int, T]]:
    """Yield each task's index and value as it ends. `work` is what all their ticks add up to."""
    done = [0.0] * len(tasks)
    cancelled = threading.Event()

    def perform(index: int) -> tuple[int, T]:
        def tick(amount: float) -> None:
            if cancelled.is_set():
                raise _CancelledError
            done[index] += amount

        tick(0)
        return index, tasks[index](tick)

    with ThreadPool(max(1, min(jobs, len(tasks)))) as pool:
        endings = pool.imap_unordered(perform, range(len(tasks)))
        left, reported = len(tasks), 0.0
        try:
            while left:
                try:
                    yield endings.next(timeout=2 * _SLICE_S)
                    left -= 1
                except NotYet:
                    pass
                if progress and (not left or time.monotonic() - reported > _SLICE_S):
                    progress(sum(done) / work)
                    reported = time.monotonic()
        except (Exception, GeneratorExit):
            cancelled.set()
            pool.close()
            pool.join()  # Not after Ctrl-C, which must be answered at once.
            raise
        finally:
            cancelled.set()


def in_groups(
    groups: Sequence[Sequence[Callable[[Tick], T]]],
    jobs: int,
    work: float,
    progress: Progress | None,
) -> Iterator[tuple[int, list[T]]]:
    """Yield each group's index, and its tasks' values in order, as its last task ends."""
    owners = [index for index, group in enumerate(groups) for _ in group]
    values: list[dict[int, T]] = [{} for _ in groups]
    for task, value in _in_threads([t for group in groups for t in group], jobs, work, progress):
        ended = values[owners[task]]
        ended[task] = value
        if len(ended) == len(groups[owners[task]]):
            yield owners[task], [ended.pop(key) for key in sorted(ended)]
