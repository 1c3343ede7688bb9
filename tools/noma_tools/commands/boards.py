"""`noma boards`."""

from typing import Any

import click

from noma_host.errors import InputError
from noma_tools.boards.flags import PORT_HELP, YES

_ANSWER_S = 4.0


@click.command()
@click.option("--port", "ports", metavar="PORT", multiple=True, help=f"Ask a board: {PORT_HELP}")
@click.option(
    "--check", is_flag=True, help="Flash, try and measure each board, then put its files back."
)
@YES
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(ports: tuple[str, ...], check: bool, yes: bool, as_json: bool) -> None:
    """List the boards on USB.

    Only a port that you name or confirm is opened, to ask for its chip's id and its firmware.
    """
    from noma_host.boards.locating import locate
    from noma_host.boards.ports import INSTALL_MICROPYTHON, usb_port, usb_ports
    from noma_tools.boards.choosing import NONE_FOUND, chosen_ports, confirmed
    from noma_tools.terminal import console, print_json, table

    if check:
        return _check(locate(ports) or chosen_ports("Check", yes), as_json)
    usb = usb_ports()
    boards: list[dict[str, Any]] = []
    for port in locate(ports) or [each.port for each in usb if each.kind]:
        found = usb_port(port, usb)
        board = {"port": port, "usb_id": found and found.usb_id, "kind": found and found.kind}
        board["serial_number"] = found and found.serial_number
        asked = ports or yes or confirmed(f"Ask {port} ({board['kind']}) who it is?")
        boards.append(board | {"chip_id": None, "runtime": None} | _ask(port, bool(asked)))
    failures = [each["hint"] for each in boards if ports and each["firmware"] == "unknown"]
    if len(failures) == len(boards) > 0:
        raise InputError("\nnoma: ".join(failures))
    if as_json:
        print_json({"boards": boards})
    elif boards:
        grid = table("port", "USB", "serial number", "chip id", "runtime", "firmware")
        for each in boards:
            keys = ("port", "kind", "serial_number", "chip_id", "runtime", "firmware")
            grid.add_row(*(each[key] or "-" for key in keys))
        console().print(grid)
        for hint in dict.fromkeys(each["hint"] for each in boards if "hint" in each):
            click.echo(f"\n{hint}")
    else:
        click.echo(f"{NONE_FOUND[0].upper()}{NONE_FOUND[1:]}\n\n{INSTALL_MICROPYTHON}")
        click.echo("\nWith no hardware, try: noma trial --virtual-boards 2")


def _check(ports: list[str], as_json: bool) -> None:
    from dataclasses import asdict

    from noma_tools.boards.checking import check, markdown
    from noma_tools.boards.choosing import parting_words
    from noma_tools.terminal import print_json

    checked = []
    for port in ports:
        with parting_words():
            checked.append(check(port, lambda step: click.echo(step, err=True)))
        if not as_json:
            click.echo(markdown(checked[-1]))
    if as_json:
        print_json({"checked": [asdict(each) for each in checked]})


def _ask(port: str, asked: bool) -> dict[str, Any]:
    from noma_host.boards.image import build_number
    from noma_host.boards.remote import identify

    if not asked:
        return {
            "firmware": "not asked",
            "hint": "Name a port with --port, or add --yes, to ask it.",
        }
    try:
        identity = identify(port, _ANSWER_S)
    except InputError as error:
        return {"firmware": "unknown", "hint": str(error)}
    about = {"chip_id": identity.chip_id, "runtime": identity.runtime}
    if identity.build not in (0, build_number()):
        return about | {"firmware": "another version", "hint": f"Run `noma flash --port {port}`."}
    return about | {"firmware": "current" if identity.build else "not from noma flash"}
