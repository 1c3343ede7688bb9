"""What each device spends, above what it would if it slept through every frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.radio import Radio
from noma_emulator.aloha.scenario import Scenario
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints, Span, entries
from noma_host.jit.stages import Stage


def _pay_for_sends(
    frame: int,
    sent: Ints,
    senders: Indices,
    who: Indices,
    sending: Indices,
    cost_of: Floats,
    spent: Floats,
) -> None:
    for s in range(sent[0]):
        spent[who[senders[s]]] += cost_of[sending[senders[s]]]


def _pay_for_power(
    frame: int,
    span: Span,
    who: Indices,
    account_of: Indices,
    transmit: Floats,
    power_uj: float,
    spent: Floats,
    extras: Floats,
) -> None:
    for e in entries(span):
        spent[who[e]] += power_uj * transmit[e]
        extras[account_of[e]] += power_uj * transmit[e]


def _pay_for_waking(
    frame: int,
    span: Span,
    who: Indices,
    account_of: Indices,
    asked: Flags,
    arrived: Flags,
    wake_uj: float,
    beacon_uj: float,
    awake_until: Counts,
    spent: Floats,
    extras: Floats,
) -> None:
    """A device wakes to take a packet or to choose. To choose, it must hear the beacon."""
    for e in entries(span):
        if asked[e] or arrived[e]:
            cost = wake_uj * (awake_until[who[e]] != frame) + beacon_uj * asked[e]
            awake_until[who[e]] = frame + 1
            spent[who[e]] += cost
            extras[account_of[e]] += cost


class Energy:
    """`spent` is by index. `extras` is by account, and has all but the sends' fixed costs."""

    def __init__(self, scenario: Scenario, awake: Awake, radio: Radio) -> None:
        size, wakes = len(awake.who), bool(scenario.wake_uj or scenario.beacon_uj)
        self.spent, self.extras = np.zeros(size), np.zeros(len(radio.receiver.outcomes))
        self._awake_until = np.full(size * wakes, -1, np.int32)
        send_uj = np.array(scenario.send_uj) + scenario.listen_uj - scenario.sleep_uj
        self.stages = [
            Stage(
                _pay_for_sends,
                sent=radio.receiver.sent,
                senders=radio.receiver.senders,
                who=awake.who,
                sending=radio.sending,
                cost_of=send_uj[radio.receiver.level_of],
                spent=self.spent,
            )
        ]
        books = {
            "span": awake.span,
            "who": awake.who,
            "account_of": awake.account_of,
            "spent": self.spent,
            "extras": self.extras,
        }
        if radio.transmit.size:
            power = {"transmit": radio.transmit, "power_uj": scenario.power_uj}
            self.stages.append(Stage(_pay_for_power, **power, **books))
        if wakes:
            stage = Stage(
                _pay_for_waking,
                **books,
                asked=awake.asked,
                arrived=awake.arrived,
                wake_uj=scenario.wake_uj,
                beacon_uj=scenario.beacon_uj,
                awake_until=self._awake_until,
            )
            self.stages.append(stage)

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame, by their keys in a checkpoint."""
        return {"spent": self.spent, "extras": self.extras, "awake_until": self._awake_until}
