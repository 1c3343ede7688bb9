"""The flashed files under MicroPython: memory, saving and the package."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from noma_emulator.agents.file import built_in_names
from noma_firmware import Agent
from noma_host.boards import image
from noma_host.boards.remote import identify
from noma_tools.boards.flashing import flash_folder

pytest_plugins = ["tests.support.board_fixtures"]

ROOT = Path(__file__).parents[2]

# Sets a board up through its codec, and then serves frames, a repeat and junk with the heap locked.
LOCKED = """
import io, micropython, struct, sys
from noma_firmware import Agent, console, wire
from noma_firmware.board import Board
board, out, sequence = Board(), wire.new_line(), 0
board.sequence = 0
def line(kind, *fields, data=b""):
    global sequence
    sequence += 1
    wire.begin(out, kind, sequence)
    for field in fields:
        wire.put(out, *field)
    wire.put_bytes(out, data)
    length = wire.finish(out)
    return bytes(out[wire.TEXT : wire.TEXT + length])
name = sys.argv[1]
if name == "granted":
    setup = line(wire.BYTES, data=struct.pack("<ii", 20, 100)) + line(wire.PACKETS)
    setup += line(wire.WRITE, (0, 1), (0, 4), data=b"123")
    frames = [line(wire.GRANT, (n % 2 << 23 | 999 << 13 | 4096, 4)) for n in range(300)]
else:
    agent = Agent(name, seed=1)
    setup = line(wire.BYTES, data=name.encode()) + line(wire.AGENT, (0, 4))
    for word in agent.settings:
        setup += line(wire.BYTES, data=struct.pack("<i", word))
    setup += line(wire.DEVICE)
    for at, word in enumerate(agent.state):
        setup += line(wire.WRITE, (0, 1), (4 * at, 4), data=struct.pack("<i", word))
    orders = [40] + [9, 26, 42, 6, 40, 9] * 50
    queue = [(2, wire.QUEUE_DIGITS)] * hasattr(agent.module, "queue_changed")
    frames = [line(wire.FRAME, (each, 1), *queue) for each in orders[:300]]
console.serve(board, io.BytesIO(setup), io.BytesIO())
class Source:
    data = b"AT\\r#junk\\n".join(frames) + frames[-1] + frames[0]
    def __init__(self): self.at = 0
    def readinto(self, part):
        if not self.at:
            micropython.heap_lock()
        if self.at == len(self.data):
            return micropython.heap_unlock()
        for at in range(len(part)):
            part[at] = self.data[self.at]
            self.at += 1
        return len(part)
