"""A rig that keeps the frame clock, and does not wait for a board.

A device whose answer is not in when its frame ends sends nothing in that frame. Its agent has still
chosen, on the board and in the twin, and both learn that no ACK came. A board that is behind works
through the frames that it missed, in order, and each is compared with the twins as usual. One that
has rebooted, or is so far behind that restoring it is quicker, skips to its twins' rows of now.

The clock starts after a run's first frame, in which the boards get their rows.
"""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from noma_emulator.trials.clock import Clock
from noma_emulator.trials.faults import HOST_LATE, FaultLog
from noma_emulator.trials.rig import Answers, Board, Field, Rig
from noma_emulator.trials.setup import Setup
from noma_host.boards.link import Talk
from noma_host.boards.ports import Plug
from noma_host.boards.remote import Load
from noma_host.errors import NomaError

_POLL_S = 0.0002
_TIME_TO_DRAW_S = 0.1


@dataclass
class _Step:
    """One frame for one board."""

    frame: int
    kind: int
    fields: list[tuple[int, int]]
    rows: dict[int, bytes]
    """Those to restore first, by their place on the board."""
    twins: Sequence[int] = ()


class RealTimeRig(Rig):
    def __init__(
        self,
        plugs: Sequence[Plug],
        setup: Setup,
        loads: Sequence[Load],
        log: FaultLog,
        frame_ms: float,
    ) -> None:
        super().__init__(plugs, setup, loads, log)
        self._frames = Clock(frame_ms / 1000)
        self._backlogs: dict[Board, deque[_Step]] = defaultdict(deque)
        """A board is working on the first of its own."""
        self._posted: list[_Step] = []
        self._answered: list[tuple[Board, _Step, list[int]]] = []
        self._late: list[Board] = []
        self._is_timed, self._verb = False, ""

    def _work(self, board: Board) -> Talk[None]:
        remote, backlog = board.remote, self._backlogs[board]
        if not remote.is_set_up:
            backlog.clear()
            yield from remote.set_up()
        while backlog:
            step = backlog[0]
            values = yield from remote.step(step.kind, step.fields, step.rows)
            self._answered.append((board, backlog.popleft(), values))
            board.count_round_trip()

    def _post(self, board: Board, kind: int, field: Field, stale: Collection[int]) -> None:
        remote, backlog = board.remote, self._backlogs[board]
        if remote.is_set_up:
            # Twice, since more frames pile up while it is being restored.
            is_far_behind = len(backlog) > 2 * remote.requests_to_restore
            anew = is_far_behind or not (backlog or remote.is_current)
            while anew and len(backlog) > 1:
                backlog.pop()
            own = list(enumerate(board.devices))
            rows = {at: self.row(device) for at, device in own if anew or device in stale}
            fields = [field(device, at in rows) for at, device in own]
            backlog.append(step := _Step(self.log.frame, kind, fields, rows))
            self._posted.append(step)
        if not board.link.talk:
            board.start(partial(self._work, board))

    def _listen(self, boards: Sequence[Board]) -> None:
        """Serve the boards until all have answered, or once more after the frame has ended."""
        links = [board.link for board in boards]
        while busy := [link for link in links if link.talk and not self._is_silent(link)]:
            left_s = self._frames.left_s()
            came = [link.step(wait=False) for link in busy]
            if left_s <= 0:
                return
            if left_s > _TIME_TO_DRAW_S:
                self.pulse()
            if not any(came):
                time.sleep(_POLL_S)

    def exchange(self, kind: int, field: Field, stale: Collection[int] = ()) -> Answers:
        """Begin a frame when it is due. The answers are kept for `compare`."""
        if not self._is_timed:
            return super().exchange(kind, field, stale)
        if not self._frames.tick(self._is_stopped):
            self.log.add("host", HOST_LATE)
        boards = self._present()
        for board in boards:
            self._post(board, kind, field, stale)
        self._listen(boards)
        for board in boards:
            if not board.link.talk or self._is_silent(board.link):
                self._has_answered(board)
        frame = self.log.frame
        on_time = {board for board, step, _ in self._answered if step.frame == frame}
        self._late = [board for board in boards if not board.is_lost and board not in on_time]
        self.missing = [device for board in self._late for device in board.devices]
        return []

    def _lose(self, board: Board, error: NomaError) -> None:
        self._backlogs[board].clear()
        super()._lose(board, error)

    def _compare_answered(self) -> None:
        now = self.log.frame
        for board, step, values in self._answered:
            self.log.frame = step.frame
            self._compare(board, values, step.twins, self._verb)
        self.log.frame, self._answered = now, []

    def compare(self, answers: Answers, twins: Sequence[int], verb: str) -> None:
        for step in self._posted:
            step.twins = twins
        for board in self._late:
            board.tally["late_frames"] += 1
        self._posted, self._late, self._verb, self._is_timed = [], [], verb, True
        self._compare_answered()
        super().compare(answers, twins, verb)

    def settle(self) -> None:
        """Stop the clock, and wait for the boards that are behind."""
        self._is_timed = self._frames.is_running = False
        self.missing = []
        behind = [board for board in self._boards if board.link.talk and not board.is_lost]
        self._serve(behind)
        for board in behind:
            self._has_answered(board)
        self._compare_answered()

    def pace_notes(self) -> list[str]:
        frame, notes = f"{1000 * self._frames.period_s:g} ms", []
        if late := sum(board.tally["late_frames"] for board in self._boards):
            notes.append(
                f"The boards missed {late:,} frame{'s' * (late > 1)} of {frame} in all. Their "
                "devices sent nothing in those, so the result may differ from a plain run's."
            )
        if late := self.log.count(HOST_LATE):
            notes.append(
                f"The host could not keep up in {late:,} of the frames of {frame}. The clock "
                "waited for it, and no board was counted late for that."
            )
        return notes
