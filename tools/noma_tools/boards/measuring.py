"""Measures each agent's flash, RAM and time a step on a flashed board."""

from dataclasses import dataclass

from noma_emulator.agents.file import built_in_names, find_agent
from noma_host.boards import image
from noma_tools.boards.flashing import Flashed
from noma_tools.boards.repl import repl_on

# A Pico's interrupts are masked while timing, because an emulator's USB raises far more of them
# than a real one. An ESP32's watchdog would not allow that.
_MASK = """
import gc, sys, time
from noma_firmware import Agent
disable_irq, enable_irq = int, int
if sys.platform == "rp2":
    from machine import disable_irq, enable_irq
"""
# A device that is ACKed on one action in three, and on that three times in four.
_MEASURE = """
def measure(name, steps=300):
    gc.collect()
    before = gc.mem_alloc()
    agent = Agent(name, seed=1)
    gc.collect()
    held = gc.mem_alloc() - before
    choose, learn = agent.module.choose, agent.module.learn
    state, settings, now = agent.state, agent.settings, time.ticks_us
    total = worst = 0
    for frame in range(200 + steps):
        mask = disable_irq()
        start = now()
        action = choose(state, settings)
        learn(state, settings, 1 if action % 3 == 1 and frame & 3 else 0)
        taken = time.ticks_diff(now(), start)
        enable_irq(mask)
        total += taken if frame >= 200 else 0
        worst = max(worst, taken)
    return 4 * len(state), held, total // steps, worst
"""
# All that the board does for a frame of one ucb device, but for the console's own driver.
_LOOP = """
import io, struct
from noma_firmware import console, wire
from noma_firmware.board import Board
board, line = Board(), wire.new_line()
board.sequence = 0
def serve(requests):
    lines = b""
    for number, (kind, value, digits, data) in enumerate(requests):
        wire.begin(line, kind, board.sequence + 1 + number)
        wire.put(line, value, digits)
        wire.put_bytes(line, data)
        length = wire.finish(line)
        lines += line[wire.TEXT : wire.TEXT + length]
    source, sink = io.BytesIO(lines), io.BytesIO(4096)
    mask = disable_irq()
    start = time.ticks_us()
    console.serve(board, source, sink)
    taken = time.ticks_diff(time.ticks_us(), start)
    enable_irq(mask)
    assert sink.getvalue().count(b"#1d") == len(requests)
    return taken // len(requests)
agent = Agent("ucb", seed=1)
rows = [(wire.WRITE, 4 * at, 5, struct.pack("<i", word)) for at, word in enumerate(agent.state)]
serve([(wire.BYTES, 0, 0, b"ucb"), (wire.AGENT, 0, 4, b"")])
serve([(wire.BYTES, 0, 0, bytes(agent.settings)), (wire.DEVICE, 0, 0, b"")] + rows)
print(serve([(wire.FRAME, 8 + (n > 0) + (n % 3 == 1), 1, b"") for n in range(100)]))
"""


@dataclass(frozen=True)
class Cost:
    """Flash and RAM are for an agent with its helpers. A step is one `choose` and one `learn`."""

    flash_bytes: int
    state_bytes: int
    ram_bytes: int
    step_us: int
    worst_step_us: int


@dataclass(frozen=True)
class Measured:
    flash_bytes: int
    frame_us: int
    """The device loop's time for one ucb device."""
    agents: dict[str, Cost]


def measure(flashed: Flashed) -> Measured:
    agents = {}
    with repl_on(flashed.place) as repl:
        frame_us = repl.run(_MASK + _LOOP)
        for name in built_in_names():
            repl.restart()
            paths = map(image.compiled_path, find_agent(name).sources())
            flash_bytes = sum(flashed.files[path] for path in paths)
            code = f"{_MASK}{_MEASURE}print(measure({image.agent_module(name)!r}))"
            agents[name] = Cost(flash_bytes, *repl.run(code))
    return Measured(sum(flashed.files.values()), frame_us, agents)
