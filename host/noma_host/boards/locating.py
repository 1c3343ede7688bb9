"""Turns `id:SERIAL_OR_CHIP_ID` into the name of the port that the board is on now."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

from noma_host.boards import ports
from noma_host.boards.link import Link, Talk, serve
from noma_host.boards.remote import Remote
from noma_host.errors import InputError

_PREFIX = "id:"
_OTHERS_S = 0.5


def _plain(text: str | None) -> str:
    """Return an id as it is compared: a MAC address is written in several ways."""
    return re.sub(r"[\s:-]", "", text or "").lower()


def _greet(remote: Remote) -> Talk[None]:
    with suppress(InputError):  # It speaks another version.
        yield from remote.hello()


def _chip_ids(names: Sequence[str], wanted: set[str]) -> dict[str, str]:
    """Greet the ports all at once, and return the chip ids of those that answer."""
    remotes: list[Remote] = []

    def give_up(link: Link) -> bool:
        heard = {remote.identity.chip_id for remote in remotes if remote.identity}
        return not link.port or (wanted <= heard and link.is_silent_for(_OTHERS_S))

    with ExitStack() as stack:
        for name in names:
            plug = stack.enter_context(closing(ports.SerialPlug(name)))
            plug.is_named = False  # So it is never restarted, and is soon let go of.
            with suppress(InputError):
                remotes.append(remote := Remote(plug))
                remote.link.start(_greet(remote))
        serve([remote.link for remote in remotes], give_up)
    return {remote.plug.name: remote.identity.chip_id for remote in remotes if remote.identity}


def locate(names: Sequence[str]) -> list[str]:
    """Return the port for each name, which is itself unless it is an id.

    USB serial numbers are read without opening a port. Only for a chip id that is none of them
    are the boards on USB asked.
    """
    ids = {n: _plain(n[len(_PREFIX) :]) for n in names if n.lower().startswith(_PREFIX)}
    usb = ports.usb_ports() if ids else []
    serials = {each.port: _plain(each.serial_number) for each in usb if each.serial_number}
    wanted = {each for each in ids.values() if re.fullmatch("([0-9a-f]{2})+", each)}
    wanted -= set(serials.values())
    chips = _chip_ids([each.port for each in usb if each.kind], wanted) if wanted else {}
    known = sorted({*serials.items(), *(each for each in chips.items() if each[1])})

    def port_of(name: str) -> str:
        found = [port for port, known_id in known if known_id == ids[name]]
        if len(found) > 1:
            raise InputError(f"{name} fits {' and '.join(found)}. Name the port itself.")
        if not found:
            others = ", ".join(f"id:{known_id} on {port}" for port, known_id in known) or "none"
            raise InputError(
                f"no board on USB has {name}. Found: {others}. A board tells its chip id only "
                "while its port is free and it runs the main.py of `noma flash`."
            )
        return found[0]

    located = [port_of(name) if name in ids else name for name in names]
    if len(set(map(ports.canonical, located))) < len(located):
        raise InputError("one port is named twice. Give each board once.")
    return located
