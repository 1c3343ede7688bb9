"""A battery sensor's own radio loop around an agent, for a Pico or an ESP32.

    noma flash --port PORT --library
    mpremote connect PORT cp examples/radio_loop.py :radio_loop.py

Your main.py then calls `radio_loop.run(radio, read_sensor)`. `radio` is your driver, with:

    wait_beacon(timeout_ms)   the `ticks_ms` at which a frame began, or None
    send(packet, dbm)
    wait_ack(timeout_ms)      whether the base station acknowledged this device

A frame is a beacon, the slots, and then the ACKs.
"""

import time

import machine

from noma_firmware import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SLOTS = 4
BEACON_MS = 20
SLOT_MS = 50
ACK_MS = 30
FRAME_MS = BEACON_MS + SLOTS * SLOT_MS + ACK_MS

# The levels' shares of power are 0.04, 0.16 and 0.8: 13 dB and 7 dB below the top one, and that.
LEVEL_DBM = (1, 7, 14)

MOST_FRAMES = 40  # Then a reading is given up.
SLEEP_MS = 60_000

# Flash lasts about 100,000 erases. A save at every waking would reach that in ten weeks, and one a
# day in 270 years. A power cut costs at most that day's learning.
WAKINGS_PER_SAVE = 1440


def sleep_until(start_ms: int, offset_ms: int) -> None:
    time.sleep_ms(max(0, offset_ms - time.ticks_diff(time.ticks_ms(), start_ms)))


def deliver(agent: Agent, radio: "Any", packet: bytes) -> bool:
    """Try frame after frame. Return whether the packet got through."""
    for _ in range(MOST_FRAMES):
        start_ms = radio.wait_beacon(2 * FRAME_MS)
        if start_ms is None:  # A base station that is off says nothing about the slots.
            return False
        acked = False
        if agent.choose():
            sleep_until(start_ms, BEACON_MS + agent.slot * SLOT_MS)
            radio.send(packet, LEVEL_DBM[agent.level])
            sleep_until(start_ms, FRAME_MS - ACK_MS)
            acked = radio.wait_ack(ACK_MS)
        agent.learn(acked)
        if acked:
            return True
    return False


def run(radio: "Any", read_sensor: "Any") -> None:
    """Send a reading each minute, and sleep in between.

    An ESP32's deep sleep ends in a reset, which the RTC's memory outlasts. A Pico has no such
    memory, so it sleeps lightly, which keeps its RAM.
    """
    agent = Agent("hold", slots=SLOTS, levels=len(LEVEL_DBM))
    rtc = machine.RTC()
    kept = rtc.memory() if hasattr(rtc, "memory") else b""
    wakings = 0
    if agent.restore(kept[2:]):
        wakings = int.from_bytes(kept[:2], "little")
    else:  # The power was off.
        agent.load()
    while True:
        deliver(agent, radio, read_sensor())
        for _ in range(SLEEP_MS // FRAME_MS):
            agent.wait()
        wakings = (wakings + 1) % WAKINGS_PER_SAVE
        if not wakings:
            agent.save()
        if hasattr(rtc, "memory"):
            rtc.memory(wakings.to_bytes(2, "little") + agent.snapshot())
            machine.deepsleep(SLEEP_MS)
        machine.lightsleep(SLEEP_MS)
