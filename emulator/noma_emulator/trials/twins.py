"""One run of a grant-free trial: a batch whose first devices are the twins of those on boards."""

from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.frame.population import ABSENT, READY, WAITING
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.trials.rig import Answers, Rig
from noma_emulator.trials.setup import Setup
from noma_firmware import wire
from noma_host.boards.remote import MAX_SOURCE_BYTES, Load
from noma_host.errors import InputError

_ORDERS = {ABSENT: 0, WAITING: wire.WAIT, READY: wire.CHOOSE}


def loads_of(scenario: Scenario, setup: Setup) -> list[Load]:
    """Return what the boards need for each device that they carry, or refuse the trial."""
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
        source = agent.board_source
        if source and len(source.encode()) > MAX_SOURCE_BYTES:
            raise InputError(f"{agent.name} is above a board's limit of {MAX_SOURCE_BYTES} bytes")
        settings = agent.settings_row(scenario.slots, scenario.levels, group.settings)
        size = agent.state_words(settings) * (4 if agent.row_type == "i" else 8)
        loads += [Load(agent.name, tuple(settings), size, digits, source, agent.row_type)] * count
    return loads


class Twins:
    def __init__(self, batch: Batch, rig: Rig) -> None:
        self.batch, self._rig = batch, rig
        self._count = rig.setup.carried
        self._outcomes = [0] * self._count
        rig.row = lambda device: batch.row(device).tobytes()

    def _exchange(self, orders: list[int], stale: list[int]) -> Answers:
        def field(device: int, restored: bool) -> tuple[int, int]:
            return orders[device] + (0 if restored else self._outcomes[device]), 1

        return self._rig.exchange(wire.FRAME, field, stale)

    def step(self) -> None:
        """Run a frame. Boards are served before the twins choose, when a row is fit to restore."""
        batch, count = self.batch, self._count
        self._rig.log.frame = batch.frame
        batch.open()
        orders = [_ORDERS[status] for status in batch.status[:count].tolist()]
        newcomers = batch.newcomers
        stale = newcomers[newcomers < count].tolist() if len(newcomers) else []
        answers = self._exchange(orders, stale)
        batch.choose()
        # The cell takes these actions. They are the boards' own, or else the trial ends here.
        self._rig.compare(answers, batch.actions[:count].tolist(), "chose action")
        batch.close()
        self._outcomes = [
            (wire.ACK if ack else wire.NO_ACK) if order == wire.CHOOSE else 0
            for order, ack in zip(orders, batch.acks[:count].tolist(), strict=True)
        ]

    def finish(self) -> None:
        """Send the last ACKs, and compare all that was learned."""
        self._exchange([0] * self._count, [])
        self._rig.compare_rows()
