"""What a scheduled run measured, as arrays whose first axis is the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from noma_emulator.results import store
from noma_emulator.results.measures import window_edges, with_ci95
from noma_emulator.results.per_run import PER_RUN, arrays_of, joined
from noma_emulator.urllc.trained import NAME, trained_text
from noma_host.arrays import Floats, Ints
from noma_host.errors import InputError

KIND = "urllc"
OWN_FILES = (NAME, "training.csv")
"""What a result's folder may hold besides the files of every result."""

_FIGURES = ("mean_error", "sum_rate", "decision_us")


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    scenario: dict[str, Any]
    """Every setting, in the form of a scenario file."""
    files: dict[str, str]
    frames: int
    """The frames that were scored: fewer than the scenario's if a trial was cut short."""

    mean_error: Floats = field(metadata=PER_RUN)
    sum_rate: Floats = field(metadata=PER_RUN)
    """In bits a symbol, over all sub-channels."""
    decision_us: Floats = field(metadata=PER_RUN)
    curve: Floats = field(metadata=PER_RUN)
    """[run, window]: the mean error of the scored frames."""
    training_reward: Floats = field(metadata=PER_RUN)
    """[run, episode], a step. Without training there are no episodes."""
    training_error: Floats = field(metadata=PER_RUN)
    training_loss: Floats = field(metadata=PER_RUN)
    """NaN for a table, and for an episode without an update."""
    training_seconds: Floats = field(metadata=PER_RUN)
    """Spent choosing, seating, finding the reward and learning; not in drawing the channel."""

    weights: Floats
    """The table or network that the first run trained, if any."""

    def __repr__(self) -> str:
        return f"<Result of {len(self.curve)} runs: mean error {self.mean_error.mean():.3g}>"

    @property
    def window_edges(self) -> Ints:
        return window_edges(self.scenario["frames"])[: self.curve.shape[1] + 1]

    def _training(self) -> dict[str, list[float | None]]:
        names = ("reward", "error", "loss", "seconds")
        means = {name: getattr(self, f"training_{name}").mean(axis=0).tolist() for name in names}
        return {name: [x if x == x else None for x in mean] for name, mean in means.items()}

    def summary(self) -> dict[str, Any]:
        """Return what `noma urllc --json` prints."""
        summary: dict[str, Any] = {}
        for name in (*_FIGURES, "curve"):
            summary |= with_ci95(name, getattr(self, name))
        if self.training_error.size:
            summary["training"] = self._training()
        return summary | {"frames": self.frames, "scenario": self.scenario}

    def _tables(self) -> dict[str, Mapping[str, Any]]:
        runs = {name: getattr(self, name) for name in _FIGURES}
        tables: dict[str, Mapping[str, Any]] = {
            "runs.csv": {"run": range(len(self.curve)), **runs},
            "curve.csv": {"frame": self.window_edges[1:], **with_ci95("mean_error", self.curve)},
        }
        if episodes := self.training_error.shape[1]:
            tables["training.csv"] = {"episode": range(episodes), **self._training()}
        return tables

    def save(
        self, folder: str | Path, kind: str = KIND, summary: dict[str, Any] | None = None
    ) -> None:
        """Write the result, and any scheduler that it trained, to a folder that holds neither."""
        folder, summary = Path(folder), summary or self.summary()
        claim(folder)
        if self.weights.size:
            store.write_text(folder / NAME, trained_text(self.scenario, self.weights))
        store.save(folder, store.Saved(kind, summary, arrays_of(self), self.files), self._tables())


def claim(folder: Path) -> None:
    """Make a folder ready for a result, or refuse it. Call this before the work starts."""
    store.claim(folder)
    store.claim(folder, OWN_FILES)


def merged(parts: Sequence[Result]) -> Result:
    """Return the result of all the parts' runs, in order."""
    return replace(parts[0], **joined(parts))


def load_result(folder: str | Path) -> Result:
    """Open a saved result. This runs no code from the folder."""
    saved = store.load(Path(folder))
    if not saved.kind.startswith(KIND):
        raise InputError(f"{folder} holds a result of `noma {saved.kind}`, not of `noma {KIND}`")
    try:
        return Result(
            saved.summary["scenario"], saved.files, saved.summary["frames"], **saved.arrays
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"the result in {folder} is damaged: {error}") from None
