"""A cell as the manual describes it, in plain Python: every device is visited in every frame.

Only the random draws and the agents' library are shared with the emulator.
"""

from array import array
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from noma_emulator.aloha.frame.batch import Batch
from noma_firmware import Agent
from noma_host import draws
from tests.support.float_model import meets_both_conditions, passes_strongest_first


@dataclass
class Plain:
    agent: Agent
    queue: list = field(default_factory=list)
    tries: int = 0
    done: bool = False
    freshest: int = 0
    awake_in: int | None = None
    counts: Counter = field(default_factory=Counter)


def periodic_arrivals(key, period, jitter, frames):
    """Return the packets that come in each frame."""
    phase = int(draws.uniform(key, 0, draws.PHASE)[0] * period)
    ticks = range(-2, frames // period + 3)
    strays = (int(draws.uniform(key, t + 2, draws.JITTER)[0] * (2 * jitter + 1)) for t in ticks)
    return Counter(phase + t * period + s - jitter for t, s in zip(ticks, strays, strict=True))


def play(scenario):
    """Return each device's counts, and the delays, for one group with periodic traffic."""
    cell, [group], start = scenario, scenario.groups, Batch(scenario, agents=False)
    start.open()
    keys, means = start.population.keys, start.population.mean_gains
    devices, delays = [], []
    for words in np.transpose(draws.generator_words(keys)).tolist():
        agent = Agent(group.agent.module, cell.slots, cell.levels, **group.settings)
        agent.state = array("i", words + [0] * (len(agent.state) - 2))
        agent.module.reset(agent.state, agent.settings)
        devices.append(Plain(agent))
    arrivals = [
        periodic_arrivals(k, group.period, group.jitter, cell.frames) for k in keys[:, None]
    ]
    rule = meets_both_conditions if cell.receiver == "levels" else passes_strongest_first
    inverts, deadline = cell.power_control == "inversion", group.deadline or cell.frames + 1

    for frame in range(cell.frames):
        counted, choices, asked = frame >= cell.warmup, [], []
        gains = means * draws.exponential(keys, frame, draws.FADE)
        heard = draws.uniform(keys, frame, draws.ACK_LOSS) >= cell.ack_loss
        for device, packets, gain in zip(devices, arrivals, gains, strict=True):
            agent, counts = device.agent, device.counts
            for _ in range(packets[frame]):
                counts["offered"] += counted
                counts["judged"] += counted and frame + deadline <= cell.frames
                counts["dropped_queue_full"] += counted and len(device.queue) == group.queue
                device.queue = [*device.queue, frame][: group.queue]
            if packets[frame]:
                agent.queue_changed(len(device.queue))
            asked.append(bool(device.queue) and not agent.may_sleep())
            sends = asked[-1] and agent.choose()
            power = cell.powers[agent.level] / gain if sends and inverts else 0
            sends = sends and power <= cell.power_limit
            choices.append((agent.slot, agent.level) if sends else None)
            spent = cell.sleep_uj + cell.beacon_uj * asked[-1]
            if sends:
                spent += cell.send_uj[agent.level] + cell.listen_uj - cell.sleep_uj
                spent += cell.power_uj * power
            if asked[-1] or packets[frame]:
                spent += cell.wake_uj * (device.awake_in != frame - 1)
                device.awake_in = frame
            counts["energy_uj"] += spent * counted

        received = np.ones(len(gains)) if inverts else gains
        for n, device in enumerate(devices):
            agent, counts = device.agent, device.counts
            decoded = bool(choices[n]) and rule(n, choices, received, cell.powers)
            agent.learn(decoded and heard[n]) if asked[n] else agent.wait()
            if choices[n]:
                birth, device.tries = device.queue[0], device.tries + 1
                if decoded and not device.done:
                    device.done, device.freshest = True, birth
                    if birth >= cell.warmup:
                        delays.append(frame + 1 - birth)
                        counts["delivered"] += 1
                        counts["on_time"] += delays[-1] <= deadline <= cell.frames - birth
                if (decoded and heard[n]) or device.tries - 1 == group.retry_limit:
                    counts["dropped_retry_limit"] += birth >= cell.warmup and not device.done
                    device.queue, device.tries, device.done = device.queue[1:], 0, False
                    agent.queue_changed(len(device.queue))
            counts["age"] += (frame + 1 - device.freshest) * counted
    return [device.counts for device in devices], delays
