"""Installing MicroPython. The images are made here, and a Pico's drive and an ESP32 are mocks."""

import hashlib
import struct
from contextlib import nullcontext
from functools import reduce
from operator import xor
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from noma_host.errors import InputError
from noma_tools.boards import micropython
from noma_tools.boards.micropython import install
from noma_tools.cli import noma as cli

pytest_plugins = ["tests.support.board_fixtures"]

# The family ids are from the UF2 specification's list, and the chips' from esptool's image format.
RP2040, RP2350, ESP32_S3 = 0xE48BFF56, 0xE48BFF59, 0xC47E5767
ESP32, ESP32_C3 = (0, 0x1000), (5, 0)
BANNER = b"MicroPython v1.24.1 on 2024-11-29"


def uf2(family, banner=BANNER):
    parts = [bytes(250) + banner[:6], banner[6:], b""]
    head = 0x0A324655, 0x9E5D5157, 0x2000
    return b"".join(
        struct.pack("<8I476sI", *head, 1 << 28 | n << 8, 256, n, 3, family, part, 0x0AB16F30)
        for n, part in enumerate(parts)
    )


def esp_program(chip):
    text = BANNER.ljust(64, b"\0")
    head = struct.pack("<4BI4xH9xB", 0xE9, 1, 2, 0x20, 0x40080000, chip, 1)
    body = (head + struct.pack("<II", 0x3FFB0000, len(text)) + text).ljust(111, b"\0")
    body += bytes([reduce(xor, text, 0xEF)])
    return body + hashlib.sha256(body).digest()


def esp_image(chip, offset):
    table = struct.pack("<2sBBII", b"\xaa\x50", 0, 0, 0x10000, 0x1000).ljust(0x8000, b"\xff")
    return esp_program(chip).ljust(0x8000 - offset, b"\xff") + table + esp_program(chip)


def saved(data):
    Path("image").write_bytes(data)
    return "image"


@pytest.fixture
def drive(tmp_path, monkeypatch, usb):
    """A Pico in BOOTSEL mode, beside a memory stick. `mounted` is what the system lists."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(micropython, "_SETTLE_S", 0)
    for name in ("RPI-RP2", "stick"):
        (tmp_path / name).mkdir()
    (tmp_path / "RPI-RP2/INFO_UF2.TXT").write_text("UF2 Bootloader v3.0\nBoard-ID: RPI-RP2\n")
    pico = SimpleNamespace(file=tmp_path / "RPI-RP2/micropython.uf2", port="new")
    pico.mounted = ["stick", "RPI-RP2"]
    partitions = lambda: [SimpleNamespace(mountpoint=name) for name in pico.mounted]  # noqa: E731
    monkeypatch.setattr(micropython.psutil, "disk_partitions", partitions)
    usb("bystander")
    names = micropython._usb_names
    monkeypatch.setattr(
        micropython, "_usb_names", lambda vendor: names(vendor) + [pico.port] * pico.file.exists()
    )
    return pico


def test_a_bare_pico_gets_micropython_and_then_the_firmware_but_only_when_told(drive, new_board):
    drive.port = new_board(blank=True).plug().port
    command = ["flash", "--micropython", saved(uf2(RP2040)), "--only", "aloha", "--yes", "--force"]
    assert "--erase" in str(CliRunner().invoke(cli, command).exception)
    assert "unknown agent" in str(
        CliRunner().invoke(cli, [*command, "--erase", "--only=x"]).exception
    )
    assert not drive.file.exists()
    assert "The firmware answers" in CliRunner().invoke(cli, [*command, "--erase"]).output
    assert drive.file.read_bytes() == uf2(RP2040)


def test_a_running_pico_is_sent_to_its_boot_loader_and_another_is_left_alone(drive, new_board):
    def typed(code):
        drive.mounted += ["RPI-RP2"] * (b"bootloader" in code)
        return code.replace(b"os.uname().machine", b"'Raspberry Pi Pico with RP2040'")

    Path("stick/INFO_UF2.TXT").write_text("Board-ID: RPI-RP2")
    board, drive.mounted = new_board(blank=True).plug(), ["stick"]
    board.typed = typed
    with pytest.raises(InputError, match=r"for the RP2350.*has the RP2040"):
        install(saved(uf2(RP2350)), board.port, bool)
    assert drive.mounted == ["stick"]
    assert install(saved(uf2(RP2040)), board.port, bool) == "new"
    with pytest.raises(InputError, match="several Picos"):
        install("image", None, bool)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (uf2(RP2350), "for the RP2350, and RPI-RP2 has the RP2040"),
        (uf2(ESP32_S3), "give the .bin"),
        (uf2(RP2040)[:-512], "cut short"),
        (uf2(RP2040)[:-5], "cut short"),
        (uf2(RP2040, b"MicroPython v1.22.1"), "1.23 or later"),
        (uf2(RP2040, b"a blinking LED"), "does not hold MicroPython"),
        (b"<!DOCTYPE html>", "no image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_that_does_not_suit_a_pico_is_not_written(drive, data, words):
    with pytest.raises(InputError, match=words):
        install(saved(data), None, bool)
    assert not drive.file.exists()


@pytest.fixture
def esp(monkeypatch, new_board, usb):
    esptool = pytest.importorskip("esptool")
    chip = SimpleNamespace(CHIP_NAME="ESP32", port=new_board(blank=True).plug().port, done=[])
    chip.hard_reset = lambda: chip.done.append("reset")
    monkeypatch.setattr(esptool, "detect_chip", lambda port: nullcontext(chip))
    for name in ("run_stub", "attach_flash"):
        monkeypatch.setattr(esptool, name, lambda chip: chip)
    monkeypatch.setattr(esptool, "write_flash", lambda _, parts, erase_all: chip.done.extend(parts))
    return chip


@pytest.mark.parametrize(("name", "kind"), [("ESP32", ESP32), ("ESP32-C3", ESP32_C3)])
def test_an_esp32_s_image_goes_to_its_chip_s_address(esp, name, kind):
    esp.CHIP_NAME = name
    assert install(saved(esp_image(*kind)), esp.port, bool) == esp.port
    assert esp.done == [(kind[1], esp_image(*kind)), "reset"]


@pytest.mark.parametrize(
    ("data", "words", "done"),
    [
        (esp_image(*ESP32), "Add --erase", ["reset"]),
        (esp_image(*ESP32_C3), "for the ESP32-C3, and .* has the ESP32", ["reset"]),
        (esp_program(0), "not an .app-bin", []),
        (esp_image(*ESP32)[:-20], "cut short", []),
        (esp_image(*ESP32)[:-60], "cut short", []),
        (esp_image(*ESP32)[:0x9000], "cut short", []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_esp32_is_not_erased_for_a_wrong_image_or_unasked(esp, data, words, done):
    with pytest.raises(InputError, match=words):
        install(saved(data), esp.port, lambda loss: False)
    assert esp.done == done
