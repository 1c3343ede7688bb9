"""The scenario that a stopped trial goes on with."""

from noma_emulator.aloha.loading import resolve
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.shell.fingerprint import file_digest
from noma_emulator.shell.request import Request, request_of
from noma_emulator.trials.keeper import Keeper, resume_command
from noma_host.errors import InputError


def _users_files(scenario: Scenario) -> dict[str, str]:
    """The firmware's files, which alone are in a folder, may have changed: the saved ones run."""
    return {n: file_digest(n, text) for n, text in scenario.files().items() if "/" not in n}


def resumed_scenario(request: Request, keeper: Keeper) -> Scenario:
    """Return the checkpoint's scenario, with its agents as they were saved.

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
