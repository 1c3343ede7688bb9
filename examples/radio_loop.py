"""A battery sensor's own radio loop around the `serve` agent, for a Pico or an ESP32.

    noma flash --port PORT --library
    mpremote connect PORT cp examples/radio_loop.py :radio_loop.py

Your main.py then calls `radio_loop.run(radio, read_sensor)`. `read_sensor()` returns a packet of at
most 20 bytes. `radio` is your driver. Each of its calls blocks, and leaves the radio asleep:

    wait_beacon(timeout_ms)   return the beacon's 16-bit frame number as soon as it ends, or None
    send(packet, dbm)
    wait_ack(timeout_ms)      return whether the base station acknowledged this device

radio_loop.toml is the same sensor as a scenario, and docs/sensor.md describes both.
"""

import json
import time

import machine

from noma_firmware import Agent

# A frame is a beacon, the slots and the ACKs, with a guard on either side of each. These are the
# airtimes of 2, 20 and 12 bytes on LoRa at SF7 and 125 kHz, rounded up.
BEACON_MS, PACKET_MS, ACK_MS = 31, 57, 42
GUARD_MS = 5
FRAME_MS = 1000
SLOTS = 4
LEVEL_DBM = (0, 6, 13)

PERIOD = 60  # Frames between readings.
QUEUE = 8
RETRY_LIMIT = 7
LONGEST_PAUSE = 300  # Frames between searches for a beacon that is gone.
FRAMES_PER_SAVE = 86_400  # Flash lasts about 100,000 erases, and a power cut costs a day's lessons.

DRIFT_PPM = 100  # For a crystal. An ESP32 that sleeps by its RC oscillator needs some 10,000.
READ_MS = 500  # A reading is taken this long before its frame.
DEEP_SLEEP_MS = 120_000  # A shorter sleep would not repay the boot.
BOOT_MS = 2000

rtc = machine.RTC()
HAS_MEMORY = hasattr(rtc, "memory")  # An ESP32's outlasts deep sleep. A Pico has none.


def now_ms():
    """Deep sleep restarts an ESP32's ticks, and light sleep stops a Pico's time of day."""
    return time.time_ns() // 1_000_000 if HAS_MEMORY else time.ticks_ms()


def signed(difference, bits):
    """Return the difference of two counters that wrap. Ticks have 30 bits."""
    half = 1 << bits - 1
    return (difference + half) % (2 * half) - half


def slot_ms(slot):
    """Return when a slot's packet starts in the frame. The ACKs follow the last slot."""
    return BEACON_MS + 2 * GUARD_MS + slot * (PACKET_MS + 2 * GUARD_MS)


class Sensor:
    # All but the agent that must outlast a deep sleep.
    KEPT = ("frame", "start_ms", "unheard", "unsaved", "to_reading", "pause", "tries")

    def __init__(self, radio, read_sensor):
        self.radio, self.read_sensor = radio, read_sensor
        self.agent = Agent("serve", slots=SLOTS, levels=len(LEVEL_DBM))
        self.frame, self.start_ms = 0, now_ms()  # The agent's coming frame, and when it starts.
        self.unheard = self.unsaved = 0  # Frames since the last beacon, and the last save.
        self.to_reading = self.pause = 0  # Frames to the next reading, and the next search.
        self.queue, self.tries = [], 0
        kept, size = rtc.memory() if HAS_MEMORY else b"", len(self.agent.snapshot())
        if self.agent.restore(kept[:size]):
            numbers, packets = json.loads(kept[size:])
            for name, number in zip(self.KEPT, numbers):
                setattr(self, name, number)
            self.queue = [bytes.fromhex(packet) for packet in packets]
            rtc.memory(b"")  # After a crash it would be stale.
        elif self.agent.load():
            self.agent.queue_changed(0)

    def step(self):
        """Sleep until there is a reading to take or the agent will send, and do that."""
        idle = max(self.agent.may_sleep(), self.pause) if self.queue else PERIOD
        self.skip(max(min(idle, self.to_reading), 0))
        if self.unsaved >= FRAMES_PER_SAVE:
            self.agent.save()
            self.unsaved = 0
        early_ms = GUARD_MS + self.unheard * FRAME_MS * DRIFT_PPM // 1_000_000
        if self.to_reading <= 0:
            self.sleep_until(-early_ms - READ_MS)
            self.to_reading += PERIOD
            self.queue = (self.queue + [self.read_sensor()])[:QUEUE]
            self.agent.queue_changed(len(self.queue))
        else:
            self.sleep_until(-early_ms)
            if self.find_frame():
                self.send()

    def find_frame(self):
        """Set the clock by a beacon. Return whether the agent's coming frame has just begun."""
        number = self.radio.wait_beacon(2 * FRAME_MS + BEACON_MS)
        if number is None:  # That says nothing about the slots, so the agent does not learn.
            self.pause = min(self.unheard + 4, LONGEST_PAUSE)
            return False
        start_ms = now_ms() - BEACON_MS
        late = signed(number - self.frame, 16)
        by_clock = round(signed(start_ms - self.start_ms, 30) / FRAME_MS)
        if abs(late - by_clock) > self.unheard // 8:  # No clock is that bad: one of us restarted.
            late = by_clock
        self.frame, self.start_ms, self.unheard = number - late, start_ms - late * FRAME_MS, -late
        self.skip(max(late, 0))
        return late >= 0

    def send(self):
        agent, acked = self.agent, False
        if agent.choose():
            self.sleep_until(slot_ms(agent.slot))
            self.radio.send(self.queue[0], LEVEL_DBM[agent.level])
            self.sleep_until(slot_ms(SLOTS) - GUARD_MS)
            acked = self.radio.wait_ack(ACK_MS + 2 * GUARD_MS)
            self.tries += 1
        agent.learn(acked)
        self.count(1)
        if acked or self.tries > RETRY_LIMIT:
            self.queue, self.tries = self.queue[1:], 0
            agent.queue_changed(len(self.queue))

    def skip(self, frames):
        self.agent.wait(frames)
        self.count(frames)

    def count(self, frames):
        self.frame += frames
        self.start_ms += frames * FRAME_MS
        self.unheard = min(self.unheard + frames, 1 << 16)
        self.unsaved += frames
        self.to_reading -= frames
        self.pause = max(self.pause - frames, 0)

    def sleep_until(self, offset_ms):
        """Any sleep may end early, so only the clock says when it is over."""
        while (left_ms := signed(self.start_ms + offset_ms - now_ms(), 30)) > 0:
            if HAS_MEMORY and left_ms > DEEP_SLEEP_MS:
                numbers = [getattr(self, name) for name in self.KEPT]
                kept = json.dumps([numbers, [packet.hex() for packet in self.queue]])
                rtc.memory(self.agent.snapshot() + kept.encode())
                machine.deepsleep(left_ms - BOOT_MS)  # It ends in a reset.
            machine.lightsleep(left_ms)


def run(radio, read_sensor):
    sensor = Sensor(radio, read_sensor)
    while True:
        sensor.step()
