"""A board for examples/radio_loop.py: its `time`, its `machine` and its radio. Plain MicroPython.

It takes nothing from the example or its scenario. `now` is true time in ms, and frame n starts at
1000 n. The currents are those of the ESP32-C3's and the SX1276's data sheets.
"""

from math import ceil

FRAME_MS, FIRST_SLOT_MS, SLOT_MS, ACKS_AT_MS = 1000, 36, 67, 309
WAKE_MS, BOOT_MS = 2, 500  # Assumed.
VOLTS, AWAKE_MA = 3.3, 23
MA = {"awake": AWAKE_MA, "light": 0.13, "deep": 0.005, "listen": AWAKE_MA + 11.5}
MA.update({0: AWAKE_MA + 20, 6: AWAKE_MA + 20, 13: AWAKE_MA + 29})  # Sending, by dBm.


def airtime_ms(size, sf=7, khz=125):
    """Semtech's formula (SX1276 data sheet): 8 preamble symbols, a header, a CRC, and rate 4/5."""
    blocks = max(ceil((8 * size - 4 * sf + 28 + 16) / (4 * sf)), 0)
    return (8 + 4.25 + 8 + 5 * blocks) * 2**sf / khz


class Over(Exception):
    pass


class Reset(Exception):
    pass


class Board:
    """Tests change the class's attributes by keyword."""

    chip = "esp32"
    now = -250
    ppm = 0  # How fast its clock is.
    first_tick = 0
    read_ms = 0
    reset_at = None

    def __init__(self, frames, **changes):
        self.end_ms = frames * FRAME_MS
        for name, value in changes.items():
            setattr(self, name, value)
        self.spent_ms = dict.fromkeys(MA, 0)
        self.readings, self.sends, self.acked, self.saves = [], [], [], []
        self.kept, self.boots = b"", 0

    def beacon(self, frame):
        """Return the number in this frame's beacon, or None."""
        return frame % 65536

    def is_acked(self, frame, slot, dbm):
        return True

    def slept_ms(self, ms):
        return ms

    def play(self, load_example):
        """Boot the example, and again after each reset, until the time is over."""
        while True:
            self.boots += 1
            self.boot_ms = self.now
            try:
                load_example().run(self, self.read_sensor)
            except Reset:
                self.spent_ms["awake"] += BOOT_MS
                self.now += BOOT_MS
            except Over:
                return self

    def spend(self, state, ms):
        self.spent_ms[state] += min(ms, max(self.end_ms - self.now, 0))
        self.now += ms
        if self.now >= self.end_ms:
            raise Over
        if self.reset_at is not None and self.now >= self.reset_at:
            self.reset_at = None
            raise Reset

    def energy_uj(self):
        return VOLTS * sum(MA[state] * self.spent_ms[state] for state in MA)

    def read_sensor(self):
        self.readings.append(self.now)
        self.spend("awake", self.read_ms)
        return f"{len(self.readings) - 1:020}".encode()

    # time

    def ticks_ms(self):
        return (self.first_tick + int((self.now - self.boot_ms) * (1 + self.ppm / 1e6))) % 2**30

    def time_ns(self):
        assert self.chip == "esp32", "a Pico's stands still in light sleep"
        return int((8e11 + self.now * (1 + self.ppm / 1e6)) * 1000) * 1000

    # machine

    def RTC(self):
        return self if self.chip == "esp32" else object()

    def memory(self, data=None):
        if data is not None:
            assert len(data) <= 2048
            self.kept = data
        return self.kept

    def lightsleep(self, ms):
        self.spend("light", self.slept_ms(ms) / (1 + self.ppm / 1e6))
        self.spend("awake", WAKE_MS)

    def deepsleep(self, ms):
        self.spend("deep", self.slept_ms(ms) / (1 + self.ppm / 1e6))
        raise Reset

    # The radio hears only what it listens to from start to end.

    def wait_beacon(self, timeout_ms):
        frame = ceil(self.now / FRAME_MS)
        while (ms := frame * FRAME_MS + airtime_ms(2) - self.now) <= timeout_ms:
            if self.beacon(frame) is not None:
                self.spend("listen", ms)
                return self.beacon(frame)
            frame += 1
        return self.spend("listen", timeout_ms)

    def send(self, packet, dbm):
        frame, offset_ms = divmod(self.now, FRAME_MS)
        slot, into_ms = divmod(offset_ms - FIRST_SLOT_MS, SLOT_MS)
        assert 0 <= slot < 4, "outside the slots"
        assert into_ms + airtime_ms(len(packet)) <= SLOT_MS, "over its slot's end"
        self.sends.append((int(frame), int(slot), dbm, int(packet.decode())))
        self.spend(dbm, airtime_ms(len(packet)))

    def wait_ack(self, timeout_ms):
        frame, slot, dbm, reading = self.sends[-1]
        until_ms = frame * FRAME_MS + ACKS_AT_MS - self.now
        assert 0 <= until_ms <= timeout_ms - airtime_ms(12), "not listening for the ACKs"
        self.spend("listen", until_ms + airtime_ms(12))
        if is_acked := self.is_acked(frame, slot, dbm):
            self.acked.append(reading)
        return is_acked
