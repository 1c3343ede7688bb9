"""How many jobs may run at once: the cores that were asked for, and the memory that is free."""

import os
from dataclasses import dataclass

from noma_host.errors import TooLargeError

_ALWAYS_FITS = 256 << 20


@dataclass(frozen=True)
class Plan:
    batches: list[range]
    """The runs that are made together."""
    jobs: int
    """How many batches may run at once."""


def in_parts(total: int, count: int) -> list[range]:
    """Return so many ranges that cover 0..total-1, as equal as can be."""
    return [range(total * part // count, total * (part + 1) // count) for part in range(count)]


def cores(jobs: int | None) -> int:
    """Return the number of cores to use: all that this process may have, if `jobs` is None."""
    has_affinity = hasattr(os, "sched_getaffinity")
    return jobs or (len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1)


def _size_text(size: float) -> str:
    for unit in ("kB", "MB", "GB", "TB"):
        size /= 1000
        if size < 1000:
            return f"{size:.3g} {unit}"
    return f"{size:,.0f} TB"


def jobs_that_fit(results: float, each: float, jobs: int, advice: str, mostly: str = "") -> int:
    """Return how many jobs of `each` bytes fit beside the results, up to `jobs`. Refuse none."""
    if results + each * jobs < _ALWAYS_FITS:
        return jobs
    import psutil

    free = psutil.virtual_memory().available
    if results + each > free:
        cause = f" mostly for its {mostly}," if mostly else ""
        raise TooLargeError(
            f"this needs {_size_text(results + each)} of memory,{cause} and {_size_text(free)} is "
            f"free. {advice}"
        )
    return min(jobs, int((free - results) // each))
