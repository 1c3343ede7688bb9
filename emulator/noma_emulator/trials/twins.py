"""One run of a grant-free trial: a batch whose first devices are the twins of those on boards."""

import time
from typing import IO, Any

from numpy.typing import NDArray

from noma_emulator.agents.file import AgentFile
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch, Sends
from noma_emulator.aloha.frame.format_1 import migrated
from noma_emulator.aloha.result import Result
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.aloha.trace import Trace
from noma_emulator.results.arrays import Arrays
from noma_emulator.trials.rig import Answers, Rig
from noma_emulator.trials.setup import Setup
from noma_firmware import wire
from noma_host.arrays import Flags
from noma_host.boards.remote import MAX_SOURCE_BYTES, Load
from noma_host.errors import InputError

_SENDS_EVERY_S = 0.05


def _hears_its_queue(agent: AgentFile) -> bool:
    return hasattr(agent.module, "queue_changed")


def loads_of(scenario: Scenario, setup: Setup) -> list[Load]:
    if setup.real_time and not scenario.frame_ms:
        raise InputError("real_time needs the length of a frame. Add --set frame_ms=MS.")
    digits = wire.digits_for(scenario.slots * scenario.levels)
    setup.check_fits(scenario.devices, "devices", digits)
    loads: list[Load] = []
    for group in scenario.groups:
        if not (count := min(group.devices, setup.carried - len(loads))):
            break
        agent = group.agent
        if agent.row_type != "i" and len(loads) < len(setup.port) * setup.per_board:
            raise InputError(
                f"{agent.name} has a floating-point row, so it is not fit for a board. Use "
                "--virtual-boards, or rewrite it in fixed point."
            )
        if agent.has_plain_settings:
            raise InputError(
                f"{agent.name} has settings in plain floats, which the wire does not carry. Give "
                "each a scale, or use `noma run`."
            )
        if _hears_its_queue(agent):
            setup.check_fits(scenario.devices, f"devices of {agent.name}", 1 + wire.QUEUE_DIGITS)
        source = agent.board_source
        if source and len(source.encode()) > MAX_SOURCE_BYTES:
            raise InputError(f"{agent.name} is above a board's limit of {MAX_SOURCE_BYTES} bytes")
        settings = agent.settings_row(scenario.slots, scenario.levels, group.settings)
        size = agent.state_words(settings) * (4 if agent.row_type == "i" else 8)
        loads += [Load(agent.name, tuple(settings), size, digits, source, agent.row_type)] * count
    return loads


class Twins:
    def __init__(
        self,
        scenario: Scenario,
        run: int,
        rig: Rig,
        trace: IO[str] | None,
        checkpoint: Arrays | None,
    ) -> None:
        self.batch = batch = Batch(scenario, range(run, run + 1))
        if checkpoint is not None:
            batch.restore(migrated(checkpoint, batch))
        self._trace = Trace(trace, scenario.levels, not checkpoint) if trace else None
        self._sends: Sends | None = None
        self._rig, self._sends_due = rig, 0.0
        self._count = count = rig.setup.carried
        self._outcomes = [0] * count
        self._hears = [_hears_its_queue(batch.fleet_of(device).agent) for device in range(count)]
        rig.row = lambda device: batch.current_row(device).tobytes()

    @property
    def frame(self) -> int:
        return self.batch.frame

    def result(self) -> Result:
        return collect(self.batch)

    def checkpoint(self) -> Arrays:
        return self.batch.checkpoint()

    def shown(self) -> dict[str, Any]:
        return {"batch": self.batch, "sends": self._sends}

    def _exchange(self, orders: list[int], lengths: list[int], stale: list[int]) -> Answers:
        def field(device: int, restored: bool) -> tuple[int, int]:
            digit = orders[device] + (0 if restored else self._outcomes[device])
            if self._hears[device]:
                return digit << 6 * wire.QUEUE_DIGITS | lengths[device], 1 + wire.QUEUE_DIGITS
            return digit, 1

        return self._rig.exchange(wire.FRAME, field, stale)

    def _own(self, values: NDArray[Any]) -> list[int]:
        own: list[int] = self.batch.awake.by_index(values, self._count).tolist()
        return own

    def _with_news(self, digits: list[int], flags: Flags, news: int) -> list[int]:
        """Add a change of its queue to the digit of each device whose agent hears of those."""
        if not any(self._hears):
            return digits
        changed = zip(digits, self._own(flags), self._hears, strict=True)
        return [digit + news * flag * hears for digit, flag, hears in changed]

    def step(self) -> None:
        """Run a frame. Boards are served before the twins choose, when a row is fit to restore."""
        batch, count = self.batch, self._count
        self._rig.log.frame = batch.frame
        batch.open()
        lengths, present = batch.lengths(count).tolist(), batch.population.status[:count].tolist()
        orders = [
            wire.CHOOSE if length else wire.WAIT if there else 0
            for length, there in zip(lengths, present, strict=True)
        ]
        newcomers = batch.newcomers
        stale = newcomers[newcomers < count].tolist() if len(newcomers) else []
        told = self._with_news(orders, batch.awake.arrived, wire.ARRIVED)
        answers = self._exchange(told, lengths, stale)
        batch.choose()
        # The cell takes these actions. They are the boards' own, or else the trial ends here.
        self._rig.compare(answers, self._own(batch.awake.actions), "chose action")
        if missing := self._rig.missing:
            actions = batch.awake.by_index(batch.awake.actions).copy()
            actions[missing] = 0
            batch.act(actions)
        batch.close()
        outcomes = [
            (wire.ACK if ack else wire.NO_ACK) if order == wire.CHOOSE else 0
            for order, ack in zip(orders, self._own(batch.radio.acks), strict=True)
        ]
        self._outcomes = self._with_news(outcomes, batch.awake.departed, wire.DEPARTED)
        if (now := time.monotonic()) > self._sends_due:
            self._sends, self._sends_due = batch.sends(), now + _SENDS_EVERY_S
        if self._trace:
            self._trace.record(batch.frame - 1, batch.sends())

    def finish(self) -> None:
        """Send the last ACKs, and compare all that was learned."""
        self._rig.settle()
        self._exchange([0] * self._count, [0] * self._count, [])
        self._rig.compare_rows()
