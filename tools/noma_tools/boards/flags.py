"""The flags that say which boards take part in a trial."""

import click

from noma_tools.options import F

PORT_HELP = "a port, id:SERIAL_OR_CHIP_ID, or a URL such as socket://HOST:PORT. Repeat for more."
YES = click.option("--yes", is_flag=True, help="With no --port, use every board that is found.")

_FLAGS = (
    click.option("--port", metavar="PORT", multiple=True, help=f"A flashed board: {PORT_HELP}"),
    click.option("--virtual-boards", metavar="B", help="Boards to start as processes. [0]"),
    click.option("--per-board", metavar="M", help="Devices on each board. [1]"),
    click.option("--silence-s", metavar="S", help="How long a board may stay silent. [60]"),
    click.option(
        "--keep-going", is_flag=True, default=None, help="Let twins stand in for a silent board."
    ),
    click.option("--frame-rate", metavar="HZ", help="Slow down to this many frames a second."),
)


def board_flags(command: F) -> F:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command
