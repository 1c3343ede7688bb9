"""Installs MicroPython from the user's image: by UF2 on a Pico, and through esptool on an ESP32.

Nothing is erased until the image is known to be whole and to suit the chip, and the user agrees.
"""

import re
import struct
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import psutil

from noma_host.boards import image, ports
from noma_host.boards.locating import locate
from noma_host.boards.remote import BOOT_S
from noma_host.errors import InputError, NomaError
from noma_tools.boards.repl import repl_on

Agree = Callable[[str], bool]
"""Takes what is about to be lost, and says whether to go on."""

_MOST_BYTES = 64 << 20
_LOOK_EVERY_S = 0.2
_SETTLE_S = 3.0

# A UF2 block: two magic words, flags, address, size, number, count, family, data, a magic word.
_UF2_BLOCK = struct.Struct("<8s6I476s4s")
_UF2_START, _UF2_END = b"UF2\nWQ]\x9e", b"0o\xb1\n"
_FAMILIES = {0xE48BFF56: "RP2040", 0xE48BFF59: "RP2350", 0xE48BFF5A: "RP2350"}
_BOARD_IDS = {"RPI-RP2": "RP2040", "RP2350": "RP2350"}

_ESP_START = b"\xe9"
_PARTITIONS_AT = 0x8000
_APP_PARTITION = b"\xaa\x50\x00"


def _check_release(file: Path, program: bytes) -> None:
    if b"MicroPython" not in program or b"CircuitPython" in program:
        raise InputError(f"{file} does not hold MicroPython.\n{ports.INSTALL_MICROPYTHON}")
    found = re.search(rb"MicroPython v(\d+)\.(\d+)", program)
    if found and (release := (int(found[1]), int(found[2]))) < image.OLDEST_MICROPYTHON:
        given, oldest = (".".join(map(str, v)) for v in (release, image.OLDEST_MICROPYTHON))
        raise InputError(f"{file} is MicroPython {given}. The firmware needs {oldest} or later.")


def _damaged(file: Path) -> InputError:
    return InputError(f"{file} is cut short or damaged. Download it again.")


def _check_suits(file: Path, made_for: Collection[str], place: str, chip: str) -> None:
    if chip not in made_for:
        raise InputError(
            f"{file} is for the {' or '.join(made_for)}, and {place} has the {chip}. Nothing was "
            "erased. Take the image for your board from https://micropython.org/download"
        )


def _insist(agree: Agree, loss: str) -> None:
    if not agree(loss):
        raise InputError(f"{loss} Nothing was erased. Add --erase to go on.")


def _appeared(look: Callable[[], Collection[str]], before: Collection[str], what: str) -> str:
    deadline = time.monotonic() + BOOT_S
    while not (new := sorted(set(look()) - set(before))) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)
    if len(new) != 1:
        raise NomaError(f"{'more than one' if new else 'no'} {what}")
    return new[0]


def _usb_names(vendor: str) -> list[str]:
    return [each.port for each in ports.usb_ports() if each.usb_id.startswith(vendor)]


def _new_port(vendor: str, before: Collection[str]) -> str:
    what = "new port has appeared. MicroPython is installed: go on with `noma flash --port PORT`."
    port = _appeared(lambda: _usb_names(vendor), before, what)
    time.sleep(_SETTLE_S)  # A new port gets its permissions a moment later.
    return port


def _uf2_chips(file: Path, data: bytes) -> set[str]:
    if len(data) % _UF2_BLOCK.size:
        raise _damaged(file)
    blocks = list(_UF2_BLOCK.iter_unpack(data))
    if any((block[0], block[-1]) != (_UF2_START, _UF2_END) for block in blocks):
        raise _damaged(file)
    counts = Counter((family, count) for *_, count, family, _, _ in blocks if family in _FAMILIES)
    if not counts:
        raise InputError(f"{file} is not for a Pico's chip. For an ESP32, give the .bin image.")
    if any(seen != count for (_, count), seen in counts.items()):
        raise _damaged(file)
    _check_release(file, b"".join(payload[:size] for _, _, _, size, *_, payload, _ in blocks))
    return {_FAMILIES[family] for family, _ in counts}


def _drive_chip(folder: str) -> str | None:
    """Return the chip whose boot loader shows as this drive."""
    with suppress(OSError):
        about = Path(folder, "INFO_UF2.TXT").read_text(errors="replace")
        return next((c for name, c in _BOARD_IDS.items() if f"Board-ID: {name}" in about), None)
    return None


def _drives() -> list[str]:
    return [each.mountpoint for each in psutil.disk_partitions() if _drive_chip(each.mountpoint)]


