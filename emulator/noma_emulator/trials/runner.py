"""A grant-free trial."""

from typing import Any

from noma_emulator.aloha.counts import LAYOUT
from noma_emulator.aloha.result import Result, fields_of
from noma_emulator.aloha.system import ALOHA
from noma_emulator.aloha.trace import HEADER
from noma_emulator.shell.request import Source
from noma_emulator.trials.conducting import Conductor
from noma_emulator.trials.outcome import Trial, Watch
from noma_emulator.trials.twins import Twins, loads_of

GRANT_FREE = Conductor(ALOHA, "trial", HEADER, LAYOUT, fields_of, loads_of, Twins)


def trial(
    scenario: Source = None,
    /,
    *,
    resume: bool = False,
    watch: Watch | None = None,
    **settings: Any,
) -> Trial[Result]:
    """Run a scenario file, or the paper's cell, with its first devices on boards.

    `settings` holds the scenario's keys, `out`, `trace`, and the boards', such as `port`.
    With `resume`, it goes on from the checkpoint in `out`. A trial that fails or is interrupted is
    saved, and raises a `TrialError`.
    """
    return GRANT_FREE.trial(scenario, settings, resume, watch)
