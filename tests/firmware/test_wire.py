"""The codec, against the manual's specification and on arbitrary input."""

import io
import re
from itertools import accumulate
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from noma_firmware import console, wire
from noma_firmware.board import Board
from noma_host.boards.messages import Request, Stream

MANUAL = (Path(__file__).parents[2] / "docs" / "wire.md").read_text(encoding="utf-8")

messages = st.tuples(
    st.integers(0, 63), st.integers(0, 2**18 - 1), st.lists(st.integers(0, 63), max_size=48)
)


def crc24(bits):
    """OpenPGP's CRC-24 (RFC 4880, section 6.1), a bit at a time."""
    crc = 0xB704CE
    for bit in bits:
        crc = ((crc << 1) & 0xFFFFFF) ^ (0x864CFB if (crc >> 23) ^ int(bit) else 0)
    return crc


def specified(kind, sequence, digits):
    bits = f"{1:06b}{kind:06b}{sequence:018b}" + "".join(f"{digit:06b}" for digit in digits)
    bits += f"{crc24(bits) ^ 0xFFFFFF:024b}"
    return b"#" + bytes(48 + int(bits[at : at + 6], 2) for at in range(0, len(bits), 6)) + b"\n"


def decoded(*chunks):
    stream = Stream()
    return [
        (message.kind, message.sequence, [message.take(1) for _ in range(message.left)])
        for chunk in chunks
        for message in stream.messages(chunk)
    ]


def test_the_reference_crc_has_the_published_check_value():
    assert crc24("".join(f"{byte:08b}" for byte in b"123456789")) == 0x21CF02


@given(messages)
def test_a_message_is_encoded_as_specified(message):
    kind, sequence, digits = message
    assert Request(kind, sequence, [(each, 1) for each in digits]).encoded() == specified(*message)


@given(st.binary(max_size=36), st.integers(0, 2**24 - 1))
def test_numbers_and_bytes_come_back(data, number):
    [message] = Stream().messages(Request(wire.WRITE, 7, [(number, 4)], data[:33]).encoded())
    assert (message.take(4), message.take_bytes()) == (number, data[:33])


@given(st.lists(st.tuples(st.binary(max_size=200), messages), max_size=5), st.data())
def test_messages_are_found_among_arbitrary_bytes_in_arbitrary_chunks(parts, data):
    stream = b"".join(junk + specified(*message) for junk, message in parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=20)))
    chunks = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True)]
    assert decoded(*chunks) == [message for _, message in parts]


@given(messages, st.integers(0, 255))
def test_a_changed_lost_or_added_byte_never_gives_another_message(message, byte):
    line = specified(*message)
    for at in range(len(line)):
        for added, kept in ((b"", 1), (bytes([byte]), 1), (bytes([byte]), 0)):
            assert decoded(line[:at] + added + line[at + kept :]) in ([], [message])


def answers(board, line):
    console.serve(board, io.BytesIO(line), sink := io.BytesIO())
    return sink.getvalue().splitlines(keepends=True)


@given(st.lists(st.tuples(st.binary(max_size=30), st.integers(0, 58), messages), max_size=5))
def test_a_board_never_waits_for_a_byte_beyond_an_intact_request(parts):
    lines = [(junk, cut, specified(wire.HELLO, *message[1:])) for junk, cut, message in parts]
    sent = [junk + line[: min(cut, len(line) - 2)] + line for junk, cut, line in lines]
    source, read = io.BytesIO(b"".join(sent) + bytes(20)), []

    class Sink:
        def write(self, reply):
            read.append(source.tell())

    console.serve(Board(), source, Sink())
    assert read == list(accumulate(map(len, sent)))


@given(st.lists(messages.filter(lambda m: m[0] not in (wire.SOURCE, wire.HELLO)), max_size=10))
def test_a_board_answers_any_request_once_and_then_repeats_itself(requests):
    board = Board()
    for kind, _, digits in requests:
        sequence = (board.sequence + 1) % 2**18
        line = specified(
            kind % wire.DONE if kind % wire.DONE != wire.SOURCE else 0, sequence, digits
        )
        [first], [again] = answers(board, line), answers(board, line)
        assert first == again
        assert decoded(first)[0][1] == sequence


def test_the_manual_s_session_is_what_a_board_says(monkeypatch):
    monkeypatch.setattr("noma_firmware.chip.free_bytes", lambda: 200_000)
    board = Board()
    board.sequence = 99
    session = re.findall(r"^(#\S+) +(#\S+) ", MANUAL, re.MULTILINE)
    assert len(session) > 10
    for request, reply in session:
        [message] = decoded(request.encode() + b"\n")
        assert specified(*message) == request.encode() + b"\n"
        assert answers(board, request.encode() + b"\n") == [reply.encode() + b"\n"]