def _install_uf2(file: Path, data: bytes, place: str | None, agree: Agree) -> str:
    def check(place: str, chip: str) -> None:
        _check_suits(file, made_for, place, chip)
        _insist(agree, f"Installing {file.name} erases the program on {place}, and maybe files.")

    made_for, drives = _uf2_chips(file, data), _drives()
    if place and not Path(place).is_dir():
        with repl_on(place) as repl:
            name = repl.run("import os; print(repr(os.uname().machine))")
            check(place, name.rpartition(" with ")[2].removesuffix("-RISCV"))
            repl.enter_boot_loader()
        what = "new drive has appeared. Mount the Pico's, and give its folder as --port."
        drive = _appeared(_drives, drives, what)
    else:
        if not place and len(drives) != 1:
            raise InputError(
                f"several Picos are waiting: {', '.join(drives)}. Give one drive as --port."
                if drives
                else "no Pico is waiting for an image. Hold BOOTSEL while you plug it in, and "
                "mount its drive. If it has MicroPython already, name its port with --port."
            )
        if not (chip := _drive_chip(drive := place or drives[0])):
            raise InputError(f"{drive} is not the drive of a Pico in BOOTSEL mode")
        check(drive, chip)
    before = _usb_names("2E8A")
    try:
        Path(drive, "micropython.uf2").write_bytes(data)
    except OSError as error:
        if _drive_chip(drive):  # Or else it has taken the last block, and restarted at once.
            raise NomaError(f"cannot write to {drive}: {error.strerror}") from None
    return _new_port("2E8A", before)


def _esp_target(file: Path, data: bytes) -> Any:
    """Return esptool's class for the chip that an image is made for."""
    from esptool import FatalError
    from esptool.bin_image import LoadFirmwareImage
    from esptool.targets import ROM_LIST

    number = int.from_bytes(data[12:14], "little")
    target = next((t for t in ROM_LIST if getattr(t, "IMAGE_CHIP_ID", None) == number), None)
    if not target:
        raise InputError(f"{file} is for no ESP32 that this esptool knows")
    flash = bytes(target.BOOTLOADER_FLASH_OFFSET) + data
    rows = (flash[at : at + 32] for at in range(_PARTITIONS_AT, _PARTITIONS_AT + 0xC00, 32))
    if not (app := next((row for row in rows if row.startswith(_APP_PARTITION)), None)):
        raise InputError(f"{file} has no partition table. Give the whole .bin, not an .app-bin.")
    try:
        program = LoadFirmwareImage(target.CHIP_NAME, flash[int.from_bytes(app[4:8], "little") :])
    except (FatalError, RuntimeError, TypeError, struct.error):
        raise _damaged(file) from None
    if program.append_digest and program.stored_digest != program.calc_digest:
        raise _damaged(file)
    _check_release(file, data)
    return target


def _install_esp(file: Path, data: bytes, port: str | None, agree: Agree) -> str:
    try:
        import esptool
    except ImportError:
        raise InputError('an ESP32 needs the extra: pip install "noma-aloha[esp32]"') from None
    target = _esp_target(file, data)
    if not port:
        raise InputError("name the ESP32's port with --port. `noma boards` lists them.")
    ports.close_port(ports.open_port(port))  # This names the cause if it will not open.
    usb = ports.usb_port(port, ports.usb_ports())
    others = [name for name in _usb_names("303A") if not usb or name != usb.port]
    try:
        with redirect_stdout(sys.stderr), esptool.detect_chip(port) as chip:
            try:
                _check_suits(file, [target.CHIP_NAME], port, chip.CHIP_NAME)
                _insist(agree, f"Installing {file.name} erases all on {port}, with its files.")
                esptool.attach_flash(chip := esptool.run_stub(chip))
                esptool.write_flash(chip, [(target.BOOTLOADER_FLASH_OFFSET, data)], erase_all=True)
            finally:
                with suppress(*ports.PORT_ERRORS):
                    chip.hard_reset()
    except (esptool.FatalError, StopIteration, *ports.PORT_ERRORS) as error:
        raise NomaError(
            f"esptool failed on {port}: {error}\nHold BOOT while you reset the board, and retry."
        ) from None
    if usb and usb.usb_id.startswith("303A"):  # The chip's own USB may come back as another port.
        time.sleep(_SETTLE_S)
        return _new_port("303A", others)
    return port


def install(file: str | Path, place: str | None, agree: Agree) -> str:
    """Install an image, and return the board's port. `place` is a port, or a Pico's drive."""
    file, place = Path(file), place and locate([place])[0]
    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if len(data) <= _MOST_BYTES and data.startswith(_UF2_START):
        return _install_uf2(file, data, place, agree)
    if len(data) <= _MOST_BYTES and data.startswith(_ESP_START):
        return _install_esp(file, data, place, agree)
    raise InputError(f"{file} is no image for a Pico or an ESP32.\n{ports.INSTALL_MICROPYTHON}")
