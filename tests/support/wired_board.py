"""A board on a pseudo-terminal: desktop MicroPython behind a console and a wire that can misbehave.

Desktop MicroPython has no raw REPL, so the console's states are imitated here. All code that is
sent to the board runs in the real interpreter, in the board's folder.
"""

import os
import select
import signal
import subprocess
import threading
import time
import tty
from contextlib import suppress

import numpy as np

RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
EXECUTOR = """
import sys
names = {"__name__": "__main__"}
while size := sys.stdin.readline():
    try:
        exec(sys.stdin.buffer.read(int(size)), names)
        print("\\4", end="")
    except Exception as error:
        print("\\4", end="")
        sys.print_exception(error, sys.stdout)
    print("\\4>", end="")
"""


def unchanged(line):
    return [line]


class WiredBoard:
    """`down` and `up` turn each line into the pieces that arrive. `typed` may change REPL code."""

    def __init__(self, micropython, folder, port, options=()):
        self.command, self.folder, self.port = [micropython, *options], folder, str(port)
        self.down = self.up = unchanged
        self.typed = lambda code: code
        self.boot_log = b""
        self.boot_py = lambda: None  # It runs at each soft reset.
        self.received, self.requests, self.replies = b"", [], []
        self.process = self.master = self.thread = None

    def plug(self, port=None):
        self.port = str(port or self.port)
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        os.set_blocking(self.master, False)
        self.reboot()
        os.symlink(os.ttyname(self.slave), self.port)
        self.plugged = True
        self.thread = threading.Thread(target=self._carry, daemon=True)
        self.thread.start()
        return self

    def unplug(self):
        if self.master is None:
            return
        self.plugged = False
        self.thread.join()
        self._start(None)
        os.unlink(self.port)
        os.close(self.master)
        os.close(self.slave)
        self.master = None

    def _start(self, arguments):
        if self.process:
            with self.process:
                self.process.kill()
        pipe = subprocess.PIPE
        self.process = arguments and subprocess.Popen(
            [*self.command, *arguments],
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            cwd=self.folder,
        )
        self._line = self._output = b""

    def reboot(self):
        self.state = "main"
        self.say(self.boot_log)
        self._start(["main.py"])

    def say(self, data):
        with suppress(BlockingIOError):
            os.write(self.master, data)

    def _feed(self, data):
        with suppress(BrokenPipeError):
            self.process.stdin.write(data)

    def _carry(self):
        while self.plugged:
            outputs = [self.process.stdout] if self.process else []
            ready = select.select([self.master, *outputs], [], [], 0.01)[0]
            if self.master in ready:
                self.received += (data := os.read(self.master, 4096))
                for byte in data:
                    getattr(self, f"_in_{self.state}")(bytes([byte]))
            elif ready:
                self._hear(self.process.stdout.read(4096))

    def _hear(self, data):
        if not data:
            self._prompt()
        elif self.state != "main":
            self.say(data)
        else:
            *lines, self._output = (self._output + data).split(b"\n")
            for line in lines:
                self.replies.append(line + b"\n")
                self.say(b"".join(self.up(line + b"\n")))

    def _prompt(self):
        self.state = "friendly"
        self._start(None)
        self.say(b"\r\nMicroPython\r\n>>> ")

    def _interrupt(self):
        self.process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5)
            self.say(self.process.stdout.read())
            self._prompt()

    def _in_main(self, byte):
        if byte == b"\x03":
            return self._interrupt()
        self._line += byte
        if byte == b"\n":
            line, self._line = self._line, b""
            self.requests.append(line)
            data = b"".join(self.down(line))
            self._interrupt() if b"\x03" in data else self._feed(data)

    def _in_friendly(self, byte):
        if byte == b"\x01":
            self.state = "raw"
            self._start(["-c", EXECUTOR])
            self.say(RAW_BANNER)
        elif byte == b"\x04":
            self.reboot()  # First, because a starting process briefly shares the host's port lock.
            self.say(b"MPY: soft reboot\r\n")
            self.boot_py()
        else:
            self.say(b"\r\n>>> " if byte in b"\r\x02\x03" else byte.strip(b"\n"))

    def _in_raw(self, byte):
        self._line += byte
        if self._line.endswith(b"\x05A\x01"):
            self.state, self._line = "paste", b""
            self.say(b"R\x01\xff\x7f")
        elif byte == b"\x01":
            self.say(RAW_BANNER)
        elif byte == b"\x02":
            self._prompt()
        elif byte == b"\x04":
            self._start(["-c", EXECUTOR])
            self.say(b"OK\r\nMPY: soft reboot\r\n")
            self.boot_py()
            self.say(RAW_BANNER)

    def _in_paste(self, byte):
        if byte != b"\x04":
            self._line += byte
            return
        self.state, code, self._line = "raw", self._line, b""
        self.say(b"\x04")
        code = self.typed(code)
        self._feed(b"%d\n%s" % (len(code), code))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_frame(line):
    return line.lstrip(b"\r")[2:3] in (b"F", b"G")


def at_frame(number, action):
    """Return a wire that calls `action` in place of passing on that frame's first request."""
    seen = []

    def wire(line):
        if is_frame(line) and line.lstrip(b"\r") not in seen:
            seen.append(line.lstrip(b"\r"))
            if len(seen) == number + 1:
                return action(line) or []
        return [line]

    return wire


def ctrl_c_at(number):
    """Return a wire at whose frame the user presses Ctrl-C."""
    return at_frame(number, lambda line: signal.raise_signal(signal.SIGINT) or [line])


def hostile(random, rate):
    """Return a wire that corrupts, drops, doubles, delays and replays messages, and adds junk."""
    history, held = [], []

    def wire(line):
        history.append(line)
        late, held[:] = held[:], []
        if random.random() > rate:
            return [line, *late]
        at = random.randrange(len(line))
        junk = bytes(random.randrange(4, 256) for _ in range(random.randrange(1, 90)))
        faults = [
            [],
            [line, line],
            [line[:at], junk[:1], line[at + 1 :]],
            [line[:at], line[at + 1 :]],
            [line[:at]],
            [junk, line],
            [random.choice(history), line, random.choice(history)],
            None,
        ]
        if (pieces := random.choice(faults)) is None:
            held.append(line)
        return [*(pieces or []), *late]

    return wire


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same(result, expected):
    """Every array of two results is equal, bit for bit. Times are left out."""
    assert result.frames == expected.frames
    for name, value in vars(expected).items():
        if hasattr(value, "dtype") and name not in ("decision_us", "training_seconds"):
            np.testing.assert_array_equal(getattr(result, name), value, name)
