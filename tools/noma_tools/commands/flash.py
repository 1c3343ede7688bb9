"""`noma flash`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from noma_host.errors import InputError, NomaError
from noma_tools.boards.flags import PORT_HELP, YES

if TYPE_CHECKING:
    from noma_tools.boards.flashing import Flashed, Removed


@click.command()
@click.option("--port", "ports", metavar="PORT", multiple=True, help=f"A board: {PORT_HELP}")
@click.option("--to", "folder", metavar="DIR", help="Write the files to a folder instead.")
@click.option("--agent", "agents", metavar="FILE.py", multiple=True, help="Add your own agent.")
@click.option(
    "--only", metavar="AGENT", multiple=True, help="Flash this agent, and leave the others out."
)
@click.option("--library", is_flag=True, help="Leave main.py out, to use your own.")
@click.option("--bytecode", is_flag=True, help="Do not compile the agents to native code.")
@click.option("--arch", metavar="NAME", help="With --to: native code, such as armv6m for a Pico.")
@click.option(
    "--force", is_flag=True, help="Rename your files with .backup if they are in the way."
)
@click.option("--remove", is_flag=True, help="Take the firmware off, and give your files back.")
@click.option("--micropython", metavar="IMAGE", help="First install this .uf2 or .bin file.")
@click.option("--erase", is_flag=True, help="With --micropython, erase the board without asking.")
@YES
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    ports: tuple[str, ...],
    folder: str | None,
    agents: tuple[str, ...],
    only: tuple[str, ...],
    library: bool,
    bytecode: bool,
    arch: str | None,
    force: bool,
    remove: bool,
    micropython: str | None,
    erase: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Put the firmware on a Pico or an ESP32."""
    from noma_tools.boards import flashing
    from noma_tools.boards.choosing import chosen_ports, confirmed, parting_words
    from noma_tools.boards.micropython import install
    from noma_tools.terminal import print_json, progress_bar

    if folder is not None and (ports or micropython or not folder):
        raise InputError("give either a board, as with --port PORT, or --to DIR")
    if arch and (bytecode or not folder):
        raise InputError("--arch goes only with --to, and not with --bytecode")
    if remove and any((agents, only, library, bytecode, arch, force, micropython)):
        raise InputError("--remove takes all the firmware off, so it goes only with --port or --to")
    if erase and not micropython:
        raise InputError("--erase goes only with --micropython IMAGE")

    def consent(place: str, paths: list[str]) -> bool:
        return force or confirmed(f"{place} has your {', '.join(paths)}. Rename with .backup?")

    def work(place: str) -> "Flashed | Removed":
        if remove:
            return flashing.remove_from_folder(place) if folder else flashing.remove(place)
        if folder:
            architecture = arch and arch.lower()
            return flashing.flash_folder(place, agents, library, architecture, consent, only)
        if micropython:
            flashing.Selection(agents, only, library).modules(None)  # Any refusal comes first.
            place = install(micropython, place, lambda loss: erase or confirmed(f"{loss} Go on?"))
        with progress_bar(f"flashing {place}") as progress:
            return flashing.flash(place, agents, library, bytecode, consent, progress, only)

    places = [folder] if folder else list(ports)
    if not places:  # A Pico that waits for MicroPython has no port.
        places = [""] if micropython else chosen_ports("Clear" if remove else "Flash", yes)
    done: list[Any] = []
    errors: list[NomaError] = []
    for place in places:
        try:
            with parting_words():
                done.append(work(place))
        except NomaError as error:  # The other boards are still flashed.
            errors.append(error)
            continue
        if not as_json:
            click.echo("\n  ".join(_removed(done[-1]) if remove else _flashed(done[-1], library)))
    if as_json and done:
        print_json({"removed" if remove else "flashed": [asdict(each) for each in done]})
    if errors:
        kind = InputError if all(isinstance(e, InputError) for e in errors) else NomaError
        raise kind("\nnoma: ".join(dict.fromkeys(map(str, errors))))


def _yours(done: "Flashed | Removed") -> list[str]:
    back = [f"Your {name} is back." for name in done.given_back]
    return back + [f"Your file is now {name}." for name in done.backups]


def _removed(done: "Removed") -> list[str]:
    what = f"{len(done.removed)} files removed" if done.removed else "nothing of `noma flash` found"
    return [f"{done.place}: {what}.", *_yours(done)]


def _flashed(flashed: "Flashed", library: bool) -> list[str]:
    code = f"agents in native {flashed.native} code" if flashed.native else "all bytecode"
    size = f"{len(flashed.files)} files, {sum(flashed.files.values()) / 1000:.1f} kB, {code}"
    removed = f", {len(flashed.removed)} removed" * bool(flashed.removed)
    lines = [f"{flashed.place}: {size}. {len(flashed.written)} written{removed}."]
    if flashed.machine:
        chip = f", chip {flashed.chip_id}" if flashed.chip_id else ""
        lines.append(f"{flashed.machine}, MicroPython {flashed.micropython}{chip}.")
        lines.append(flashed.note or "Every agent chose as its twin on the board.")
    lines += _yours(flashed)
    if library:
        lines.append("In your main.py: from noma_firmware import Agent")
    elif flashed.machine:
        lines.append(f"The firmware answers. Next: noma trial --port {flashed.place}")
    else:
        lines.append("`micropython main.py` there is a board on standard input and output.")
    return lines
