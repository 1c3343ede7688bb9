"""`noma flash`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from noma_host.errors import InputError, NomaError
from noma_tools.boards.flags import YES

if TYPE_CHECKING:
    from noma_tools.boards.flashing import Flashed


@click.command()
@click.option("--port", "ports", metavar="PORT", multiple=True, help="A board. Repeat for more.")
@click.option("--to", "folder", metavar="DIR", help="Write the files to a folder instead.")
@click.option("--agent", "agents", metavar="FILE.py", multiple=True, help="Add your own agent.")
@click.option("--library", is_flag=True, help="Leave main.py out, to use your own.")
@click.option("--bytecode", is_flag=True, help="Do not compile the agents to native code.")
@click.option("--arch", metavar="NAME", help="With --to: native code, such as armv6m for a Pico.")
@click.option(
    "--force", is_flag=True, help="Rename your files with .backup if they are in the way."
)
@YES
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    ports: tuple[str, ...],
    folder: str | None,
    agents: tuple[str, ...],
    library: bool,
    bytecode: bool,
    arch: str | None,
    force: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Put the firmware on a Pico or an ESP32 that has MicroPython."""
    from noma_tools.boards.choosing import chosen_ports, confirmed
    from noma_tools.boards.flashing import flash, flash_folder
    from noma_tools.terminal import print_json, progress_bar

    if folder is not None and (ports or not folder):
        raise InputError("give either --port PORT or --to DIR")
    if arch and (bytecode or not folder):
        raise InputError("--arch goes only with --to, and not with --bytecode")

    def consent(place: str, paths: list[str]) -> bool:
        return force or confirmed(f"{place} has your {', '.join(paths)}. Rename with .backup?")

    done: list[Flashed] = []
    errors: list[NomaError] = []
    if folder:
        done.append(flash_folder(folder, agents, library, arch and arch.lower(), consent))
    for port in () if folder else ports or chosen_ports("Flash", yes):
        try:
            with progress_bar(f"flashing {port}") as progress:
                done.append(flash(port, agents, library, bytecode, consent, progress))
        except NomaError as error:  # The other boards are still flashed.
            errors.append(error)
    if as_json and done:
        print_json({"flashed": [asdict(each) for each in done]})
    for each in () if as_json else done:
        click.echo(_text(each, library))
    if errors:
        kind = InputError if all(isinstance(e, InputError) for e in errors) else NomaError
        raise kind("\nnoma: ".join(dict.fromkeys(map(str, errors))))


def _text(flashed: "Flashed", library: bool) -> str:
    code = f"agents in native {flashed.native} code" if flashed.native else "all bytecode"
    size = f"{len(flashed.files)} files, {sum(flashed.files.values()) / 1000:.1f} kB, {code}"
    lines = [f"{flashed.place}: {size}."]
    if flashed.machine:
        chip = f", chip {flashed.chip_id}" if flashed.chip_id else ""
        lines.append(f"{flashed.machine}, MicroPython {flashed.micropython}{chip}.")
        lines.append(flashed.note or "Every agent chose as its twin on the board.")
    lines += [f"Your file is now {name}." for name in flashed.backups]
    if library:
        lines.append("In your main.py: from noma_firmware import Agent")
    elif flashed.machine:
        lines.append(f"The firmware answers. Next: noma trial --port {flashed.place}")
    else:
        lines.append("`micropython main.py` there is a board on standard input and output.")
    return "\n  ".join(lines)
