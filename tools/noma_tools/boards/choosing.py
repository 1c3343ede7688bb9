"""Talks with the user about boards: which to use, and whether one may be written to."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from noma_host.boards.ports import INSTALL_MICROPYTHON, usb_ports
from noma_host.errors import InputError

NONE_FOUND = (
    "no board was found on USB. Plug it in with a data cable, or name its port with --port. A Pico "
    "has no port until it has MicroPython."
)


def confirmed(question: str) -> bool:
    """Ask, if there is someone to answer."""
    return sys.stdin.isatty() and click.confirm(question, err=True)


@contextmanager
def parting_words() -> Iterator[None]:
    """After Ctrl-C, print what it has left of the user's files under other names."""
    try:
        yield
    except KeyboardInterrupt as stop:
        for note in getattr(stop, "__notes__", ()):
            click.echo(note, err=True)
        raise


def chosen_ports(verb: str, yes: bool, otherwise: str = INSTALL_MICROPYTHON) -> list[str]:
    """Return the ports of the boards on USB that the user confirms."""
    found = [each for each in usb_ports() if each.kind]
    if not found:
        raise InputError(f"{NONE_FOUND}\n{otherwise}")
    ports = [each.port for each in found if yes or confirmed(f"{verb} {each.port} ({each.kind})?")]
    if not ports:
        flags = " ".join(f"--port {each.port}" for each in found)
        raise InputError(f"no port was confirmed. Name the ones to use, or add --yes: {flags}")
    return ports
