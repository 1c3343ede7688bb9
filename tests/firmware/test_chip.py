"""Chips are told apart, and never share a seed."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from noma_firmware import Agent, chip

pytest_plugins = ["tests.support.board_fixtures"]

# Two MACs of one batch, and the first 6 bytes of their EUI-64 as ESP-IDF's mac_addr.c makes it.
MACS = bytes.fromhex("6055f9f72ca2"), bytes.fromhex("6055f9f7d301")
SHARED = bytes.fromhex("6055f9fffef7")


@pytest.fixture
def be(monkeypatch):
    def become(name, unique_id, words=None):
        machine = SimpleNamespace(unique_id=lambda: unique_id, mem32=words)
        monkeypatch.setitem(sys.modules, "machine", machine)
        monkeypatch.setattr(sys.implementation, "_machine", f"Board with {name}", raising=False)

    return become


@pytest.mark.parametrize("name", ["ESP32C6", "ESP32-C6", "ESP32H2", "ESP32C5", "ESP32C61"])
def test_chips_of_one_batch_differ_in_id_and_do_not_copy_a_generator(be, name):
    target = pytest.importorskip("esptool.targets").CHIP_DEFS[name.lower().replace("-", "")]
    snapshots, agents = [], []
    for mac in MACS:
        be(name, SHARED, {target.MAC_EFUSE_REG: int.from_bytes(mac[2:], signed=True)})
        assert chip.unique_id() == mac
        agents.append(Agent("ucb"))
        snapshots.append(agents[-1].snapshot())
    assert agents[1].restore(snapshots[0])
    assert agents[1].state[:2] != agents[0].state[:2]


def test_other_chips_keep_their_id_so_their_snapshots_keep_their_generator(be):
    be("ESP32C3", MACS[0])
    assert chip.unique_id() == MACS[0]


def test_a_snapshot_saved_under_the_shared_id_loads_with_a_new_generator(be):
    be("a release that took the id as it came", SHARED)
    snapshot = (old := Agent("ucb", seed=1)).snapshot()
    be("ESP32C6", SHARED, {0x600B0844: 7})
    assert (new := Agent("ucb")).restore(snapshot)
    assert (new.state[2:], new.state[:2] == old.state[:2]) == (old.state[2:], False)


def test_with_no_noise_agents_still_differ_on_one_chip_and_between_two(be, monkeypatch):
    monkeypatch.setattr("noma_firmware.agent.urandom", bytes)
    seeds = set()
    for mac in MACS:
        be("RP2040", mac)
        monkeypatch.setattr("noma_firmware.agent._unseeded", 0)
        seeds |= {tuple(Agent("aloha").state[:2]) for _ in range(2)}
    assert len(seeds) == 4


def test_boards_with_one_id_start_with_different_seeds(micropython, tmp_path, flashed):
    (tmp_path / "machine.py").write_text("def unique_id(): return b'clone'")
    code = f"import sys; sys.path.append({str(flashed)!r})\nfrom noma_firmware import Agent\n"
    command = [micropython, "-c", code + "print(Agent('aloha').state)"]
    assert len({subprocess.check_output(command, cwd=tmp_path) for _ in range(2)}) == 2
