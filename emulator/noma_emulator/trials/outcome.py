"""What a trial gives back, while it runs and when it ends."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from noma_emulator.trials.faults import Fault
from noma_emulator.trials.keeper import Keeper
from noma_emulator.trials.rig import Rig, StopError
from noma_host.errors import NomaError

R = TypeVar("R")


@dataclass(frozen=True)
class Glance:
    """A running trial, for a display."""

    done: int
    total: int
    """Frames, over all runs."""
    boards: list[dict[str, Any]]
    faults: Sequence[Fault]
    batch: Any = None
    """The `Batch` of a grant-free trial, which must only be read."""


Watch = Callable[[Glance], None]


@dataclass(frozen=True)
class Trial(Generic[R]):
    result: R
    """As from `run`."""
    summary: dict[str, Any]
    """What the command prints with --json."""
    folder: Path | None

    @property
    def boards(self) -> list[dict[str, Any]]:
        return list(self.summary["boards"])

    @property
    def faults(self) -> list[Fault]:
        return list(self.summary["faults"])


class TrialError(NomaError):
    """A trial failed or was interrupted. `trial` holds its results so far."""

    def __init__(self, cause: NomaError, trial: Trial[Any], resumable: bool) -> None:
        advice = f"\nTo go on: noma trial --resume {shlex.quote(str(trial.folder))}" * resumable
        saved = f" The results so far are saved in {trial.folder}." if trial.folder else ""
        super().__init__(f"{cause}{saved}{advice}")
        self.trial, self.interrupted = trial, isinstance(cause, StopError)


def concluded(
    result: Any,
    kind: str,
    rig: Rig,
    keeper: Keeper,
    finished: bool,
    frame_rate: float,
    fatal: NomaError | None = None,
) -> Trial[Any]:
    """Save a trial and return it, or raise it with its failure. A `fatal` one bars resuming."""
    rig.failure = fatal or rig.failure
    summary = result.summary() | {"boards": rig.health(), "faults": rig.log.entries}
    summary |= {"finished": finished, "frames_per_second": frame_rate}
    try:
        keeper.save(result, kind, summary)
    except (OSError, NomaError) as error:  # The results are still handed back.
        unsaved = NomaError(f"{rig.failure or ''} the results could not be saved: {error}".strip())
        raise TrialError(unsaved, Trial(result, summary, None), False) from None
    trial = Trial(result, summary, keeper.folder)
    if rig.failure and not (finished and isinstance(rig.failure, StopError)):
        raise TrialError(rig.failure, trial, kind == "trial" and not finished and not fatal)
    return trial
