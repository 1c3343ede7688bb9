"""Moves messages: one request at a time on each link, and all links at once.

A conversation is a generator that yields requests and is sent their replies. A request is sent
again, unchanged, until the reply with its sequence number comes. Nothing here waits for one board
longer than a few milliseconds, so there are no threads and no `select`. Only opening a network
bridge may take seconds.

A frame takes a board about as long as the last did, so one that is overdue is a fault. The other
requests may import, compile or collect garbage for any time, so sending those again is none.
"""

import re
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from serial import SerialTimeoutException

from noma_firmware import wire
from noma_host.boards.messages import Message, Request, Stream
from noma_host.boards.ports import READ_S, Plug, Port

T = TypeVar("T")

RETRIED = "a message was lost, late or damaged: sent again"

_STEPS = (wire.FRAME, wire.GRANT)
_FIRST_RETRY_S = 0.25
_SOONEST_RETRY_S = 0.03
_LATEST_RETRY_S = 1.0
_LOOK_EVERY_S = 0.2
_TRY_A_PORT_S = 4.0
_REVIVE_EVERY_S = 2.0
_LEAST_TRIES = 3
_MOST_REVIVALS = 2
_BAD_WIRE = 10


Talk = Generator[Request, Message, T]
Report = Callable[[str, str], None]
"""Takes a port's name and a fault."""


class ReconnectError(Exception):
    """The board has rebooted or its port was reopened, so its state is unknown."""


class Link:
    def __init__(self, plug: Plug, report: Report) -> None:
        self.plug, self._report = plug, report
        self.retries = 0
        self.talk: Talk[Any] | None = None
        self.value: Any = None
        """What the last conversation returned."""
        self.last_words = ""
        """The last error that the board printed, instead of answering the open request."""
        self.port: Port | None = plug.open()
        self._stream = Stream()
        self._line, self._heard = b"", b""
        self._sequence = self._tries = self._revivals = 0
        self._is_step = False
        self._typical_s: dict[bool, float] = {}
        """The time to a reply, for steps and for the other requests."""
        self._asked = self._sent = self._due = self._revived = 0.0
        self._opened = time.monotonic()

    def start(self, talk: Talk[Any]) -> None:
        self.talk = talk
        self._advance(talk.send, None)

    def _advance(self, resume: Callable[[Any], Request], given: Any) -> None:
        talk, self.talk = self.talk, None
        try:
            request = resume(given)
        except StopIteration as end:
            self.value = end.value
            return
        self.talk, self._sequence, self._line = talk, request.sequence, request.encoded()
        self._is_step = request.kind in _STEPS
        if not isinstance(given, ReconnectError):  # An open port is not yet an answer.
            self._tries, self._revivals, self._asked = 0, 0, time.monotonic()
            self._heard, self.last_words = b"", ""
        self._send(self._line)

    def _send(self, data: bytes) -> None:
        if not self.port:
            return
        self._sent = time.monotonic()
        # On a wire that is known to be bad, a late reply is more likely lost than held up.
        soonest_s = _SOONEST_RETRY_S if self.retries < _BAD_WIRE else _SOONEST_RETRY_S / 4
        first_s = _LATEST_RETRY_S if self._is_step else _FIRST_RETRY_S
        typical_s = self._typical_s.get(self._is_step, first_s / 4)
        # A lone loss is the usual case, so the wait starts to double only after three.
        wait_s = max(soonest_s, 4 * typical_s) * 2 ** min(max(self._tries - 2, 0), 8)
        self._due = self._sent + min(wait_s, max(_LATEST_RETRY_S, 2 * typical_s))
        self._tries += 1
        try:
            with suppress(SerialTimeoutException):  # That is one more lost message.
                self.port.write(data)
        except OSError:
            self.drop("the port has gone")

    def drop(self, why: str | None = None) -> None:
        """Let go of the port, and look for the board again."""
        if why:
            self._report(self.plug.name, why)
        self.plug.close()
        self.port = None
        self._due = time.monotonic() + _LOOK_EVERY_S

    def is_silent_for(self, seconds: float) -> bool:
        return self._tries > _LEAST_TRIES and time.monotonic() - self._asked > seconds

    def will_not_boot(self, seconds: float) -> bool:
        """A board that keeps falling back to its REPL need not be waited for."""
        return self._revivals > _MOST_REVIVALS or self.is_silent_for(seconds)

    def step(self, wait: bool) -> bool:
        """Take what has come, and retry if it is time. Return whether anything came."""
        data = b""
        if self.port:
            try:
                if (waiting := self.port.in_waiting) or wait:
                    data = self.port.read(waiting or 1)
            except OSError:
                self.drop("the port has gone")
        elif wait:
            time.sleep(READ_S)
        if data:
            self._take(data)
        if self.talk and time.monotonic() >= self._due:
            self._retry() if self.port else self._look()
        return bool(data)

    def _take(self, data: bytes) -> None:
        self._heard = self._heard[-400:] + data
        stream, damaged = self._stream, self._stream.damaged
        for reply in stream.messages(data):
            if reply.kind >= wire.DONE and self.talk and reply.sequence == self._sequence:
                taken_s = time.monotonic() - self._sent
                typical_s = self._typical_s.get(self._is_step, taken_s)
                self._typical_s[self._is_step] = typical_s + (taken_s - typical_s) / 4
                damaged = stream.damaged
                self._advance(self.talk.send, reply)
        if stream.damaged != damaged and self._tries == 1:
            self._due = 0.0

    def _is_at_its_repl(self) -> bool:
        """A prompt alone could be noise. One that is followed by our request's echo is not."""
        return b">>> " + self._line[:6] in self._heard

    def _retry(self) -> None:
        now, line = time.monotonic(), self._line
        for words in re.findall(rb"\w*Error: [ -~]*|waiting for download", self._heard):
            self.last_words = words.decode()
        if not self.plug.is_named:
            if now > self._opened + _TRY_A_PORT_S:
                return self.drop()
        elif self._is_at_its_repl() and now > self._revived + _REVIVE_EVERY_S:
            self._report(self.plug.name, "the board is at its REPL: restarting main.py")
            self._revived, self._heard = now, self._heard.replace(b">>> ", b"")
            self._revivals += 1
            line = b"\x03\x04"  # Clear the line, and reboot softly.
        elif self._tries > _LEAST_TRIES:
            line = b"\r" + line  # The firmware skips it. A REPL shows its prompt.
        if self._is_step:
            self.retries += 1
            self._report(self.plug.name, RETRIED)
        return self._send(line)

    def _look(self) -> None:
        self._tries += 1
        began = time.monotonic()
        self.port = self.plug.find()
        self._opened = time.monotonic()
        # A bridge that is off holds the other boards up, so it gets a fifth of the time at most.
        self._due = self._opened + max(_LOOK_EVERY_S, 4 * (self._opened - began))
        if self.port and self.talk:
            self._advance(self.talk.throw, ReconnectError())


def serve(links: Sequence[Link], give_up: Callable[[Link], bool]) -> None:
    """Step the links until each has ended its conversation, or is given up."""
    busy = [link for link in links if link.talk]
    came = False
    while busy:
        wait, came = not came, False
        for link in busy:
            came |= link.step(wait)
            wait = False
        busy = [link for link in busy if link.talk and not give_up(link)]
