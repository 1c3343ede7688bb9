"""A serial-over-TCP bridge on the loopback address, in front of a board's pseudo-terminal."""

import os
import select
import socket
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import serial
from serial.rfc2217 import PortManager


def _relay(client, scheme, terminal, state):
    telnet = None
    if scheme == "rfc2217":  # A loop stands in for the lines that a pseudo-terminal lacks.
        telnet = PortManager(
            serial.serial_for_url("loop://"), SimpleNamespace(write=client.sendall)
        )
    while state.is_on and not state.hang_up:
        ready = select.select([client, terminal], [], [], 0.01)[0]
        if client in ready:
            if not (data := client.recv(4096)):
                return
            os.write(terminal, b"".join(telnet.filter(data)) if telnet else data)
        if terminal in ready:
            data = os.read(terminal, 4096)
            client.sendall(b"".join(telnet.escape(data)) if telnet else data)
    state.hang_up = False


@contextmanager
def bridge(board, scheme):
    """Yield an object with the `url`. Setting its `hang_up` drops the client once."""

    def serve():
        while state.is_on:
            with suppress(OSError), server.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _relay(client, scheme, board.slave, state)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.05)
        url = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        state = SimpleNamespace(url=url, is_on=True, hang_up=False)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield state
        finally:
            state.is_on = False
            thread.join()
