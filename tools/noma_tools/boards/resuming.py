"""`--resume`, for the trials of both systems."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from noma_host.errors import InputError
from noma_tools.options import F

if TYPE_CHECKING:
    from noma_emulator.trials.keeper import Keeper

_EVERY = click.option("--checkpoint-s", metavar="S", help="Seconds between checkpoints. [60]")
_RESUME = click.option(
    "--resume",
    metavar="[DIR]",
    is_flag=False,
    flag_value="",
    help="Go on with the trial in DIR, in --out, or else the last one begun here.",
)


def resume_flags(command: F) -> F:
    return _EVERY(_RESUME(command))


@contextmanager
def trial_folder(command: str, resume: str | None, out: Path | None) -> Iterator["Keeper"]:
    from noma_emulator.trials.keeper import Keeper

    if resume and out and Path(resume).resolve() != out.resolve():
        raise InputError(f"a trial goes on in its own folder, {resume}. Leave out --out.")
    with closing(Keeper(Path(resume) if resume else out, resume is not None, command)) as keeper:
        yield keeper
    if keeper.folder and keeper.resumed and (keeper.folder / "report.html").exists():
        from noma_tools.reports import report

        report(keeper.folder)  # It was drawn from the results so far.
