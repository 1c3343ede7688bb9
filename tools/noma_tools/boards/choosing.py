"""Finds boards when none is named, and asks before anything is written to one."""

import sys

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
