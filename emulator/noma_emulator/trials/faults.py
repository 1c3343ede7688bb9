"""A trial's log of faults."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from noma_host.boards.link import RETRIED

Fault = dict[str, Any]
"""`time`, `run`, `frame`, `port`, `what`, and the `count` of times that it happened."""

HOST_LATE = "it was over half a frame late: the clock waited"

_FREQUENT = (RETRIED, HOST_LATE)
_FOLD_FREQUENT_S = 10.0
_FOLD_OTHERS_S = 1.0


def fault_text(fault: Fault) -> str:
    again = f" ({fault['count']} times)" if fault["count"] > 1 else ""
    return f"{fault['time']}  frame {fault['frame']}  {fault['port']}: {fault['what']}{again}"


class FaultLog:
    """Quick repeats are counted in one entry, so a bad cable cannot fill the disk."""

    def __init__(self, entries: list[Fault], on_new: Callable[[Fault], None]) -> None:
        self.entries, self._on_new = entries, on_new
        self.run = self.frame = 0
        self._recent: dict[tuple[str, str], tuple[float, Fault]] = {}

    def count(self, what: str) -> int:
        return sum(fault["count"] for fault in self.entries if fault["what"] == what)

    def add(self, port: str, what: str) -> None:
        now = time.monotonic()
        since, fault = self._recent.get((port, what), (now, {}))
        if fault and now - since < (_FOLD_FREQUENT_S if what in _FREQUENT else _FOLD_OTHERS_S):
            fault["count"] += 1
            return
        when = datetime.now().astimezone().isoformat(timespec="seconds")
        fault = {"time": when, "run": self.run, "frame": self.frame, "port": port, "what": what}
        fault["count"] = 1
        self._recent[port, what] = now, fault
        self.entries.append(fault)
        self._on_new(fault)
