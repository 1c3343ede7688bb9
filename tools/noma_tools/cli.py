"""The entry point: finds the commands, and turns errors into a line and an exit status."""

import importlib
import os
import pkgutil
import sys

import click

from noma_host.errors import InputError, NomaError
from noma_tools import commands


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="noma-aloha")
def noma() -> None:
    """Learning agents for grant-free NOMA, on boards and in emulated fleets.

    Start with `noma run`.
    """


def main() -> None:
    """Exit 2 for bad input, 1 for a job that failed, and 130 after Ctrl-C."""
    # Nothing here needs BLAS threads, and starting them takes longer than a small run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        status = noma.main(prog_name="noma", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        print("noma: interrupted", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(130)  # A worker may be in the middle of a long compile or frame.
    except (NomaError, OSError, MemoryError) as error:
        print(f"noma: {str(error) or 'out of memory'}", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    sys.exit(status)
