"""The boards of a trial, each beside its twins: exchanges, stand-ins, comparisons and health.

Nothing that a board does raises in the middle of a frame. It sets `failure`, the twins finish the
frame, and so the trial ends where it can be saved and resumed.
"""

import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from noma_emulator.trials.faults import FaultLog
from noma_emulator.trials.setup import Setup
from noma_host.boards.link import Link, Talk, serve
from noma_host.boards.ports import Plug, SerialPlug
from noma_host.boards.remote import BOOT_S, Load, LostError, Remote
from noma_host.boards.virtual import virtual_plugs
from noma_host.errors import NomaError

_GRACE_S = 1.0
_PULSE_S = 0.1


class StopError(NomaError):
    """Ctrl-C, or a signal to end."""


@dataclass
class Tally:
    """What is counted for a board. `resets` and `retries` are those before any resume."""

    frames: int = 0
    lost_frames: int = 0
    resets: int = 0
    retries: int = 0
    twin_mismatches: int = 0
    round_trips_s: float = 0.0


@dataclass
class _Seat:
    remote: Remote
    devices: range
    tally: Tally
    is_lost: bool = False

    @property
    def link(self) -> Link:
        return self.remote.link


Answers = list[tuple[_Seat, list[int]]]


def _caught(talk: Talk[Any]) -> Talk[Any]:
    try:
        return (yield from talk)
    except NomaError as error:
        return error


