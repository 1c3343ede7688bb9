"""Print the manual's table of each agent's flash, RAM and time a step on a board.

    python scripts/measure_board.py PORT

This flashes the board twice, as bytecode and then as native code. It keeps the user's main.py.
"""

import sys

from noma_emulator.agents.file import built_in_names, find_agent
from noma_host.boards import image
from noma_tools.boards.flashing import flash
from noma_tools.boards.repl import repl_on

# A device that is ACKed on one action in three, and on that three times in four. Interrupts are
# masked while timing, because an emulator's USB raises far more of them than a real one.
_MEASURE = """
import gc, machine, time
from noma_firmware import Agent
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
        mask = machine.disable_irq()
        start = now()
        action = choose(state, settings)
        learn(state, settings, 1 if action % 3 == 1 and frame & 3 else 0)
        taken = time.ticks_diff(now(), start)
        machine.enable_irq(mask)
        total += taken if frame >= 200 else 0
        worst = max(worst, taken)
    return 4 * len(state), held, total // steps, worst
"""
# All that the board does for a frame of one ucb device, but for the console's own driver.
_LOOP = """
import io, machine, struct, time
from noma_firmware import console, wire
from noma_firmware.board import Board
board, encoder = Board(), wire.Encoder()
board.sequence = 0
def serve(requests):
    lines = b""
    for number, (kind, value, digits, data) in enumerate(requests):
        encoder.begin(kind, board.sequence + 1 + number)
        encoder.put(value, digits)
        encoder.put_bytes(data)
        lines += bytes(encoder.finish())
    source, sink = io.BytesIO(lines), io.BytesIO(4096)
    mask = machine.disable_irq()
    start = time.ticks_us()
    console.serve(board, source, sink)
    taken = time.ticks_diff(time.ticks_us(), start)
    machine.enable_irq(mask)
    assert sink.getvalue().count(b"#1d") == len(requests)
    return taken // len(requests)
from noma_firmware import Agent
agent = Agent("ucb", seed=1)
rows = [(wire.WRITE, 4 * at, 5, struct.pack("<i", word)) for at, word in enumerate(agent.state)]
serve([(wire.BYTES, 0, 0, b"ucb"), (wire.AGENT, 0, 4, b"")])
serve([(wire.BYTES, 0, 0, bytes(agent.settings)), (wire.DEVICE, 0, 0, b"")] + rows)
print(serve([(wire.FRAME, 8 + (n > 0) + (n % 3 == 1), 1, b"") for n in range(100)]))
"""


def measured(port: str, bytecode: bool) -> dict[str, tuple[int, ...]]:
    """Return each agent's bytes of flash, state and RAM, and its mean and worst step in µs."""
    flashed = flash(port, library=True, bytecode=bytecode)
    if not bytecode and not flashed.native:
        sys.exit(flashed.note or "this board cannot run native code")
    size = sum(flashed.files.values())
    kind = flashed.native or "bytecode"
    sys.stdout.write(f"{flashed.machine}, MicroPython {flashed.micropython}: {size} B as {kind}\n")
    rows = {}
    with repl_on(port) as repl:
        for name in built_in_names():
            repl.restart()
            flash_bytes = sum(flashed.files[p[:-2] + "mpy"] for p in find_agent(name).sources())
            module = image.agent_module(name)
            rows[name] = flash_bytes, *repl.run(f"{_MEASURE}print(measure({module!r}))")
        repl.restart()
        sys.stdout.write(f"a whole frame of ucb in the device loop: {repl.run(_LOOP)} µs\n")
    return rows


def main(port: str) -> None:
    plain, native = measured(port, True), measured(port, False)
    lines = [
        "| agent | state, B | flash, B | RAM, B | step, µs | worst step, µs |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, row in native.items():
        pairs = [f"{row[i]:,} ({plain[name][i]:,})" for i in (0, 2, 3, 4)]
        lines.append(f"| `{name}` | {row[1]:,} | {' | '.join(pairs)} |")
    sys.stdout.write("Native code, with bytecode in brackets:\n" + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
