"""What a trial of either system keeps in a checkpoint, and goes on with."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from noma_emulator.config.resolved import Resolved
from noma_emulator.results import store
from noma_emulator.results.arrays import Arrays
from noma_emulator.results.checkpoint import Checkpoint
from noma_emulator.results.streams import Stream, streaming, streaming_on
from noma_emulator.shell.fingerprint import file_digest
from noma_emulator.shell.request import Request, Resolve, S, request_of
from noma_emulator.trials.keeper import Keeper, resume_command
from noma_emulator.trials.rig import Rig
from noma_emulator.trials.setup import Setup, setup_of
from noma_host.errors import InputError


def keep_checkpoint(
    keeper: Keeper,
    rig: Rig,
    scenario: Resolved,
    trace: Stream | None,
    run: int,
    batch: Arrays,
    finished: Arrays,
) -> None:
    """Write a checkpoint. A full disk is logged, and does not end the trial."""
    try:
        traced = None
        if trace:
            trace.file.flush()
            os.fsync(trace.file.fileno())
            traced = os.path.abspath(trace.file.name), trace.file.tell(), trace.token
        checkpoint = Checkpoint(
            inputs=store.input_files(scenario.as_saved(), scenario.files()),
            setup=rig.setup.model_dump(),
            run=run,
            tallies=rig.tallies(),
            faults=rig.log.entries,
            trace=traced,
            batch=batch,
            finished=finished,
        )
        keeper.checkpoint(checkpoint)
    except OSError as error:
        rig.log.add("host", f"no checkpoint could be written: {error.strerror}")


def _users_files(scenario: Resolved) -> dict[str, str]:
    """The firmware's files, which alone are in a folder, may have changed: the saved ones run."""
    return {n: file_digest(n, text) for n, text in scenario.files().items() if "/" not in n}


def resumed_scenario(request: Request, keeper: Keeper, resolve: Resolve[S]) -> S:
    """Return the checkpoint's scenario, with its files as they were saved.

    The request may repeat the trial's file and flags, but change nothing. Both are resolved anew,
    so a key that a later release adds has its default in both.
    """
    saved = request_of(keeper.scenario_file)
    scenario = saved.scenario(resolve)
    asked = resolve(request.file or saved.file, request.flags, (), saved.inputs)
    for what, held, given in (
        ("settings", scenario.as_table(), asked.as_table()),
        ("files", _users_files(scenario), _users_files(asked)),
    ):
        if others := [key for key in held | given if held.get(key) != given.get(key)]:
            raise InputError(
                f"the trial in {keeper.folder} began with other {what}: {', '.join(others)}. To go "
                f"on with it as it was: {resume_command(keeper.folder)}"
            )
    return scenario


def resumed_setup(keeper: Keeper, boards: Mapping[str, Any], trace: Path | None) -> Setup:
    """Return the keys of a `Setup` over those of any checkpoint, whose trace must stay."""
    before = keeper.resumed
    if before and trace and not (before.trace and before.trace[0] == os.path.abspath(trace)):
        raise InputError(f"the trial in {keeper.folder} did not begin with the trace {trace}")
    no_boards = {"port": (), "virtual_boards": 0}
    other_boards = no_boards if boards.keys() & no_boards else {}
    return setup_of((before.setup if before else {}) | other_boards | dict(boards))


def opened_trace(
    keeper: Keeper, trace: Path | None, header: str
) -> AbstractContextManager[Stream | None]:
    """Open a new trace, or the checkpoint's without the rows that came after it."""
    if keeper.resumed and keeper.resumed.trace:
        name, size, token = keeper.resumed.trace
        return streaming_on(Path(name), size, token, header)
    return streaming(trace) if trace else nullcontext()
