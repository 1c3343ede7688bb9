"""The boards of a trial, each beside its twins: exchanges, stand-ins, comparisons and health.

Nothing that a board does raises in the middle of a frame. It sets `failure`, the twins finish the
frame, and so the trial ends where it can be saved and resumed.
"""

import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from noma_emulator.trials.clock import Clock
from noma_emulator.trials.faults import FaultLog
from noma_emulator.trials.setup import Setup
from noma_host.boards.link import Link, Talk, serve
from noma_host.boards.locating import locate
from noma_host.boards.ports import Plug, SerialPlug
from noma_host.boards.remote import BOOT_S, Load, LostError, Remote
from noma_host.boards.virtual import virtual_plugs
from noma_host.errors import NomaError

_GRACE_S = 1.0
_PULSE_S = 0.1
_NEAR_ENOUGH = 0.9


class StopError(NomaError):
    """Ctrl-C, or a signal to end."""


_TALLIED = (
    *("frames", "lost_frames", "late_frames", "resets", "retries", "twin_mismatches"),
    *("round_trips_s", "worst_round_trip_ms"),
)
"""What is counted for a board. Checkpoints store these keys."""


@dataclass(eq=False)
class Board:
    remote: Remote
    devices: range
    tally: dict[str, Any]
    """Its `resets` and `retries` are those before any resume."""
    is_lost: bool = False

    @property
    def link(self) -> Link:
        return self.remote.link

    def start(self, attempt: Callable[[], Talk[Any]]) -> None:
        """Begin a conversation that outlasts reboots. An error becomes its link's `value`."""
        self.link.start(_caught(self.remote.persist(attempt)))

    def count_round_trip(self) -> None:
        tally, taken_s = self.tally, self.remote.round_trip_s
        tally["frames"] += 1
        tally["round_trips_s"] += taken_s
        tally["worst_round_trip_ms"] = max(tally["worst_round_trip_ms"], 1000 * taken_s)


