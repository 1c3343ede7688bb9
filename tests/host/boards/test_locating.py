"""Naming a board by its USB serial number or its chip's id."""

import pytest

from noma_host.boards.locating import locate
from noma_host.errors import InputError

pytest_plugins = ["tests.support.board_fixtures"]

CH340 = 0x1A86, 0x7523


@pytest.mark.parametrize(
    "name", ["id:60:55:F9:F7:2C:A2", "ID:6055f9f72ca2", "id: 60-55-f9-f7-2c-a2"]
)
def test_a_serial_number_is_found_however_it_is_written_and_no_port_is_opened(usb, new_board, name):
    bystander = new_board().plug()
    usb(bystander.port, usb_id=CH340)
    usb("esp", "60:55:F9:F7:2C:A2", (0x303A, 0x1001))
    assert locate(["other", name]) == ["other", "esp"]
    assert bystander.received == b""


def test_a_chip_id_is_found_by_greeting_the_boards_and_nothing_else(usb, new_board):
    first, second, arduino = (new_board(chip_id=bytes([n, 0xAB])).plug() for n in (1, 2, 3))
    unflashed = new_board(blank=True).plug()
    for board in (first, second, unflashed):
        usb(board.port, usb_id=CH340)
    usb(arduino.port, usb_id=(0x2341, 0x0043))
    assert locate(["id:02AB", "id:01ab"]) == [second.port, first.port]
    assert arduino.received == b""
    assert {line[2:3] for line in unflashed.received.splitlines()} == {b"H"}


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["id:0001"], "fits a and b"),  # CP2102 bridges all come with this number.
        (["id:"], "no board on USB has"),
        (["id:E662"], "no board on USB has id:E662.*id:e661 on c"),
        (["id:E661", "c"], "named twice"),
    ],
)
def test_an_id_that_is_not_one_board_s_is_refused(usb, tmp_path, monkeypatch, names, words):
    monkeypatch.chdir(tmp_path)
    for port, number in {"a": "0001", "b": "0001", "c": "E661"}.items():
        usb(port, number)
    with pytest.raises(InputError, match=words):
        locate(names)