class Rig:
    """Set `row` to return the bytes of a device's twin, as it is before the coming exchange."""

    def __init__(
        self, plugs: Sequence[Plug], setup: Setup, loads: Sequence[Load], log: FaultLog
    ) -> None:
        self.setup, self.log = setup, log
        self.row: Callable[[int], bytes] = bytes
        self.on_pulse: Callable[[], None] = lambda: None
        self.failure: NomaError | None = None
        self._seats = []
        for number, plug in enumerate(plugs):
            own = range(number * setup.per_board, (number + 1) * setup.per_board)
            remote = Remote(plug, log.add, loads[own.start : own.stop], partial(self._row, own))
            self._seats.append(_Seat(remote, own, Tally()))
        self._pulsed = self._frame_due = 0.0

    def _row(self, devices: range, index: int) -> bytes:
        return self.row(devices[index])

    def connect(self) -> None:
        """Set every board up, or raise the reason why one cannot take part."""
        for seat in self._seats:
            seat.link.start(seat.remote.persist(seat.remote.set_up))
        self._serve(self._seats, BOOT_S)
        for seat in self._seats:
            if seat.link.talk:
                raise seat.remote.no_answer()

    def _serve(self, seats: Sequence[_Seat], patience_s: float) -> None:
        def give_up(link: Link) -> bool:
            self.pulse()
            return link.is_silent_for(min(patience_s, _GRACE_S) if self.failure else patience_s)

        serve([seat.link for seat in seats], give_up)

    def pulse(self) -> None:
        """Call `on_pulse`, if it is time."""
        if (now := time.monotonic()) > self._pulsed + _PULSE_S:
            self._pulsed = now
            self.on_pulse()

    def _converse(self, talk: Callable[[_Seat], Talk[list[int]]]) -> Answers:
        """Talk with all boards at once. Return those that answered, with their answers."""
        seats = [seat for seat in self._seats if not seat.is_lost or self._is_back(seat)]
        for seat in seats:
            seat.link.start(_caught(seat.remote.persist(partial(talk, seat))))
        self._serve(seats, self.setup.silence_s)
        answered = []
        for seat in seats:
            if seat.link.talk:
                name, waited = seat.remote.plug.name, f"{self.setup.silence_s:g} s"
                words = f", after it printed {w!r}" if (w := seat.link.last_words) else ""
                text = f"the board on {name} has been silent for {waited}{words}."
                self._lose(seat, LostError(f"{text} Check its cable and power."))
            elif isinstance(seat.link.value, NomaError):
                self._lose(seat, seat.link.value)
            else:
                answered.append((seat, seat.link.value))
        return answered

    def _lose(self, seat: _Seat, error: NomaError) -> None:
        seat.is_lost = True
        seat.remote.is_set_up = seat.remote.is_current = False
        if self.failure:
            return
        self.log.add(seat.remote.plug.name, str(error))
        if self.setup.keep_going and isinstance(error, LostError):
            seat.link.start(_caught(seat.remote.hello()))
        else:
            self.failure = error

    def _is_back(self, seat: _Seat) -> bool:
        if self.failure:
            return False
        seat.link.step(wait=False)
        if not seat.link.talk:
            seat.is_lost = False
            self.log.add(seat.remote.plug.name, "the board is back, in place of its twins")
        return not seat.is_lost

    def exchange(
        self, kind: int, field: Callable[[int, bool], tuple[int, int]], stale: Collection[int] = ()
    ) -> Answers:
        """Step the devices on all boards, after restoring the `stale` ones.

        `field` returns a device's part of the request. It is told if the device was just restored.
        """

        def talk(seat: _Seat) -> Talk[list[int]]:
            own = seat.devices
            indices = [index for index, device in enumerate(own) if device in stale]
            return seat.remote.exchange(
                kind, lambda anew: [field(d, anew or d in stale) for d in own], indices
            )

        return self._converse(talk)

    def compare(self, answers: Answers, twins: Sequence[int], verb: str) -> None:
        """End a frame: count it, and fail the trial where an answer is not its twin's."""
        for seat in self._seats:
            seat.tally.lost_frames += seat.is_lost
        for seat, values in answers:
            seat.tally.frames += 1
            seat.tally.round_trips_s += seat.remote.round_trip_s
            for device, value in zip(seat.devices, values, strict=True):
                if value != twins[device]:
                    self._mismatch(seat, device, f"{verb} {value}, and its twin {twins[device]}")
        self.pulse()
        if rate := self.setup.frame_rate:
            self._frame_due = max(self._frame_due + 1 / rate, time.monotonic())
            while not self.failure and (early_s := self._frame_due - time.monotonic()) > 0:
                time.sleep(min(early_s, _PULSE_S))

    def compare_rows(self) -> None:
        """End a run: fail the trial where a board has not learned just what its twins have."""

        def talk(seat: _Seat) -> Talk[list[int]]:
            return (yield from seat.remote.differing()) if seat.remote.is_current else []

        for seat, indices in self._converse(talk):
            for index in indices:
                self._mismatch(seat, seat.devices[index], "ends with another state than its twin")

    def _mismatch(self, seat: _Seat, device: int, what: str) -> None:
        name = seat.remote.plug.name
        seat.tally.twin_mismatches += 1
        self.log.add(name, f"twin mismatch: device {device} {what}")
        if not self.failure or isinstance(self.failure, StopError):
            self.failure = NomaError(
                f"twin mismatch in frame {self.log.frame}: device {device} on {name} {what}. Flash "
                "the board again. If the agent is your own, run `noma check` on it."
            )

    def release(self) -> None:
        """Leave the boards empty, with their LEDs off."""
        seats = [seat for seat in self._seats if not seat.is_lost]
        for seat in seats:
            seat.link.start(_caught(seat.remote.persist(seat.remote.release)))
        serve([seat.link for seat in seats], lambda link: link.is_silent_for(_GRACE_S))

    def tallies(self) -> list[dict[str, Any]]:
        return [
            asdict(seat.tally)
            | {"resets": seat.tally.resets + seat.remote.resets}
            | {"retries": seat.tally.retries + seat.link.retries}
            for seat in self._seats
        ]

    def count_on_from(self, tallies: Sequence[dict[str, Any]]) -> None:
        for seat, tally in zip(self._seats, tallies, strict=False):
            seat.tally = Tally(**tally)

    def health(self) -> list[dict[str, Any]]:
        """Return the `boards` of a trial's summary."""
        boards = []
        for seat, tally in zip(self._seats, self.tallies(), strict=True):
            identity, total_s = seat.remote.identity, tally.pop("round_trips_s")
            assert identity
            waiting = seat.link.talk and seat.link.is_silent_for(_GRACE_S)
            about = {
                "port": seat.remote.plug.name,
                "chip_id": identity.chip_id,
                "runtime": identity.runtime,
                "devices": list(seat.devices),
                "state": "lost" if seat.is_lost else "silent" if waiting else "ok",
                "round_trip_ms": 1000 * total_s / max(tally["frames"], 1),
            }
            boards.append(about | tally)
        return boards

    def stop(self, *_: object) -> None:
        self.failure = self.failure or StopError("interrupted.")

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Let Ctrl-C, a request to end and a closed terminal `stop` the trial."""
        numbers = [getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")]
        in_main = threading.current_thread() is threading.main_thread()
        with ExitStack() as stack:
            for number in numbers if in_main else ():
                # Under nohup, a closed terminal stays ignored.
                if number and (
                    number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
                ):
                    stack.callback(signal.signal, number, signal.signal(number, self.stop))
            yield


@contextmanager
def connected(setup: Setup, loads: Sequence[Load], log: FaultLog) -> Iterator[Rig]:
    """Yield a rig whose boards all hold their devices. The real boards come first."""
    cpython = any(load.row_type != "i" for load in loads)  # Its floats round as the twins' do.
    with ExitStack() as stack:
        virtual = stack.enter_context(virtual_plugs(setup.virtual_boards, cpython))
        plugs: list[Plug] = [*(SerialPlug(name, setup.port) for name in setup.port), *virtual]
        rig = Rig([stack.enter_context(closing(plug)) for plug in plugs], setup, loads, log)
        rig.connect()
        yield rig
