"""What a trial gives back, while it runs and when it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from noma_emulator.trials.faults import HOST_LATE, Fault
from noma_emulator.trials.keeper import Keeper, resume_command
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
    sends: Any = None
    """The `Sends` of one of its latest frames."""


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
    """A trial failed or was interrupted. `trial` holds its results so far, and `cause` says why."""

    def __init__(self, cause: NomaError, trial: Trial[Any], resume_in: Path | None) -> None:
        advice = f"\nTo go on: {resume_command(resume_in)}" if resume_in else ""
        saved = f" The results so far are saved in {trial.folder}." if trial.folder else ""
        super().__init__(f"{cause}{saved}{advice}")
        self.cause, self.trial, self.interrupted = str(cause), trial, isinstance(cause, StopError)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialError, (NomaError(), self.trial, None), vars(self) | {"args": self.args}


def concluded(
    result: Any,
    kind: str,
    planned_runs: int,
    rig: Rig,
    keeper: Keeper,
    finished: bool,
    frame_rate: float,
    fatal: NomaError | None = None,
) -> Trial[Any]:
    """Save a trial and return it, or raise it with its failure. A `fatal` one bars resuming."""
    rig.failure = fatal or rig.failure
    summary = result.summary() | {"boards": rig.health(), "faults": rig.log.entries}
    summary |= {"finished": finished, "planned_runs": planned_runs, "frames_per_second": frame_rate}
    summary |= {"real_time": rig.setup.real_time, "pace_notes": rig.pace_notes()}
    summary |= {"host_late_frames": rig.log.count(HOST_LATE)}
    resume_in = keeper.folder if keeper.can_resume and not fatal else None
    try:
        keeper.save(result, kind, summary)
    except (OSError, NomaError) as error:  # The results are still handed back.
        unsaved = NomaError(f"{rig.failure or ''} the results could not be saved: {error}".strip())
        raise TrialError(unsaved, Trial(result, summary, None), resume_in) from None
    trial = Trial(result, summary, keeper.folder)
    if rig.failure and not (finished and isinstance(rig.failure, StopError)):
        raise TrialError(rig.failure, trial, None if finished else resume_in)
    return trial
