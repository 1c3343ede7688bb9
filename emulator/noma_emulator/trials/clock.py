"""The frame clock of a trial that is slowed down, or runs in real time."""

import time
from collections.abc import Callable

_LONGEST_SLEEP_S = 0.1


class Clock:
    """It never hurries to make up for lost time: a frame that is over half gone starts anew."""

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.is_running = False
        self._began = self._lost_s = 0.0
        self._ticks = 0

    def tick(self, is_stopped: Callable[[], bool]) -> bool:
        """Wait for the next frame to begin. Return False if it is too late for that."""
        now = time.monotonic()
        if not self.is_running:
            self.is_running, self._began = True, now - self.period_s
        self._ticks += 1
        self._began += self.period_s
        if now > self._began + self.period_s / 2:
            self._lost_s += now - self._began
            self._began = now
            return False
        while (early_s := self._began - time.monotonic()) > 0 and not is_stopped():
            time.sleep(min(early_s, _LONGEST_SLEEP_S))
        return True

    def left_s(self) -> float:
        """Return the time until this frame ends."""
        return self._began + self.period_s - time.monotonic()

    def rate(self) -> float:
        """Return the frames a second that it has kept."""
        return 1 / (self.period_s + self._lost_s / max(self._ticks, 1))