Answers = list[tuple[Board, list[int]]]
Field = Callable[[int, bool], tuple[int, int]]
"""Returns a device's part of a request. It is told if the device was just restored."""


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
        self.missing: list[int] = []
        """The devices whose answers did not come in time for this frame."""
        self._boards: list[Board] = []
        for number, plug in enumerate(plugs):
            own = range(number * setup.per_board, (number + 1) * setup.per_board)
            remote = Remote(plug, log.add, loads[own.start : own.stop], partial(self._row, own))
            self._boards.append(Board(remote, own, dict.fromkeys(_TALLIED, 0)))
        self._pulsed = 0.0
        self._brake = Clock(1 / setup.frame_rate) if setup.frame_rate else None

    def _row(self, devices: range, index: int) -> bytes:
        return self.row(devices[index])

    def connect(self) -> None:
        """Set every board up, or raise the reason why one cannot take part."""
        for board in self._boards:
            board.link.start(board.remote.persist(board.remote.set_up))
        serve([board.link for board in self._boards], lambda link: link.will_not_boot(BOOT_S))
        for board in self._boards:
            if board.link.talk:
                raise board.remote.no_answer()

    def _is_silent(self, link: Link) -> bool:
        patience_s = self.setup.silence_s
        return link.is_silent_for(min(patience_s, _GRACE_S) if self.failure else patience_s)

    def _serve(self, boards: Sequence[Board]) -> None:
        def give_up(link: Link) -> bool:
            self.pulse()
            return self._is_silent(link)

        serve([board.link for board in boards], give_up)

    def pulse(self) -> None:
        """Call `on_pulse`, if it is time."""
        if (now := time.monotonic()) > self._pulsed + _PULSE_S:
            self._pulsed = now
            self.on_pulse()

    def _is_stopped(self) -> bool:
        return self.failure is not None

    def _present(self) -> list[Board]:
        return [board for board in self._boards if not board.is_lost or self._is_back(board)]

    def _converse(self, talk: Callable[[Board], Talk[list[int]]]) -> Answers:
        """Talk with all boards at once. Return those that answered, with their answers."""
        boards = self._present()
        for board in boards:
            board.start(partial(talk, board))
        self._serve(boards)
        return [(board, board.link.value) for board in boards if self._has_answered(board)]

    def _has_answered(self, board: Board) -> bool:
        """Lose a board whose conversation has failed, or has not ended."""
        if board.link.talk:
            name, waited = board.remote.plug.name, f"{self.setup.silence_s:g} s"
            words = f", after it printed {w!r}" if (w := board.link.last_words) else ""
            text = f"the board on {name} has been silent for {waited}{words}."
            self._lose(board, LostError(f"{text} Check its cable and power."))
        elif isinstance(board.link.value, NomaError):
            self._lose(board, board.link.value)
        return not board.is_lost

    def _lose(self, board: Board, error: NomaError) -> None:
        board.is_lost = True
        board.remote.is_set_up = board.remote.is_current = False
        if self.failure:
            return
        self.log.add(board.remote.plug.name, str(error))
        if self.setup.keep_going and isinstance(error, LostError):
            board.link.start(_caught(board.remote.hello()))
        else:
            self.failure = error

    def _is_back(self, board: Board) -> bool:
        if self.failure:
            return False
        board.link.step(wait=False)
        if not board.link.talk:
            board.is_lost = False
            self.log.add(board.remote.plug.name, "the board is back, in place of its twins")
        return not board.is_lost

    def exchange(self, kind: int, field: Field, stale: Collection[int] = ()) -> Answers:
        """Step the devices on all boards, after restoring the `stale` ones."""

        def talk(board: Board) -> Talk[list[int]]:
            own = board.devices
            indices = [index for index, device in enumerate(own) if device in stale]
            return board.remote.exchange(
                kind, lambda anew: [field(d, anew or d in stale) for d in own], indices
            )

        return self._converse(talk)

    def compare(self, answers: Answers, twins: Sequence[int], verb: str) -> None:
        """End a frame: count it, and fail the trial where an answer is not its twin's."""
        for board in self._boards:
            board.tally["lost_frames"] += board.is_lost
        for board, values in answers:
            board.count_round_trip()
            self._compare(board, values, twins, verb)
        self.pulse()
        if self._brake:
            self._brake.tick(self._is_stopped)

    def _compare(self, board: Board, values: list[int], twins: Sequence[int], verb: str) -> None:
        for device, value in zip(board.devices, values, strict=True):
            if value != twins[device]:
                self._mismatch(board, device, f"{verb} {value}, and its twin {twins[device]}")

    def settle(self) -> None:
        """Pause after the last of some frames. No board is left with a request open."""
        if self._brake:
            self._brake.is_running = False

    def pace_notes(self) -> list[str]:
        """Return word of where the trial did not keep the pace that was asked for."""
        asked = self.setup.frame_rate
        if not (self._brake and asked) or (kept := self._brake.rate()) > _NEAR_ENOUGH * asked:
            return []
        trip_ms = max(board["round_trip_ms"] for board in self.health())
        slower = "a board's round trip" if trip_ms > 500 / kept else "the host's own work"
        return [
            f"frame_rate is {asked:,g}, but the trial kept only {float(f'{kept:.3g}'):,g} frames a "
            f"second. Most of a frame was {slower}."
        ]

    def compare_rows(self) -> None:
        """End a run: fail the trial where a board has not learned just what its twins have."""

        def talk(board: Board) -> Talk[list[int]]:
            return (yield from board.remote.differing()) if board.remote.is_current else []

        for board, indices in self._converse(talk):
            for index in indices:
                self._mismatch(board, board.devices[index], "ends with another state than its twin")

    def _mismatch(self, board: Board, device: int, what: str) -> None:
        name = board.remote.plug.name
        board.tally["twin_mismatches"] += 1
        self.log.add(name, f"twin mismatch: device {device} {what}")
        if not self.failure or isinstance(self.failure, StopError):
            self.failure = NomaError(
                f"twin mismatch in frame {self.log.frame}: device {device} on {name} {what}. Flash "
                "the board again. If the agent is your own, run `noma check` on it."
            )

    def release(self) -> None:
        """Leave the boards empty, with their LEDs off."""
        self.settle()
        boards = [board for board in self._boards if not board.is_lost]
        for board in boards:
            board.start(board.remote.release)
        serve([board.link for board in boards], lambda link: link.is_silent_for(_GRACE_S))

    def tallies(self) -> list[dict[str, Any]]:
        return [
            board.tally
            | {"resets": board.tally["resets"] + board.remote.resets}
            | {"retries": board.tally["retries"] + board.link.retries}
            for board in self._boards
        ]

    def count_on_from(self, tallies: Sequence[dict[str, Any]]) -> None:
        for board, tally in zip(self._boards, tallies, strict=False):
            board.tally = {key: tally.get(key, 0) for key in _TALLIED}

    def health(self) -> list[dict[str, Any]]:
        """Return the `boards` of a trial's summary."""
        found = []
        for board, tally in zip(self._boards, self.tallies(), strict=True):
            identity, total_s = board.remote.identity, tally.pop("round_trips_s")
            assert identity
            waiting = board.link.talk and board.link.is_silent_for(_GRACE_S)
            about = {
                "port": board.remote.plug.name,
                "chip_id": identity.chip_id,
                "runtime": identity.runtime,
                "devices": list(board.devices),
                "state": "lost" if board.is_lost else "silent" if waiting else "ok",
                "round_trip_ms": 1000 * total_s / max(tally["frames"], 1),
            }
            found.append(about | tally)
        return found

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
def connected(
    setup: Setup, loads: Sequence[Load], log: FaultLog, new_rig: Callable[..., Rig] = Rig
) -> Iterator[Rig]:
    """Yield a rig whose boards all hold their devices. The real boards come first."""
    cpython = any(load.row_type != "i" for load in loads)  # Its floats round as the twins' do.
    with ExitStack() as stack:
        virtual = stack.enter_context(virtual_plugs(setup.virtual_boards, cpython))
        ports = locate(setup.port)
        plugs: list[Plug] = [*(SerialPlug(name, ports) for name in ports), *virtual]
        rig = new_rig([stack.enter_context(closing(plug)) for plug in plugs], setup, loads, log)
        rig.connect()
        yield rig
