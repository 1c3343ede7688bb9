"""A device's two rows, and the calls of its agent that a board and the library share."""

from array import array

from noma_firmware.rows import MOST_FRAMES_AT_ONCE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.rows import Row


class Device:
    """`module` has the agent's functions. The state row starts as zeros."""

    def __init__(self, module: "Any", settings: "Row") -> None:
        self.module, self.settings = module, settings
        words = module.state_words(settings)
        self.state = array(getattr(module, "ROW_TYPE", "i"), range(words))  # In one piece.
        self.zero()
        self._wait = getattr(module, "wait", None)
        self._elapse = getattr(module, "elapse", None)
        self._sleep = getattr(module, "may_sleep", None)
        self._queued = getattr(module, "queue_changed", None)

    def zero(self) -> None:
        for word in range(len(self.state)):
            self.state[word] = 0

    def wait(self, frames: int = 1) -> None:
        """Let frames pass in which it has nothing to send, or sleeps."""
        if frames < 0:
            raise ValueError("frames must not be negative")
        if self._wait:
            for _ in range(frames):
                self._wait(self.state, self.settings)
        while self._elapse and frames:
            some = min(frames, MOST_FRAMES_AT_ONCE)
            self._elapse(self.state, self.settings, some)
            frames -= some

    def may_sleep(self) -> int:
        """Return the frames, from the coming one, in which it will not send though it could."""
        return int(self._sleep(self.state, self.settings)) if self._sleep else 0

    def queue_changed(self, packets: int) -> None:
        """Tell it the length of its queue, after a packet has come, or has left after `learn`."""
        if self._queued:
            self._queued(self.state, self.settings, packets)