console.serve(board, Source(), sys.stdout.buffer)
print(*sorted(n.split(".")[-1] for n in sys.modules if n.startswith("noma_firmware.agents.")))
"""


def run_in(folder, micropython, code, *arguments):
    command = [micropython, "-c", code, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def native(micropython, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    number = run_in(folder, micropython, "import sys; print(sys.implementation._mpy >> 10 & 15)")
    if not (architecture := image.ARCHITECTURES[int(number)]):
        pytest.skip("this MicroPython runs no native code")
    flash_folder(folder, architecture=architecture)
    return folder


@pytest.mark.parametrize("code", ["flashed", "native"])
@pytest.mark.parametrize("name", [*map(image.agent_module, built_in_names()), "granted"])
def test_a_frame_allocates_nothing_and_only_the_chosen_agent_is_imported(
    micropython, request, code, name
):
    folder = request.getfixturevalue(code)
    *replies, imported = run_in(folder, micropython, LOCKED, name).splitlines()
    assert [reply[2] for reply in replies] == ["d"] * 301 + ["o"]
    assert replies[-2] == replies[-3]
    expected = {"granted": [], "gradient_eps": ["gradient", name]}.get(name, [name])
    assert imported.split() == expected


LONG_LIFE = """
from binascii import crc32
from noma_firmware import Agent
for slots, levels in (1, 1), (4, 3), (7, 5):
    agent, trail = Agent(NAME, slots, levels, seed=slots), 0
    for frame in range(6000):
        if frame % 17 == 3:
            agent.wait()
            continue
        agent.choose()
        agent.learn((agent.action + frame // 500) % 3 < 1 + (trail % 9 == 0) - (frame > 4500))
        trail = (31 * trail + agent.action) % 1000003
    print(trail, crc32(agent.state))
"""


@pytest.mark.parametrize("name", built_in_names())
def test_native_code_chooses_and_learns_as_the_source_does(micropython, native, capsys, name):
    code = LONG_LIFE.replace("NAME", repr(name))
    exec(code, {})
    assert run_in(native, micropython, code) == capsys.readouterr().out


def test_all_that_is_flashed_fits_in_28_kb(flashed):
    files = [path for path in flashed.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 28_000
    assert [path.name for path in files if path.suffix == ".py"] == ["main.py"]


def test_ucb_keeps_at_most_256_bytes_in_the_paper_s_cell():
    assert len(Agent("ucb", slots=4).state.tobytes()) <= 256


def test_the_mip_package_lists_every_module():
    package = json.loads((ROOT / "firmware" / "package.json").read_text())
    modules = (ROOT / "firmware").glob("noma_firmware/**/*.py")
    paths = [path.relative_to(ROOT / "firmware").as_posix() for path in modules]
    paths.remove("noma_firmware/draft.py")
    assert sorted(package["urls"]) == sorted([path, path] for path in paths)


def test_a_board_outlasts_its_hosts(micropython, flashed):
    board_end, host_end = os.openpty()
    port = os.ttyname(host_end)
    os.close(host_end)  # Now, and between the hosts, the board's reads fail.
    streams = {"stdin": board_end, "stdout": board_end}
    with subprocess.Popen([micropython, "main.py"], cwd=flashed, **streams) as process:
        try:
            assert [identify(port).build for _ in range(3)] == [image.build_number()] * 3
        finally:
            process.kill()
            os.close(board_end)


# An ESP32 whose clock moves 1 ms at each look. Bytes come after 5 polls, and then no more do.
POLLING = """
import io, sys
from noma_firmware import console
from noma_firmware.board import Board
class Chip:
    platform, POLLIN, now, polls = "esp32", 1, 0, 0
    def __init__(self): self.stdin = self.stdout = self.buffer = self
    def ticks_ms(self):
        self.now += 1
        return self.now
    def ticks_diff(self, a, b): return a - b
    def poll(self): return self
    def register(self, stream, events): pass
    def ipoll(self, timeout_ms):
        assert timeout_ms == 0
        self.polls += 1
        return [1] * (self.polls == 5)
    def readinto(self, part):
        print(self.polls)
        return len(part) if self.polls == 5 else 0
    write = None
board = Board()
console.sys = console.time = sys.modules["select"] = Chip()
console.serve(board)
"""


def test_an_esp32_polls_for_its_next_bytes_and_blocks_after_two_idle_seconds(micropython, flashed):
    first, second = map(int, run_in(flashed, micropython, POLLING).split())
    assert first == 5
    assert second - first == pytest.approx(2000, abs=2)


def test_the_led_is_lit_by_an_ack(micropython, flashed, tmp_path):
    shutil.copytree(flashed, tmp_path, dirs_exist_ok=True)
    (tmp_path / "machine.py").write_text(
        "class Pin:\n OUT = 1\n def __init__(self, name, mode): assert name == 'LED'\n"
        " def value(self, lit): print('on' if lit else 'off')"
    )
    lines = run_in(tmp_path, micropython, LOCKED, "aloha").split()
    # Off from the start. The third to fifth frames bring ACKs, and the sixth brings none.
    assert [line if line[0] != "#" else "" for line in lines[:9]] == [
        *("off", "", "", "on", "", "", "", "off", "")
    ]


def trained(frames=200, **settings):
    agent = Agent("ucb", seed=3, **settings)
    for _ in range(frames):
        agent.choose()
        agent.learn(agent.action == 5)
    return agent


def test_a_saved_agent_resumes_under_micropython(micropython, flashed, tmp_path):
    trained().save(tmp_path / "saved")
    code = (
        "import sys\nfrom noma_firmware import Agent\nagent = Agent('ucb')\n"
        "assert agent.load(sys.argv[1])\n"
        "for _ in range(100): agent.choose(); agent.learn(agent.action == 5)\n"
        "agent.save(sys.argv[1])"
    )
    run_in(flashed, micropython, code, tmp_path / "saved")
    resumed = Agent("ucb")
    assert resumed.load(tmp_path / "saved")
    assert resumed.state == trained(300).state


def test_a_power_cut_at_any_byte_of_a_save_leaves_the_last_one(tmp_path):
    path, draft, new = tmp_path / "saved", tmp_path / "saved.new", trained(300).snapshot()
    (old := trained()).save(path)
    for written in range(len(new) + 1):
        draft.write_bytes(new[:written])
        agent = Agent("ucb")
        assert agent.load(path)
        assert agent.state == old.state
    path.unlink()  # On FAT, a rename starts so.
    assert agent.load(path)
    assert agent.snapshot() == new


def test_a_damaged_or_foreign_snapshot_changes_nothing(tmp_path):
    good, agent = trained().snapshot(), Agent("ucb", seed=1)
    flipped = [good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :] for at in range(len(good))]
    others = [trained(alpha=0.5).snapshot(), trained(slots=3, levels=4).snapshot(), good[:-1], b""]
    assert not any(agent.restore(snapshot) for snapshot in flipped + others)
    assert not agent.load(tmp_path / "missing")
    assert agent.state == Agent("ucb", seed=1).state


def test_a_snapshot_from_another_chip_does_not_clone_its_generator(monkeypatch):
    snapshot = trained().snapshot()
    monkeypatch.setattr("noma_firmware.chip.unique_id", lambda: b"another")
    agent = Agent("ucb", seed=9)
    assert agent.restore(snapshot)
    assert agent.state == Agent("ucb", seed=9).state[:2] + trained().state[2:]
